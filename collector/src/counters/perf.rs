//! One counting `perf_event_open` descriptor.

use std::io;
use std::sync::Once;

use perf_event::events::Raw;
use perf_event::{Builder, Counter};
use rustix::process::{Resource, getrlimit, setrlimit};

use super::pmu::EventCode;

pub(crate) struct PerfEvent(Counter);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Tally {
    pub count: u64,
    pub enabled_ns: u64,
    pub running_ns: u64,
}

impl Tally {
    /// `None` if anything ran backwards.
    pub fn since(self, earlier: Self) -> Option<Self> {
        Some(Self {
            count: self.count.checked_sub(earlier.count)?,
            enabled_ns: self.enabled_ns.checked_sub(earlier.enabled_ns)?,
            running_ns: self.running_ns.checked_sub(earlier.running_ns)?,
        })
    }
}

impl PerfEvent {
    /// Counts the calling thread.
    pub fn on_this_thread(code: EventCode) -> io::Result<Self> {
        // Apple's PMU refuses an event that does not exclude guests.
        builder(code).exclude_guest(true).build().map(Self)
    }

    /// Counts all that runs on one CPU. The `msr` and `cstate` PMUs refuse any exclusion.
    pub fn on_cpu(code: EventCode, cpu: usize) -> io::Result<Self> {
        builder(code).any_pid().one_cpu(cpu).build().map(Self)
    }

    pub fn read(&mut self) -> Option<Tally> {
        let data = self.0.read_full().ok()?;
        Some(Tally {
            count: data.count(),
            enabled_ns: data.time_enabled()?.as_nanos() as u64,
            running_ns: data.time_running()?.as_nanos() as u64,
        })
    }
}

/// Kernel mode is always counted: without it switches read 0, and a futex looks nearly free.
fn builder(code: EventCode) -> Builder<'static> {
    allow_many_descriptors();
    let mut builder = Builder::new(Raw::new(code.config));
    builder.attrs_mut().type_ = code.pmu_type;
    builder.include_kernel().include_hv().enabled(true);
    builder
}

/// Five events on each of a few hundred threads pass the usual soft limit of 1024 open files.
fn allow_many_descriptors() {
    static RAISED: Once = Once::new();
    RAISED.call_once(|| {
        let mut limit = getrlimit(Resource::Nofile);
        limit.current = limit.maximum;
        // If this is refused, the events that do not fit are flagged.
        let _ = setrlimit(Resource::Nofile, limit);
    });
}
