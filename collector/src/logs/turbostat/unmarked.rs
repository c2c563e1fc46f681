//! Rows under a header with no topology column and no time, as `--show PkgWatt` prints them.
//!
//! With `--Summary` each is an interval. Without it, the first is the interval and the others
//! are its packages. Only the numbers tell which: packages add up to the first row.

use super::header::Header;
use crate::logs::sample::{Domain, Sample};
use crate::vocabulary::Flag;

/// The summary and the packages are timed apart: a Sandy Bridge log has them 3% apart.
const SUM_TOLERANCE: f64 = 0.05;
const ROUNDING: f64 = 0.005;
/// More cores than a host has, for tables whose only column is AMD's per-core power.
const MAX_PARTS: usize = 2048;

#[derive(Default)]
pub struct UnmarkedRows {
    undecided: Vec<Sample>,
    sum_of_parts: f64,
    has_short_rows: bool,
    is_series: bool,
    earlier: Option<Verdict>,
}

#[derive(Clone, Copy)]
struct Verdict {
    /// The rows after the first are its packages or cores.
    has_parts: bool,
    is_guess: bool,
}

impl UnmarkedRows {
    pub fn is_series(&self) -> bool {
        self.is_series
    }

    pub fn note_short_row(&mut self) {
        self.has_short_rows = true;
    }

    /// Adds to `intervals` the rows that are now known to be intervals.
    pub fn push(&mut self, header: &Header, row: Sample, intervals: &mut Vec<Sample>) {
        if self.is_series {
            return intervals.push(row);
        }
        if !self.undecided.is_empty() {
            self.sum_of_parts += value(header, &row);
        }
        self.undecided.push(row);
        // Only a summary row reaches the platform's column.
        let is_second_summary = header.has(Domain::Platform) && self.undecided.len() > 1;
        if is_second_summary || self.excess(header) > 1.0 || self.undecided.len() > MAX_PARTS {
            self.is_series = true;
            intervals.append(&mut self.undecided);
        }
    }

    /// The summary, once the table is known to be a single interval.
    pub fn take_first(&mut self) -> Option<Sample> {
        self.undecided.drain(..).next()
    }

    pub fn end_table(
        &mut self,
        header: &Header,
        header_repeats: bool,
        intervals: &mut Vec<Sample>,
    ) {
        let verdict = (self.undecided.len() > 1).then(|| self.judge(header, header_repeats));
        if let Some(verdict) = verdict {
            if verdict.has_parts {
                self.undecided.truncate(1);
            }
            for interval in self.undecided.iter_mut().filter(|_| verdict.is_guess) {
                interval.flags.push(Flag::AmbiguousRows);
            }
        }
        intervals.append(&mut self.undecided);
        *self = Self {
            earlier: verdict.filter(|verdict| verdict.has_parts),
            ..Self::default()
        };
    }

    /// One package repeats the summary, but so does the next interval of a steady load. And
    /// `--cpu` leaves packages out, but a falling load adds up to less as well. The header helps:
    /// it repeats for each interval, and under `--Summary` only for each run.
    fn judge(&self, header: &Header, header_repeats: bool) -> Verdict {
        let adds_up = self.excess(header).abs() <= 1.0;
        let (has_parts, is_guess) = match (&self.undecided[..], self.earlier) {
            _ if header.has_per_cpu_columns && self.has_short_rows => (true, false),
            ([_, _, _, ..], _) if adds_up => (true, false),
            (_, Some(earlier)) => return earlier,
            ([first, second], _) if adds_up && !header.has_per_cpu_columns => {
                (true, !header_repeats && first.amounts != second.amounts)
            }
            _ => (header_repeats, header_repeats),
        };
        Verdict {
            has_parts,
            is_guess,
        }
    }

    /// How far the later rows' sum is above the first row, in tolerances.
    fn excess(&self, header: &Header) -> f64 {
        let whole = value(header, &self.undecided[0]);
        let tolerance = SUM_TOLERANCE * whole.abs() + ROUNDING * self.undecided.len() as f64;
        (self.sum_of_parts - whole) / tolerance
    }
}

fn value(header: &Header, row: &Sample) -> f64 {
    let domains = header.energy.iter().map(|column| column.domain);
    let widest = domains.min_by_key(|&domain| domain as usize);
    widest
        .and_then(|domain| row.value(domain))
        .unwrap_or_default()
}
