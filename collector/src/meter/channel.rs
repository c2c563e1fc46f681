//! One open counter or sensor, and what it showed in the present window.

use super::cadence::Cadence;
use super::counter::{Counter, Mark};
use super::flag;
use super::gauge::Gauge;
use super::layout::{Part, Quantity};
use super::source::Source;

/// A counter that stands still for this long is frozen. RAPL's longest recorded gap is 2 ms.
pub const FROZEN_AFTER_S: f64 = 0.02;
/// A healthy counter updates, and its update is timed, well within this.
pub const USUAL_WAIT_S: f64 = 0.005;
/// Counters that update at least this often are waited for at the edges of a window.
const FAST_PERIOD_S: f64 = 0.0025;
/// A slow meter needs this many updates in a window, and is frozen once it has missed as many.
const FEWEST_PERIODS: f64 = 4.0;

/// Which two moments bound a channel's window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Timing {
    /// The updates that `begin` and `end` wait for.
    Aligned,
    /// The first and last read.
    AsRead,
    /// The first and last update that sampling sees. Waiting for a slow counter would leave the load undriven.
    Inner,
}

enum Tally {
    Energy(Counter),
    Power(Gauge),
}

pub struct Channel {
    pub part: Part,
    pub timing: Timing,
    pub period_s: f64,
    pub first: Option<Mark>,
    pub last: Option<Mark>,
    pub fault: Option<&'static str>,
    pub is_late: bool,
    /// The count at which the counter was last found frozen. It is not waited for until that changes.
    pub frozen_at: Option<u64>,
    pub polled_s: f64,
    source: Source,
    tally: Tally,
}

impl Channel {
    pub fn new(part: Part, source: Source, period_s: f64, cadence: Option<Cadence>) -> Channel {
        let (tally, timing) = match part.quantity {
            Quantity::Microwatts => (Tally::Power(Gauge::new(part.max_watts)), Timing::AsRead),
            Quantity::Energy {
                joules_per_count,
                modulus,
            } => {
                let mut counter = Counter::new(
                    joules_per_count,
                    modulus,
                    part.max_watts,
                    stall_limit_s(period_s),
                );
                counter.note_watts(
                    cadence.and_then(|seen| seen.counts_per_s).unwrap_or(0.0) * joules_per_count,
                );
                let timing = match (period_s <= FAST_PERIOD_S, part.is_package()) {
                    (_, false) => Timing::AsRead,
                    (true, true) => Timing::Aligned,
                    (false, true) => Timing::Inner,
                };
                (Tally::Energy(counter), timing)
            }
        };
        Channel {
            part,
            timing,
            period_s,
            first: None,
            last: None,
            fault: None,
            is_late: false,
            frozen_at: None,
            polled_s: 0.0,
            source,
            tally,
        }
    }

    pub fn counter(&self) -> Option<&Counter> {
        match &self.tally {
            Tally::Energy(counter) => Some(counter),
            Tally::Power(_) => None,
        }
    }

    pub fn restart(&mut self) {
        (self.first, self.last, self.fault, self.is_late) = (None, None, None, false);
        match &mut self.tally {
            Tally::Energy(counter) => counter.restart(),
            Tally::Power(gauge) => gauge.restart(),
        }
    }

    /// Reads once, and returns the update that this shows. The first fault ends the channel's window.
    pub fn poll(&mut self) -> Option<Mark> {
        if self.fault.is_some() {
            return None;
        }
        let sample = self.source.read().map_err(|_| flag::READ_FAILED);
        self.polled_s = sample.map_or(self.polled_s, |sample| sample.before_s);
        let update = sample.and_then(|sample| match &mut self.tally {
            Tally::Energy(counter) => counter.observe(sample),
            Tally::Power(gauge) => gauge.observe(sample).map(Some),
        });
        self.fault = update.err();
        let is_stalled = self
            .counter()
            .is_some_and(|counter| counter.still_s() > stall_limit_s(self.period_s));
        if self.timing == Timing::Inner && is_stalled {
            self.fault.get_or_insert(flag::FROZEN);
        }
        update.ok().flatten()
    }

    /// Reads once, and stretches the window of a channel that is not aligned up to this read.
    pub fn sample(&mut self) {
        let update = self.poll();
        let mark = match (self.timing, self.counter()) {
            (Timing::Aligned, _) => None,
            (Timing::AsRead, Some(counter)) => counter.as_read(),
            // After a long pause between two reads, nobody knows when the update came.
            _ => update.filter(|mark| mark.width_s <= USUAL_WAIT_S.max(self.period_s / 2.0)),
        };
        self.first = self.first.or(mark);
        self.last = mark.or(self.last);
    }

    pub fn sample_period_s(&self) -> Option<f64> {
        let Some(counter) = self.counter() else {
            return Some((self.period_s / 4.0).clamp(0.005, 0.05));
        };
        let for_updates = (self.timing == Timing::Inner).then_some(self.period_s / 20.0);
        let shortest = [counter.safe_gap_s(), for_updates]
            .into_iter()
            .flatten()
            .reduce(f64::min);
        shortest.map(|period_s| period_s.max(0.001))
    }

    /// Judges the window once its last read is done.
    pub fn close(&mut self) {
        let Some((joules, duration_s)) = self.measured() else {
            return;
        };
        if let Tally::Energy(counter) = &mut self.tally {
            counter.note_watts(joules / duration_s);
            if counter.may_have_missed_a_wrap() {
                self.fault = Some(flag::UNKNOWN_WRAP);
            } else if joules == 0.0 {
                self.fault = Some(flag::FROZEN);
            }
        }
    }

    /// The window's joules and seconds.
    pub fn measured(&self) -> Option<(f64, f64)> {
        let (first, last) = (self.first?, self.last?);
        (self.fault.is_none() && last.at_s > first.at_s)
            .then_some((last.joules - first.joules, last.at_s - first.at_s))
    }

    pub fn flags(&self, window_s: f64) -> impl Iterator<Item = &'static str> {
        let is_slow = self.period_s > FAST_PERIOD_S && window_s < FEWEST_PERIODS * self.period_s;
        let lacks_updates = self.fault.is_none() && self.measured().is_none();
        let remarks = [
            self.is_late.then_some(flag::LATE_EDGE),
            (is_slow || lacks_updates).then_some(flag::SLOW),
        ];
        self.fault
            .into_iter()
            .chain(remarks.into_iter().flatten())
            .chain(self.part.flags.iter().copied())
    }
}

fn stall_limit_s(period_s: f64) -> f64 {
    FROZEN_AFTER_S.max(FEWEST_PERIODS * period_s)
}
