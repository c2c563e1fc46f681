//! Energy meters. A hardware meter only describes its counters, as a `Layout`; one engine reads them all.

mod cadence;
mod channel;
mod counter;
mod edge;
mod gauge;
mod hardware;
mod hwmon;
mod layout;
mod none;
mod perf;
mod powercap;
mod probe;
mod select;
mod simulated;
mod source;

use std::time::Duration;

pub use powercap::is_masked;
pub use probe::{RECORDED_DENIAL, RECORDED_REPORT};
pub use select::{Denied, NAMES, Request, Selection, Status, Trial, select, try_all};

/// Measures the energy of one window at a time. Nothing allocates from `begin` to the end of `finish`.
pub trait Meter {
    fn name(&self) -> &'static str;

    /// Opens a window, at an update of the package counters if they update often enough to wait for.
    fn begin(&mut self);

    /// Closes the window in the same way.
    fn end(&mut self);

    /// Reads the other domains, after `end` and before `readings`. Per-core counters take an
    /// interrupt to every core, so the caller stops its own clocks first.
    fn finish(&mut self) {}

    /// How often `sample` must be called inside a window, if at all.
    fn sample_period(&self) -> Option<Duration>;

    fn sample(&mut self);

    /// The last window, by socket and domain. A fault is a flag on an empty reading, never an error.
    fn readings(&self) -> Vec<Reading>;

    /// The time between two updates of the meter. A window should span many.
    fn update_period(&self) -> Duration;

    /// For the manifest. Holds `domains`, a list of names, and `coverage`, one sentence.
    fn describe(&self) -> serde_json::Value;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// `None` if the reading is not tied to one socket.
    pub socket: Option<u32>,
    /// `package`, `core`, `gpu`, `dram` or `platform`. Domains overlap: never add them.
    pub domain: &'static str,
    pub joules: Option<f64>,
    /// From this counter's own first edge to its last.
    pub duration_s: f64,
    pub flags: Vec<&'static str>,
}

impl Reading {
    pub fn watts(&self) -> Option<f64> {
        self.joules.map(|joules| joules / self.duration_s)
    }
}

/// The watts of all packages together, or `None` if any of them has no value.
pub fn package_watts(readings: &[Reading]) -> Option<f64> {
    let packages = readings
        .iter()
        .filter(|reading| reading.domain == domain::PACKAGE);
    packages
        .map(Reading::watts)
        .reduce(|sum, watts| Some(sum? + watts?))?
}

/// What to tell the user of a meter that is read many times inside a window.
pub fn polling_notice(meter: &dyn Meter) -> Option<String> {
    let gap = meter.sample_period().filter(|gap| gap.as_secs() == 0)?;
    Some(format!(
        "the waker reads the meter every {:.0} ms inside each window, which can delay a signal",
        gap.as_secs_f64() * 1e3
    ))
}

mod domain {
    pub const PACKAGE: &str = "package";
    pub const CORE: &str = "core";
    pub const GPU: &str = "gpu";
    pub const DRAM: &str = "dram";
    pub const PLATFORM: &str = "platform";
}

mod flag {
    // Faults: the reading is empty.
    pub const READ_FAILED: &str = "meter_read_failed";
    pub const FROZEN: &str = "meter_frozen";
    pub const RESET: &str = "meter_reset";
    pub const UNKNOWN_WRAP: &str = "meter_unknown_wrap";
    pub const IMPOSSIBLE: &str = "meter_impossible";

    // Remarks: the reading stands, unless a slow counter never updated twice.
    pub const LATE_EDGE: &str = "meter_late_edge";
    pub const SLOW: &str = "meter_slow";
    pub const PARTIAL: &str = "partial";
    pub const NAMED_SENSOR: &str = "named_sensor";
    pub const SIMULATED: &str = "simulated";
}
