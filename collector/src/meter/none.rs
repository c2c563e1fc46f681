//! The meter of a host that has none.

use std::time::Duration;

use super::{Meter, Reading};

pub struct NoMeter;

impl Meter for NoMeter {
    fn name(&self) -> &'static str {
        "none"
    }

    fn begin(&mut self) {}

    fn end(&mut self) {}

    fn sample_period(&self) -> Option<Duration> {
        None
    }

    fn sample(&mut self) {}

    fn readings(&self) -> Vec<Reading> {
        Vec::new()
    }

    fn update_period(&self) -> Duration {
        Duration::ZERO
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "domains": [], "coverage": "No energy was measured." })
    }
}
