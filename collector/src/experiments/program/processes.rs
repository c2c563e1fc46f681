//! The calling process's descendants: who they are, what they have used, and how they are ended.
//!
//! The caller is a subreaper, so a daemon that has left its parent is still among them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use std::{fs, mem, process};

use itertools::Itertools;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::param::clock_ticks_per_second;
use rustix::process::{Pid, Signal, kill_process};

pub fn stat_of(pid: i32) -> Option<Stat> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok()
}

/// Parents come before their children. Not every kernel lists a process's children, so this reads all of /proc.
pub fn descendants() -> Vec<Stat> {
    let all = numbered_entries("/proc").filter_map(stat_of);
    let mut by_parent = all.into_group_map_by(|stat| stat.ppid);
    let mut found = by_parent
        .remove(&(process::id() as i32))
        .unwrap_or_default();
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(by_parent.remove(&parent.pid).unwrap_or_default());
        next += 1;
    }
    found
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = i32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// False if we may not signal it. A process that has ended since it was listed is left alone, in case another has its id.
pub fn signal(listed: &Stat, signal: Signal) -> bool {
    let is_same = stat_of(listed.pid).is_some_and(|now| now.starttime == listed.starttime);
    let pid = Pid::from_raw(listed.pid).filter(|_| is_same);
    pid.is_none_or(|pid| kill_process(pid, signal) != Err(rustix::io::Errno::PERM))
}

/// What all descendants have used up to one moment.
pub struct Usage {
    pub at: Instant,
    cpu_time: Duration,
    /// Of the children that the caller has waited for, and all that those had waited for.
    ended_switches: u64,
    switches_by_thread: BTreeMap<i32, u64>,
    /// Rises when a living descendant waits for a child, whose switches /proc then no longer shows.
    faults_of_hidden_children: u64,
}

impl Usage {
    pub fn now(living: &[Stat]) -> Usage {
        let (ended_time, ended_switches) = resource_usage(libc::RUSAGE_CHILDREN);
        let at = Instant::now();
        let cpu_time = ended_time + living.iter().map(cpu_time).sum();
        let threads = living.iter().flat_map(|stat| {
            let folder = format!("/proc/{}/task", stat.pid);
            numbered_entries(&folder)
                .filter_map(move |id| Some((id, switches(&format!("{folder}/{id}/status"))?)))
        });
        Usage {
            at,
            cpu_time,
            ended_switches,
            switches_by_thread: threads.collect(),
            faults_of_hidden_children: living.iter().map(|stat| stat.cminflt).sum(),
        }
    }

    pub fn cpu_time_since(&self, earlier: &Usage) -> Duration {
        self.cpu_time.saturating_sub(earlier.cpu_time)
    }

    /// `None` if a thread or a child is known to have taken its count with it.
    pub fn switches_since(&self, earlier: &Usage) -> Option<u64> {
        let total =
            |usage: &Usage| usage.ended_switches + usage.switches_by_thread.values().sum::<u64>();
        let is_whole = self.faults_of_hidden_children == earlier.faults_of_hidden_children
            && earlier
                .switches_by_thread
                .keys()
                .all(|id| self.switches_by_thread.contains_key(id));
        total(self).checked_sub(total(earlier)).filter(|_| is_whole)
    }
}

/// The CPU time and the context switches of `RUSAGE_SELF` or `RUSAGE_CHILDREN`.
pub fn resource_usage(of: libc::c_int) -> (Duration, u64) {
    // SAFETY: `rusage` holds only integers, and `getrusage` writes only to it.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::getrusage(of, &mut usage);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (
        time(usage.ru_utime) + time(usage.ru_stime),
        (usage.ru_nvcsw + usage.ru_nivcsw) as u64,
    )
}

/// Its threads', by a clock that is far finer than /proc's ticks, and its ended children's.
fn cpu_time(stat: &Stat) -> Duration {
    let of_ticks = |ticks: u64| Duration::from_secs(ticks) / clock_ticks_per_second() as u32;
    let mut clock = 0;
    // SAFETY: a zeroed `timespec` is valid, and each call writes only to its last argument.
    let own = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        let is_read = libc::clock_getcpuclockid(stat.pid, &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0;
        is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    };
    own.unwrap_or(of_ticks(stat.utime + stat.stime)) + of_ticks((stat.cutime + stat.cstime) as u64)
}

fn switches(status_file: &str) -> Option<u64> {
    let bytes = fs::read(status_file).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let count = |name| {
        text.lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok())
    };
    Some(count("voluntary_ctxt_switches:")? + count("nonvoluntary_ctxt_switches:")?)
}
