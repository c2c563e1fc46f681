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

use std::collections::BTreeMap;
use std::time::Instant;

use crate::host::{Host, Root};
use cpuidle::CpuIdle;
use frequency::Frequency;
use limits::Quotas;
use load::Load;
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

pub struct Conditions {
    root: Root,
    scope: Scope,
    frequency: Frequency,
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
    /// The rest of the sockets in use. Other sockets' energy is not part of a result.
    others: Vec<usize>,
    /// Some of the waiters' CPUs, each on its own core.
    watched: Vec<usize>,
    /// One CPU of each socket in use, by socket.
    packages: BTreeMap<u32, usize>,
}

/// Every cumulative count at one moment.
struct Edge {
    time: Instant,
    load: Load,
    cycles: frequency::Cycles,
    core_residency: residency::Tallies,
    package_residency: residency::Tallies,
    sleeps: Option<Vec<cpuidle::Sleep>>,
    throttle_events: Option<u64>,
    quota_throttle_events: Option<u64>,
}

impl Scope {
    fn new(host: &Host, used_cpus: &[usize], waiter_cpus: &[usize]) -> Self {
        let all = &host.topology.cpus;
        let is_used = |id| used_cpus.contains(id) || waiter_cpus.contains(id);
        let (used, unused): (Vec<_>, Vec<_>) = all.iter().partition(|cpu| is_used(&cpu.id));
        let hosts_of_work = if used.is_empty() { &unused } else { &used };
        let packages = hosts_of_work.iter().rev().map(|cpu| (cpu.socket, cpu.id));
        let packages: BTreeMap<u32, usize> = packages.collect();
        let others = unused
            .iter()
            .filter(|cpu| packages.contains_key(&cpu.socket));
        let waiters = used
            .iter()
            .filter(|cpu| waiter_cpus.is_empty() || waiter_cpus.contains(&cpu.id));
        let cores: BTreeMap<usize, usize> = waiters.rev().map(|cpu| (cpu.core, cpu.id)).collect();
        let stride = cores.len().div_ceil(MOST_WATCHED_CPUS).max(1);
        Self {
            used: used.iter().map(|cpu| cpu.id).collect(),
            others: others.map(|cpu| cpu.id).collect(),
            watched: cores.into_values().step_by(stride).collect(),
            packages,
        }
    }

    fn package_cpus(&self) -> Vec<usize> {
        self.packages.values().copied().collect()
    }
}

impl Conditions {
    /// `used_cpus` are all on which this process may run in the window. Frequency and idle depth
    /// are those of `waiter_cpus` or, without any, of `used_cpus`.
    pub fn open(root: &Root, host: &Host, used_cpus: &[usize], waiter_cpus: &[usize]) -> Self {
        let scope = Scope::new(host, used_cpus, waiter_cpus);
        let watched = scope.watched.as_slice();
        let core_residency = Residency::open(root, "cstate_core", watched);
        let uncounted = if core_residency.has_deep_states() {
            &[]
        } else {
            watched
        };
        Self {
            root: root.clone(),
            frequency: Frequency::open(root, host, watched),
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

fn report_throttling(begin: &Edge, end: &Edge, report: &mut Report) {
    let change = |a: Option<u64>, b: Option<u64>| Some(b?.checked_sub(a?)? as f64);
    let thermal = change(begin.throttle_events, end.throttle_events);
    let quota = change(begin.quota_throttle_events, end.quota_throttle_events);
    report.add("throttle_events", thermal);
    report.add("quota_throttle_events", quota);
    report.flag_if(thermal > Some(0.0) || quota > Some(0.0), "throttled");
}
