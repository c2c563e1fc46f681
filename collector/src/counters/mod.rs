//! Per-thread counters: perf events where the host and our rights allow, else the kernel's accounting.

mod accounting;
mod events;
pub(crate) mod perf;
pub(crate) mod pmu;
#[cfg(test)]
mod tests;

use std::io;

use crate::host::Root;
use accounting::{CpuClock, SwitchCount};
use events::HardwareEvent;
use perf::{PerfEvent, Tally};

/// Marks what `--counters off` leaves empty.
pub const OFF_FLAG: &str = "counters_off";

/// One event over one window.
#[derive(Clone, Debug, PartialEq)]
pub struct Count {
    pub event: &'static str,
    /// Scaled for multiplexing. `None` comes with a flag that says why.
    pub value: Option<f64>,
    /// Both times are `None` for a value from the kernel's accounting.
    pub time_enabled_ns: Option<u64>,
    pub time_running_ns: Option<u64>,
    pub flags: Vec<&'static str>,
}

/// Opened by the measured thread. Any thread may then read them, while that one lives.
pub struct ThreadCounters(Vec<(&'static str, Source)>);

enum Source {
    /// One descriptor for each PMU that the thread may meet.
    Perf(Vec<(PerfEvent, Edges<Tally>)>),
    CpuClock(CpuClock, Edges<u64>),
    Switches(SwitchCount, Edges<u64>),
    Missing {
        flag: &'static str,
    },
}

/// The readings at a window's first and last edge.
type Edges<T> = [Option<T>; 2];

impl ThreadCounters {
    /// Never fails: an event that cannot be counted is reported as missing.
    pub fn open(root: &Root, pinned_to: Option<usize>) -> Self {
        let pmus = events::hybrid_pmus(root, pinned_to);
        Self::from_sources(
            |config| events::open_software(config).into(),
            |event| event.open(pmus.as_deref()).into(),
        )
    }

    /// Only the kernel's accounting, which adds nothing to a context switch.
    pub fn without_perf() -> Self {
        let off = || Source::Missing { flag: OFF_FLAG };
        Self::from_sources(|_| off(), |_| off())
    }

    fn from_sources(
        software: impl Fn(u64) -> Source,
        hardware: impl Fn(&HardwareEvent) -> Source,
    ) -> Self {
        let cpu_time = match CpuClock::of_this_thread() {
            Some(clock) => Source::CpuClock(clock, [None; 2]),
            None => Source::Missing {
                flag: "not_supported",
            },
        };
        let switches = match software(events::CONTEXT_SWITCHES) {
            missing @ Source::Missing { .. } => SwitchCount::of_this_thread()
                .map_or(missing, |count| Source::Switches(count, [None; 2])),
            counted => counted,
        };
        let mut sources = vec![
            ("cpu_time_ns", cpu_time),
            ("context_switches", switches),
            ("migrations", software(events::MIGRATIONS)),
        ];
        for event in &events::HARDWARE_EVENTS {
            sources.push((event.name, hardware(event)));
        }
        Self(sources)
    }

    /// Does not allocate.
    pub fn begin(&mut self) {
        self.read(0);
    }

    /// Does not allocate.
    pub fn end(&mut self) {
        self.read(1);
    }

    fn read(&mut self, edge: usize) {
        for (_, source) in &mut self.0 {
            match source {
                Source::Perf(events) => {
                    for (event, edges) in events {
                        edges[edge] = event.read();
                    }
                }
                Source::CpuClock(clock, edges) => edges[edge] = clock.read_ns(),
                Source::Switches(count, edges) => edges[edge] = count.read(),
                Source::Missing { .. } => {}
            }
        }
    }

    /// Every event, in a fixed order, from the last `begin` to the last `end`.
    pub fn counts(&self) -> Vec<Count> {
        let counts = self.0.iter().map(|(event, source)| {
            let count = source.count(event);
            count.unwrap_or_else(|| Count::missing(event, "read_failed"))
        });
        counts.collect()
    }
}

impl From<io::Result<Vec<PerfEvent>>> for Source {
    fn from(opened: io::Result<Vec<PerfEvent>>) -> Self {
        let flag = match opened.map_err(|error| error.raw_os_error()) {
            Ok(events) => {
                return Self::Perf(events.into_iter().map(|event| (event, [None; 2])).collect());
            }
            Err(Some(libc::EACCES | libc::EPERM)) => "not_permitted",
            Err(Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM | libc::EBUSY)) => "open_failed",
            Err(_) => "not_supported",
        };
        Self::Missing { flag }
    }
}

impl Source {
    fn count(&self, event: &'static str) -> Option<Count> {
        match self {
            Self::Perf(events) => {
                let tallies = events.iter().map(|(_, [a, b])| (*b)?.since((*a)?));
                Some(Count::scaled(event, &tallies.collect::<Option<Vec<_>>>()?))
            }
            Self::CpuClock(_, [a, b]) | Self::Switches(_, [a, b]) => Some(Count {
                event,
                value: Some((*b)?.checked_sub((*a)?)? as f64),
                time_enabled_ns: None,
                time_running_ns: None,
                flags: Vec::new(),
            }),
            Self::Missing { flag } => Some(Count::missing(event, flag)),
        }
    }
}

impl Count {
    fn missing(event: &'static str, flag: &'static str) -> Self {
        Self {
            event,
            value: None,
            time_enabled_ns: None,
            time_running_ns: None,
            flags: vec![flag],
        }
    }

    /// On a hybrid CPU every PMU is enabled throughout but runs only on its own cores. Scaling
    /// each by itself would count the thread twice, so they are added first.
    fn scaled(event: &'static str, tallies: &[Tally]) -> Self {
        let count = tallies.iter().map(|tally| tally.count).sum::<u64>() as f64;
        let enabled_ns = tallies.iter().map(|tally| tally.enabled_ns).max();
        let enabled_ns = enabled_ns.unwrap_or(0);
        let running_ns = tallies.iter().map(|tally| tally.running_ns).sum::<u64>();
        let running_ns = running_ns.min(enabled_ns);
        let scale = enabled_ns as f64 / running_ns as f64;
        let (value, flag) = match (enabled_ns, running_ns) {
            // These times pass only while the thread runs: one that slept throughout did nothing.
            (0, _) => (Some(count), None),
            (_, 0) => (None, Some("not_counted")),
            // The PMUs are read one after another, so their times differ by microseconds.
            _ => (
                Some(count * scale),
                (scale > 1.001).then_some("multiplexed"),
            ),
        };
        Self {
            event,
            value,
            time_enabled_ns: Some(enabled_ns),
            time_running_ns: Some(running_ns),
            flags: Vec::from_iter(flag),
        }
    }
}
