//! Turns the counts of a cumulative energy counter into joules: wraps, resets and updates.

use super::flag;
use super::source::Sample;

/// Some platform counters step by a whole joule.
const COARSEST_STEP_JOULES: f64 = 1.0;
/// Between two reads, power is taken to stay under this many times the highest mean seen so far.
const HEADROOM: f64 = 4.0;

pub struct Counter {
    joules_per_count: f64,
    modulus: Option<f64>,
    max_watts: f64,
    /// How old a count can be when it is read.
    pub staleness_s: f64,
    highest_watts: f64,
    previous: Option<Sample>,
    /// The end of the first read that gave the present count.
    unchanged_since_s: f64,
    joules: f64,
    longest_gap_s: f64,
}

/// The counter stood at `joules` at a time that is known to within `width_s`.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub joules: f64,
    pub at_s: f64,
    pub width_s: f64,
}

impl Counter {
    pub fn new(
        joules_per_count: f64,
        modulus: Option<f64>,
        max_watts: f64,
        staleness_s: f64,
    ) -> Counter {
        Counter {
            joules_per_count,
            modulus,
            max_watts,
            staleness_s,
            highest_watts: 0.0,
            previous: None,
            unchanged_since_s: 0.0,
            joules: 0.0,
            longest_gap_s: 0.0,
        }
    }

    /// Counts from zero again, from the next sample on.
    pub fn restart(&mut self) {
        self.previous = None;
        self.joules = 0.0;
        self.longest_gap_s = 0.0;
    }

    /// Takes the next sample. Returns the update since the sample before, if there was one, or a fault.
    pub fn observe(&mut self, sample: Sample) -> Result<Option<Mark>, &'static str> {
        let Some(previous) = self.previous.replace(sample) else {
            self.unchanged_since_s = sample.after_s;
            return Ok(None);
        };
        let gap_s = sample.after_s - previous.before_s;
        self.longest_gap_s = self.longest_gap_s.max(gap_s);
        if sample.count == previous.count {
            return Ok(None);
        }
        self.unchanged_since_s = sample.after_s;
        let counts = match sample.count.checked_sub(previous.count) {
            Some(counts) => counts as f64,
            None => {
                self.modulus.ok_or(flag::UNKNOWN_WRAP)? - (previous.count - sample.count) as f64
            }
        };
        let step_joules = counts * self.joules_per_count;
        let possible = 0.0..=self.max_watts * (gap_s + self.staleness_s) + COARSEST_STEP_JOULES;
        if !possible.contains(&step_joules) {
            return Err(flag::RESET);
        }
        self.joules += step_joules;
        Ok(Some(Mark {
            joules: self.joules,
            at_s: sample.after_s - gap_s / 2.0,
            width_s: gap_s,
        }))
    }

    /// The last sample as a mark, for a counter whose updates are not waited for.
    pub fn as_read(&self) -> Option<Mark> {
        self.previous.map(|sample| Mark {
            joules: self.joules,
            at_s: sample.at_s(),
            width_s: 0.0,
        })
    }

    pub fn count(&self) -> Option<u64> {
        self.previous.map(|sample| sample.count)
    }

    /// How long the count is known to have stood still. A preempted reader does not lengthen it.
    pub fn still_s(&self) -> f64 {
        self.previous.map_or(0.0, |sample| {
            (sample.before_s - self.unchanged_since_s).max(0.0)
        })
    }

    /// Reads this far apart cannot miss a wrap.
    pub fn safe_gap_s(&self) -> Option<f64> {
        Some(self.modulus? * self.joules_per_count / self.max_watts / 2.0)
    }

    pub fn note_watts(&mut self, watts: f64) {
        self.highest_watts = self.highest_watts.max(watts);
    }

    /// Whether two reads since the restart were far enough apart to hide a whole turn of the counter.
    pub fn may_have_missed_a_wrap(&self) -> bool {
        let watts = (HEADROOM * self.highest_watts).min(self.max_watts);
        self.modulus
            .is_some_and(|modulus| self.longest_gap_s * watts >= modulus * self.joules_per_count)
    }
}
