//! The lines of one report, or of one interval of `-I`, added up over sockets.

use std::collections::HashSet;

use anyhow::Result;

use super::record::{DurationSource, Energy};
use crate::bad_input;
use crate::logs::sample::{Amount, Domain, PerDomain, Sample};
use crate::vocabulary::Flag;

/// Five domains on each of 8192 CPUs, the most that Linux supports.
const MAX_LINES: usize = 5 * 8192;
const MAX_PLACE_BYTES: usize = 64;

#[derive(Default)]
pub struct Report {
    pub stamp_s: Option<f64>,
    /// It began with perf's title, so only another title or its elapsed time ends it.
    pub has_title: bool,
    pub run_time_s: Option<f64>,
    pub sample: Sample,
    lines: HashSet<(Domain, Box<str>)>,
    /// How many lines each domain's sum has.
    pub parts: PerDomain<usize>,
    /// The kinds of line that gave a duration; the sample holds the best one.
    sources: Vec<DurationSource>,
    has_places: bool,
}

impl Report {
    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn has(&self, energy: &Energy) -> bool {
        self.parts[energy.domain as usize] > 0
            && self
                .lines
                .contains(&(energy.domain, energy.position.place.into()))
    }

    /// Whether such a line must be of the next report. One with places has a clock for each.
    pub fn is_ended_by(&self, source: DurationSource) -> bool {
        let may_repeat = self.has_title
            || (source == DurationSource::CpusUtilized && (self.has_places || self.is_empty()));
        self.stamp_s.is_some() || (self.sources.contains(&source) && !may_repeat)
    }

    pub fn add_energy(&mut self, energy: &Energy) -> Result<()> {
        let place = energy.position.place;
        if self.lines.len() == MAX_LINES || place.len() > MAX_PLACE_BYTES {
            return Err(bad_input!(
                "a report can have at most {MAX_LINES} energy lines, for CPUs named in at most \
                 {MAX_PLACE_BYTES} bytes"
            ));
        }
        // An event that was asked for twice reads the same counter twice.
        if !self.lines.insert((energy.domain, place.into())) {
            return Ok(());
        }
        self.stamp_s = energy.position.stamp_s;
        self.has_places |= !place.is_empty();
        self.parts[energy.domain as usize] += 1;
        self.sample.add(energy.domain, energy.amount);
        if let Some(run_time_s) = energy.run_time_s.filter(|&time| time > 0.0) {
            self.run_time_s = Some(run_time_s);
            if energy.position.counters == Some(1) && self.stamp_s.is_none() {
                self.add_duration(DurationSource::RunTime, run_time_s);
            }
        }
        Ok(())
    }

    pub fn add_duration(&mut self, source: DurationSource, seconds: f64) {
        if self.sources.iter().all(|&known| known < source) {
            self.sample.duration_s = Some(seconds);
        }
        if !self.sources.contains(&source) {
            self.sources.push(source);
        }
    }

    /// Empties each sum that has fewer sockets than in `whole`, as where a log was cut.
    pub fn expect_parts(&mut self, whole: PerDomain<usize>) {
        for ((amount, parts), whole) in self.sample.amounts.iter_mut().zip(self.parts).zip(whole) {
            if amount.is_some() && parts < whole {
                *amount = Some(Amount::Missing(Flag::Truncated));
            }
        }
    }
}
