//! Whether perf's counters ran for the whole of their interval, and no longer.

/// perf reads its counters and its clock a moment apart.
const TOLERANCE: f64 = 0.02;

/// How long one domain's counters were enabled, added up.
#[derive(Clone, Copy, Debug)]
pub struct RunTime {
    pub seconds: f64,
    /// `None` where the log does not say how many sockets it has added up.
    pub counters: Option<u32>,
}

impl RunTime {
    pub fn plus(self, other: Self) -> Self {
        Self {
            seconds: self.seconds + other.seconds,
            counters: self.counters.zip(other.counters).map(|(a, b)| a + b),
        }
    }

    /// The number of counters that ran for all of `duration_s`, if that explains the run time.
    pub fn whole_counters(self, duration_s: f64) -> Option<u32> {
        let ratio = self.seconds / duration_s;
        let counters = self.counters.unwrap_or((ratio.round() as u32).max(1));
        ((ratio / f64::from(counters) - 1.0).abs() <= TOLERANCE).then_some(counters)
    }

    pub fn each_s(self) -> Option<f64> {
        Some(self.seconds / f64::from(self.counters?))
    }
}
