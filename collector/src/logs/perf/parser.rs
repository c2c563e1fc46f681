//! Finds where each report begins and ends.

use anyhow::Result;

use super::record::{DurationSource, Energy, Record};
use super::report::Report;
use super::series::Series;
use super::{json, position, text};
use crate::logs::sample::{PerDomain, Sample};

#[derive(Default)]
pub struct Parser {
    pub finished: Vec<Sample>,
    report: Report,
    series: Series,
    /// The sockets of the last whole report, which show whether the log ends in the middle of one.
    last_parts: PerDomain<usize>,
    /// Early versions kept the line break of the unit's sysfs file, which splits each record.
    up_to_unit: Option<String>,
    pub has_energy_events: bool,
    has_other_events: bool,
}

impl Parser {
    pub fn read(&mut self, line: &str) -> Result<()> {
        if line.contains(json::VALUE_KEY) {
            self.has_other_events = true;
            return line
                .split_inclusive('}')
                .try_for_each(|object| self.add(json::parse(object)?));
        }
        self.has_other_events = self.has_other_events || position::starts_with_stamp(line);
        // A spreadsheet quotes fields; perf never does.
        let unquoted = line.contains('"').then(|| line.replace('"', ""));
        let line = unquoted.as_deref().unwrap_or(line);
        if line.ends_with("Joules") && !line.contains("energy-") {
            self.up_to_unit = Some(line.to_owned());
            return Ok(());
        }
        match self.up_to_unit.take().filter(|_| !line.contains("Joules")) {
            Some(start) if line.contains("energy-") => {
                self.add(text::parse(&format!("{start} {line}"))?)
            }
            _ => self.add(text::parse(line)?),
        }
    }

    pub fn finish(&mut self) {
        if self.report.has_title {
            self.report.expect_parts(self.last_parts);
        }
        self.end_run();
    }

    fn end_run(&mut self) {
        self.end_report();
        self.series.end(&mut self.finished);
    }

    pub fn why_no_energy(&self) -> Option<&'static str> {
        if self.has_energy_events {
            return Some(
                "every energy event is <not supported> or <not counted>; run perf stat with -a, \
                 as root, on a host with RAPL",
            );
        }
        self.has_other_events
            .then_some("perf stat counted no energy event; add -a -e power/energy-pkg/")
    }

    fn add(&mut self, record: Option<Record>) -> Result<()> {
        match record {
            None => return Ok(()),
            Some(Record::Energy(energy)) => self.add_energy(&energy)?,
            Some(Record::Duration(source, seconds)) => {
                if self.report.is_ended_by(source) {
                    self.end_report();
                }
                self.report.add_duration(source, seconds);
                if source == DurationSource::ElapsedLine {
                    self.end_report();
                }
            }
            Some(Record::RunStart) => self.end_run(),
            Some(Record::ReportStart) => {
                self.end_report();
                self.report.has_title = true;
            }
        }
        self.has_other_events = true;
        Ok(())
    }

    fn add_energy(&mut self, energy: &Energy) -> Result<()> {
        self.has_energy_events = true;
        let position = &energy.position;
        let follows_intervals = self.report.stamp_s.is_some() || !self.series.is_empty();
        // `--per-core` lists the cores that hold no counter too.
        if (position.is_summary && follows_intervals) || position.counters == Some(0) {
            return Ok(());
        }
        let is_next = position.stamp_s != self.report.stamp_s
            || (position.stamp_s.is_none() && !self.report.has_title && self.report.has(energy));
        if is_next {
            self.end_report();
        }
        self.report.add_energy(energy)
    }

    fn end_report(&mut self) {
        let report = std::mem::take(&mut self.report);
        if report.is_empty() {
            return;
        }
        self.last_parts = report.parts;
        if report.stamp_s.is_some() {
            self.series.push(report, &mut self.finished);
        } else if !self.series.end_with(&report, &mut self.finished) {
            self.finished.push(report.sample);
        }
    }
}
