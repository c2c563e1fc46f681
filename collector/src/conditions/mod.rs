//! What explains a window's result: frequency, idle depth, heat, limits and other load.
//!
//! All is read just outside the window, and no CPU is interrupted but the window's own and the one
//! through which the kernel reads a package.

mod cpuidle;
mod frequency;
mod limits;
mod load;
mod residency;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use crate::counters::perf::PerfEvent;
use crate::counters::pmu::Pmu;
use crate::host::{Host, Root};
use cpuidle::CpuIdle;
use frequency::Frequency;
use limits::Quotas;
use load::Load;
pub use load::foreign_limit_cpus;
use residency::Residency;

/// Per-CPU quantities are means, so a sample keeps a window with hundreds of threads cheap.
const MOST_WATCHED_CPUS: usize = 8;
/// A package that its limit holds back settles just around that limit.
const CAPPED_SHARE_OF_LIMIT: f64 = 0.97;

/// Only the quantities that the host offers.
#[derive(Debug, Default)]
pub struct Report {
    pub values: Vec<(String, f64)>,
    pub flags: Vec<&'static str>,
}

impl Report {
    fn add(&mut self, quantity: &str, value: impl Into<Option<f64>>) {
        let value = value.into().filter(|value| value.is_finite());
        self.values
            .extend(value.map(|value| (quantity.to_owned(), value)));
    }

    fn flag_if(&mut self, condition: bool, flag: &'static str) {
        self.flags.extend(condition.then_some(flag));
    }
}

/// Where a window's threads are, and what its result covers.
#[derive(Default)]
pub struct Seats<'a> {
    /// All on which this process may run in the window.
    pub used_cpus: &'a [usize],
    /// Where the loop may run. Frequency and idle depth are theirs or, without any, of `used_cpus`.
    pub loop_cpus: &'a [usize],
    /// How many threads share `loop_cpus`.
    pub threads: usize,
    /// The sockets whose energy the result sums. Those of `used_cpus` count even if not listed.
    pub summed_sockets: &'a [u32],
}

pub struct Conditions {
    root: Root,
    scope: Scope,
    frequency: Frequency,
    smi: Option<PerfEvent>,
    core_residency: Residency,
    package_residency: Residency,
    cpuidle: CpuIdle,
    quotas: Quotas,
    begin: Option<Edge>,
    end: Option<Edge>,
    temperature_c: Option<f64>,
    power_limits_watts: BTreeMap<u32, f64>,
}

/// The CPUs that matter to one window.
struct Scope {
    used: Vec<usize>,
    /// The rest of the sockets that are summed. Other sockets' energy is not part of a result.
    others: Vec<usize>,
    /// Some of the waiters' CPUs, each on its own core.
    watched: Vec<usize>,
    /// Those of `watched` that surely have a thread: none where fewer threads roam over more CPUs.
    occupied: Vec<usize>,
    /// The CPUs whose frequency is the threads'.
    clocked: Vec<usize>,
    /// One CPU of each socket that is summed, by socket.
    packages: BTreeMap<u32, usize>,
}

/// Every cumulative count at one moment.
struct Edge {
    time: Instant,
    load: Load,
    cycles: frequency::Cycles,
    smi_count: Option<u64>,
    core_residency: residency::Tallies,
    package_residency: residency::Tallies,
    sleeps: Option<Vec<cpuidle::Sleep>>,
    throttle_events: Option<u64>,
    quota_throttle_events: Option<u64>,
}

