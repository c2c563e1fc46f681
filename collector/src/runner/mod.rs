//! The one runner: it takes any experiment through a window, and records what the host reports.

mod crew;
mod real_time;
mod record;
mod stop;
pub mod thread_timer;
mod window;

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::{Itertools, chain};
use spinwatt_loops::clock;

pub use crew::{Phase, Post, Role};
pub use real_time::RealTime;
pub use stop::Stop;
pub use window::Window;

use crate::design::{Block, Slot};
use crate::host::{CLOCKSOURCE_DIR, Host, Root, allowed_cpus, set_affinity};
use crate::meter::Meter;
use crate::plan::Plan;
use crate::store::Record;
use crate::turbostat::Turbostat;

/// The least, so that a sleeping waker keeps to its schedule as well as the kernel can.
const LEAD_TIMER_SLACK: Duration = Duration::from_nanos(1);

/// What lasts from window to window. While it lives, the calling thread is the pinned lead.
pub struct Rig {
    pub turbostat: Option<Turbostat>,
    /// How long the run had gone on when this rig started: more than zero after a resume.
    pub earlier_s: f64,
    pub calibration: BTreeMap<String, f64>,
    root: Root,
    host: Host,
    meter: Box<dyn Meter>,
    lead_cpu: usize,
    has_counters: bool,
    seed: u64,
    rounds: u64,
    stop: Stop,
    started_ticks: u64,
    found_cpus: Vec<usize>,
    found_timer_slack: Duration,
}

impl Rig {
    pub fn new(
        plan: &Plan,
        host: Host,
        meter: Box<dyn Meter>,
        lead_cpu: usize,
        stop: Stop,
    ) -> Result<Rig> {
        let found_slack_ns =
            rustix::thread::current_timer_slack().context("cannot read the timer slack")?;
        let rig = Rig {
            turbostat: None,
            earlier_s: 0.0,
            calibration: BTreeMap::new(),
            root: Root::live(),
            host,
            meter,
            lead_cpu,
            has_counters: plan.has_counters,
            seed: plan.seed,
            rounds: plan.rounds,
            stop,
            started_ticks: clock::now(),
            found_cpus: allowed_cpus()?,
            found_timer_slack: Duration::from_nanos(found_slack_ns),
        };
        set_affinity(&[lead_cpu])?;
        crew::set_timer_slack(LEAD_TIMER_SLACK)?;
        Ok(rig)
    }

    /// Runs one window. `None` if a signal cut it short.
    pub fn measure(&mut self, slot: &Slot, window_id: u64) -> Result<Option<Record>> {
        let mut window = Window::new(self, slot);
        let keepers = slot.block.awake_cpus.iter();
        let keepers: Vec<_> = keepers
            .map(|&cpu| window.spawn_helper(Role::Keeper, cpu, keep_awake))
            .try_collect()?;
        let outcome = slot.block.experiment.run(&mut window)?;
        keepers.into_iter().try_for_each(|job| window.join(job))?;
        let is_whole = window.rig.stop.signal().is_none();
        let record = is_whole.then(|| record::record(&window, window_id, outcome));
        std::thread::sleep(slot.block.rest());
        Ok(record)
    }

    fn is_simulated(&self) -> bool {
        self.meter.name() == "simulated"
    }

    fn cpus_in_use(&self, block: &Block) -> Vec<usize> {
        chain!(&block.cpus, &block.waker_cpus, &block.awake_cpus)
            .copied()
            .chain([self.lead_cpu])
            .sorted()
            .dedup()
            .collect()
    }

    fn seconds_into_run(&self, at_ticks: u64) -> f64 {
        let since_start_ns = nanoseconds(at_ticks.saturating_sub(self.started_ticks));
        (self.earlier_s * 1e6 + since_start_ns / 1e3).round() / 1e6
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // The analysis inherits both.
        let _ = set_affinity(&self.found_cpus);
        let _ = crew::set_timer_slack(self.found_timer_slack);
    }
}

fn keep_awake(post: &mut Post) -> Result<()> {
    post.start()?;
    while !post.is_over() {
        std::hint::spin_loop();
    }
    Ok(())
}

pub fn ticks(time: Duration) -> u64 {
    (time.as_secs_f64() * clock::ticks_per_second()) as u64
}

pub fn nanoseconds(span_ticks: u64) -> f64 {
    span_ticks as f64 * 1e9 / clock::ticks_per_second()
}

/// Whether stamps from two CPUs can be compared. Linux withdraws the `tsc` clocksource once they
/// cannot; Arm64's counter is shared by design.
pub fn clocks_agree(root: &Root) -> bool {
    let offered = root.read(format!("{CLOCKSOURCE_DIR}/available_clocksource"));
    let is_shared = |name| ["tsc", "arch_sys_counter"].contains(&name);
    offered
        .as_deref()
        .map_or(true, |names| names.split_whitespace().any(is_shared))
}
