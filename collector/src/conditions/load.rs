//! Steal and other programs' CPU time, from `/proc/stat`.
//!
//! That file counts in 10 ms ticks, 5% of a default window, so every threshold allows for them.

use std::collections::BTreeMap;

use rustix::time::{ClockId, clock_gettime};

use super::Report;
use crate::host::Root;

/// `USER_HZ` is 100 on x86-64 and Arm64, whatever the kernel's own tick.
pub(super) const TICK_S: f64 = 0.01;
const STEAL_SHARE_LIMIT: f64 = 0.02;
const FOREIGN_CPUS_LIMIT: f64 = 0.25;
/// An idle server's housekeeping grows with its CPUs.
const FOREIGN_LIMIT_PER_CPU: f64 = 0.002;

/// How many CPUs other programs may keep busy, of `cpus` in all, before a window is flagged.
pub fn foreign_limit_cpus(cpus: usize) -> f64 {
    FOREIGN_CPUS_LIMIT.max(FOREIGN_LIMIT_PER_CPU * cpus as f64)
}

/// One CPU's time, in ticks.
#[derive(Clone, Copy, Default)]
struct Ticks {
    tasks: u64,
    interrupts: u64,
    idle: u64,
    steal: u64,
}

pub(super) struct Load {
    cpus: BTreeMap<usize, Ticks>,
    /// The CPU time of all of this process's threads.
    pub own_s: f64,
}

impl Load {
    pub fn read(root: &Root) -> Self {
        let text = root.read("proc/stat").unwrap_or_default();
        let own = clock_gettime(ClockId::ProcessCPUTime);
        let lines = text.lines().map_while(|line| line.strip_prefix("cpu"));
        Self {
            // The first line is the sum of the others.
            cpus: lines.skip(1).filter_map(parse_line).collect(),
            own_s: own.tv_sec as f64 + own.tv_nsec as f64 / 1e9,
        }
    }

    pub fn since(&self, earlier: &Self) -> Self {
        let change = |(&cpu, now): (&usize, &Ticks)| {
            let then = earlier.cpus.get(&cpu)?;
            let ticks = Ticks {
                tasks: now.tasks.saturating_sub(then.tasks),
                interrupts: now.interrupts.saturating_sub(then.interrupts),
                idle: now.idle.saturating_sub(then.idle),
                steal: now.steal.saturating_sub(then.steal),
            };
            Some((cpu, ticks))
        };
        Self {
            cpus: self.cpus.iter().filter_map(change).collect(),
            own_s: self.own_s - earlier.own_s,
        }
    }

    pub fn idle_s(&self, cpu: usize) -> Option<f64> {
        Some(self.cpus.get(&cpu)?.idle as f64 * TICK_S)
    }

    /// `others` are the rest of the CPUs on the sockets that are summed.
    pub fn report(&self, used: &[usize], others: &[usize], wall_s: f64, report: &mut Report) {
        let of = |cpus: &[usize]| -> Option<Vec<Ticks>> {
            cpus.iter().map(|cpu| self.cpus.get(cpu).copied()).collect()
        };
        // lxcfs lists only a container's CPUs, numbered from 0, so ours would pass for others.
        let (Some(used), Some(others)) = (of(used), of(others)) else {
            return;
        };
        report_steal(
            if used.is_empty() { &others } else { &used },
            wall_s,
            report,
        );

        let foreign_s =
            self.foreign_s(&used, wall_s) + seconds(&others, |t| t.tasks + t.interrupts);
        report.add("foreign_cpus_busy", foreign_s / wall_s);
        let limit_s = foreign_limit_cpus(used.len() + others.len()) * wall_s;
        // Each busy CPU's count is rounded by itself, so those errors add in quadrature.
        let rounding_s = (2.0 + (used.len() as f64).sqrt()) * TICK_S;
        report.flag_if(foreign_s > limit_s.max(rounding_s), "foreign_load");
    }

    /// The kernel has two views of a CPU's work, and our own threads can inflate either. Task time
    /// is sampled at the tick, which a periodic waiter can hit every time. Time not idle is exact,
    /// but includes going to sleep and waking. Another program's work shows in both.
    fn foreign_s(&self, used: &[Ticks], wall_s: f64) -> f64 {
        let sampled_s = seconds(used, |ticks| ticks.tasks);
        let not_idle_s = used.len() as f64 * wall_s - seconds(used, |t| t.idle + t.steal);
        (sampled_s.min(not_idle_s) - self.own_s).max(0.0)
    }
}

fn report_steal(cpus: &[Ticks], wall_s: f64, report: &mut Report) {
    let share = seconds(cpus, |ticks| ticks.steal) / cpus.len() as f64 / wall_s;
    report.add("steal_share", share.min(1.0));
    // A microsecond can carry the count over a tick, so the first tick proves nothing.
    let certain_s = |ticks: &Ticks| ticks.steal.saturating_sub(1) as f64 * TICK_S;
    let is_robbed = |ticks| certain_s(ticks) > STEAL_SHARE_LIMIT * wall_s;
    report.flag_if(cpus.iter().any(is_robbed), "steal");
}

fn seconds(cpus: &[Ticks], part: impl Fn(&Ticks) -> u64) -> f64 {
    cpus.iter().map(part).sum::<u64>() as f64 * TICK_S
}

fn parse_line(line: &str) -> Option<(usize, Ticks)> {
    let mut fields = line.split_ascii_whitespace();
    let cpu = fields.next()?.parse().ok()?;
    let mut numbers = [0_u64; 8];
    for number in &mut numbers {
        *number = fields.next()?.parse().ok()?;
    }
    let [user, nice, system, idle, iowait, irq, softirq, steal] = numbers;
    let ticks = Ticks {
        tasks: user + nice + system,
        interrupts: irq + softirq,
        idle: idle + iowait,
        steal,
    };
    Some((cpu, ticks))
}
