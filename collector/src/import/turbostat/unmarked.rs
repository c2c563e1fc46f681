//! Rows under a header with no topology column and no time, as `--show PkgWatt` prints them.
//!
//! With `--Summary` each is an interval. Without it, the first is the interval and the others
//! are its packages. Only the numbers tell which: packages add up to the first row.

use super::super::sample::{Domain, Sample};
use super::header::Header;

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
    earlier_table_had_parts: bool,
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

    pub fn end_table(&mut self, header: &Header, is_last: bool, intervals: &mut Vec<Sample>) {
        let mut has_parts = false;
        if self.undecided.len() > 1 {
            let adds_up = self.excess(header).abs() <= 1.0;
            // One package repeats the summary, but so does the next interval of a steady load.
            let is_pair = self.undecided.len() == 2;
            let has_cpu_rows = header.has_per_cpu_columns && self.has_short_rows;
            has_parts = has_cpu_rows
                || self.earlier_table_had_parts
                || (adds_up && !(is_pair && header.has_per_cpu_columns));
            let is_guess =
                has_parts && is_pair && is_last && !has_cpu_rows && !self.earlier_table_had_parts;
            if is_guess && self.undecided[0].amounts != self.undecided[1].amounts {
                self.undecided[0].flags.push("ambiguous_rows");
            }
        }
        if has_parts {
            self.undecided.truncate(1);
        }
        intervals.append(&mut self.undecided);
        *self = Self {
            earlier_table_had_parts: has_parts,
            ..Self::default()
        };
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