impl Scope {
    fn new(host: &Host, seats: &Seats) -> Self {
        let all = &host.topology.cpus;
        let is_used = |id| seats.used_cpus.contains(id) || seats.loop_cpus.contains(id);
        let (used, mut others): (Vec<_>, Vec<_>) = all.iter().partition(|cpu| is_used(&cpu.id));
        let sockets = used.iter().map(|cpu| &cpu.socket);
        let sockets: BTreeSet<_> = sockets.chain(seats.summed_sockets).collect();
        others.retain(|cpu| sockets.contains(&cpu.socket));
        // The last entry for a socket stays: its lowest CPU in use or, without one, its lowest.
        let packages = used.iter().chain(&others).rev();
        let waiters = used
            .iter()
            .filter(|cpu| seats.loop_cpus.is_empty() || seats.loop_cpus.contains(&cpu.id));
        let cores: BTreeMap<usize, usize> = waiters.rev().map(|cpu| (cpu.core, cpu.id)).collect();
        let stride = cores.len().div_ceil(MOST_WATCHED_CPUS).max(1);
        let watched: Vec<usize> = cores.into_values().step_by(stride).collect();
        let (occupied, clocked) = match seats.loop_cpus {
            cpus if cpus.len() <= seats.threads => (watched.clone(), watched.clone()),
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

    fn package_cpus(&self) -> Vec<usize> {
        self.packages.values().copied().collect()
    }
}

impl Conditions {
    pub fn open(root: &Root, host: &Host, seats: &Seats) -> Self {
        let scope = Scope::new(host, seats);
        let occupied = scope.occupied.as_slice();
        let core_residency = Residency::open(root, "cstate_core", occupied);
        let uncounted = if core_residency.has_deep_states() {
            &[]
        } else {
            occupied
        };
        Self {
            root: root.clone(),
            frequency: Frequency::open(root, host, &scope.clocked),
            smi: scope.used.first().and_then(|&cpu| open_smi(root, cpu)),
            cpuidle: CpuIdle::open(root, uncounted),
            core_residency,
            package_residency: Residency::open(root, "cstate_pkg", &scope.package_cpus()),
            quotas: Quotas::find(root),
            scope,
            begin: None,
            end: None,
            temperature_c: None,
            power_limits_watts: BTreeMap::new(),
        }
    }

    pub fn begin(&mut self) {
        self.begin = Some(self.read_edge());
    }

    pub fn end(&mut self) {
        self.end = Some(self.read_edge());
        self.temperature_c = limits::temperature_c(&self.root);
        self.power_limits_watts = limits::power_limits_watts(&self.root);
    }

    fn read_edge(&mut self) -> Edge {
        let (root, scope) = (&self.root, &self.scope);
        Edge {
            load: Load::read(root),
            time: Instant::now(),
            throttle_events: limits::throttle_events(root, &scope.watched, &scope.package_cpus()),
            quota_throttle_events: self.quotas.throttle_events(root),
            cycles: self.frequency.read(root),
            smi_count: self.smi.as_mut().and_then(|smi| Some(smi.read()?.count)),
            sleeps: self.cpuidle.read(root),
            core_residency: self.core_residency.read(),
            package_residency: self.package_residency.read(),
        }
    }

    /// Pass only measured watts: a model's say nothing about the real limit.
    pub fn report(&self, package_watts_by_socket: &[(u32, f64)]) -> Report {
        let mut report = Report::default();
        let (Some(begin), Some(end)) = (&self.begin, &self.end) else {
            return report;
        };
        let wall_s = end.time.duration_since(begin.time).as_secs_f64();
        let load = end.load.since(&begin.load);
        let mhz = self.frequency.effective_mhz(&begin.cycles, &end.cycles);
        report.add("effective_mhz", mhz);

        let counted = self.core_residency.report(
            "core",
            &begin.core_residency,
            &end.core_residency,
            &mut report,
        );
        let sleeps = begin.sleeps.as_ref().zip(end.sleeps.as_ref());
        let requested = sleeps.and_then(|(a, b)| self.cpuidle.deep_share(a, b, &load, wall_s));
        report.add("deep_idle_share", counted.or(requested));
        let package = self.package_residency.report(
            "package",
            &begin.package_residency,
            &end.package_residency,
            &mut report,
        );
        report.add("package_deep_idle_share", package);

        report.add("temperature_c", self.temperature_c);
        report_throttling(begin, end, &mut report);
        let stalls = change(begin.smi_count, end.smi_count);
        report.add("smi_count", stalls);
        report.flag_if(stalls > Some(0.0), "firmware_stall");
        self.report_power_limit(package_watts_by_socket, &mut report);
        load.report(&self.scope.used, &self.scope.others, wall_s, &mut report);
        report
    }

    fn report_power_limit(&self, package_watts_by_socket: &[(u32, f64)], report: &mut Report) {
        let limit_of = |socket: &u32| {
            let limit = self.power_limits_watts.get(socket).copied();
            limit.filter(|_| self.scope.packages.contains_key(socket))
        };
        let limits = self.scope.packages.keys().map(limit_of);
        report.add("power_limit_watts", limits.sum::<Option<f64>>());
        let is_capped = |(socket, watts): &(u32, f64)| {
            limit_of(socket).is_some_and(|limit| *watts >= CAPPED_SHARE_OF_LIMIT * limit)
        };
        report.flag_if(
            package_watts_by_socket.iter().any(is_capped),
            "power_capped",
        );
    }
}

/// Intel's count of system management interrupts. Firmware stops all CPUs for one, so one CPU tells.
fn open_smi(root: &Root, cpu: usize) -> Option<PerfEvent> {
    PerfEvent::on_cpu(Pmu::named(root, "msr")?.event("smi")?, cpu).ok()
}

fn change(begin: Option<u64>, end: Option<u64>) -> Option<f64> {
    Some(end?.checked_sub(begin?)? as f64)
}

fn report_throttling(begin: &Edge, end: &Edge, report: &mut Report) {
    let thermal = change(begin.throttle_events, end.throttle_events);
    let quota = change(begin.quota_throttle_events, end.quota_throttle_events);
    report.add("throttle_events", thermal);
    report.add("quota_throttle_events", quota);
    report.flag_if(thermal > Some(0.0) || quota > Some(0.0), "throttled");
}
