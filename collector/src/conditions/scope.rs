//! Which CPUs are read for a window.

use std::collections::{BTreeMap, BTreeSet};

use crate::host::Host;

/// Per-CPU quantities are means, so a sample keeps a window with hundreds of threads cheap.
const MOST_WATCHED_CPUS: usize = 8;

/// Where a window's threads are, and what its result covers.
#[derive(Default)]
pub struct WindowCpus<'a> {
    /// All on which this process may run in the window.
    pub used_cpus: &'a [usize],
    /// Where the loop may run. Frequency and idle depth are theirs or, without any, of `used_cpus`.
    pub loop_cpus: &'a [usize],
    /// How many threads share `loop_cpus`.
    pub threads: usize,
    /// The sockets whose energy the result sums. Those of `used_cpus` count even if not listed.
    pub summed_sockets: &'a [u32],
}

/// The CPUs that matter to one window.
pub(super) struct Scope {
    pub used: Vec<usize>,
    /// The rest of the sockets that are summed. Other sockets' energy is not part of a result.
    pub others: Vec<usize>,
    /// Some of the waiters' CPUs, each on its own core.
    pub watched: Vec<usize>,
    /// Those of `watched` that surely have a thread: none where fewer threads roam over more CPUs.
    pub occupied: Vec<usize>,
    /// The CPUs whose frequency is the threads'.
    pub clocked: Vec<usize>,
    /// One CPU of each socket that is summed, by socket.
    pub packages: BTreeMap<u32, usize>,
}

impl Scope {
    pub fn new(host: &Host, window: &WindowCpus) -> Self {
        let all = &host.topology.cpus;
        let is_used = |id| window.used_cpus.contains(id) || window.loop_cpus.contains(id);
        let (used, mut others): (Vec<_>, Vec<_>) = all.iter().partition(|cpu| is_used(&cpu.id));
        let sockets = used.iter().map(|cpu| &cpu.socket);
        let sockets: BTreeSet<_> = sockets.chain(window.summed_sockets).collect();
        others.retain(|cpu| sockets.contains(&cpu.socket));
        // The last entry for a socket stays: its lowest CPU in use or, without one, its lowest.
        let packages = used.iter().chain(&others).rev();
        let waiters = used
            .iter()
            .filter(|cpu| window.loop_cpus.is_empty() || window.loop_cpus.contains(&cpu.id));
        let cores: BTreeMap<usize, usize> = waiters.rev().map(|cpu| (cpu.core, cpu.id)).collect();
        let stride = cores.len().div_ceil(MOST_WATCHED_CPUS).max(1);
        let watched: Vec<usize> = cores.into_values().step_by(stride).collect();
        let (occupied, clocked) = match window.loop_cpus {
            cpus if cpus.len() <= window.threads => (watched.clone(), watched.clone()),
            // Frequency counts a CPU only as far as it ran, so all of them together give the threads'.
            cpus if cpus.len() <= MOST_WATCHED_CPUS => (Vec::new(), cpus.to_vec()),
            _ => (Vec::new(), Vec::new()),
        };
        Self {
            used: used.iter().map(|cpu| cpu.id).collect(),
            others: others.iter().map(|cpu| cpu.id).collect(),
            packages: packages.map(|cpu| (cpu.socket, cpu.id)).collect(),
            watched,
            occupied,
            clocked,
        }
    }

    pub fn package_cpus(&self) -> Vec<usize> {
        self.packages.values().copied().collect()
    }
}
