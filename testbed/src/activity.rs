//! The time, and what the command has used so far.

use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use anyhow::{Context, Result};
use perf_event::events::Software;

#[derive(Default)]
pub struct Activity {
    epoch: OnceLock<Instant>,
    cpu_clock: OnceLock<libc::clockid_t>,
    switches: Mutex<Option<perf_event::Counter>>,
}

impl Activity {
    /// Seconds since this was first asked.
    pub fn now_s(&self) -> f64 {
        self.epoch.get_or_init(Instant::now).elapsed().as_secs_f64()
    }

    /// Call this on the thread that is about to start the command.
    pub fn count_switches_of_children(&self) -> Result<()> {
        let mut event = perf_event::Builder::new(Software::CONTEXT_SWITCHES);
        let counter = event
            .include_kernel()
            .include_hv()
            .inherit(true)
            .enabled(true)
            .build();
        *self.switches.lock().unwrap() = Some(counter.context("cannot count context switches")?);
        Ok(())
    }

    pub fn follow(&self, pid: u32) {
        let mut clock = 0;
        // SAFETY: the call writes only to `clock`.
        if unsafe { libc::clock_getcpuclockid(pid as libc::pid_t, &mut clock) } == 0 {
            self.cpu_clock.get_or_init(|| clock);
        }
    }

    /// A thread that is running on another CPU is counted up to its last scheduler tick.
    pub fn cpu_s(&self) -> f64 {
        let mut time = libc::timespec {
            tv_sec: 0,
            tv_nsec: 0,
        };
        if let Some(&clock) = self.cpu_clock.get() {
            // SAFETY: the call writes only to `time`.
            unsafe { libc::clock_gettime(clock, &mut time) };
        }
        time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
    }

    pub fn switches(&self) -> f64 {
        let mut counter = self.switches.lock().unwrap();
        counter
            .as_mut()
            .and_then(|counter| counter.read().ok())
            .unwrap_or(0) as f64
    }
}
