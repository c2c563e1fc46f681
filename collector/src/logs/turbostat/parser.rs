//! Finds where each table and each of its intervals begins and ends.

use anyhow::Result;

use super::header::Header;
use super::row::TableRow;
use super::run::{DurationLine, Run};
use super::unmarked::UnmarkedRows;
use crate::logs::lines::Line;
use crate::logs::sample::Sample;
use crate::vocabulary::Flag;

/// Far more than turbostat needs to visit every CPU once.
const LONGEST_READ_S: f64 = 10.0;

#[derive(Default)]
pub struct Parser {
    pub finished: Vec<Sample>,
    header: Option<Header>,
    table: Table,
    unmarked: UnmarkedRows,
    run: Run,
    /// One that no table has claimed yet.
    duration_line: Option<DurationLine>,
    saw_energy_header: bool,
    pub has_rows: bool,
}

/// What lasts from one header to the next.
#[derive(Default)]
struct Table {
    rows: u64,
    /// Set when turbostat ran a command, which makes the table one interval.
    command_duration_s: Option<f64>,
    /// The newest interval, kept back because its duration or more of its CPUs may follow.
    open: Option<Sample>,
    intervals: u64,
    /// While CPUs' rows are being added up, the CPU that starts an interval.
    first_cpu: Option<Vec<u32>>,
}

impl Parser {
    /// Returns whether the line was turbostat's.
    pub fn read(&mut self, line: &Line) -> Result<bool> {
        let text = line.text;
        if let Some(header) = self.header.take() {
            let row = TableRow::parse(&header, line, self.table.rows == 0)?;
            let is_row = row.is_some();
            row.map_or(Ok(()), |row| self.read_row(&header, &row))?;
            self.header = Some(header);
            if is_row {
                return Ok(true);
            }
        }
        if let Some(header) = Header::parse(text) {
            self.start_table(header, line.number);
        } else if let Some(duration_line) = DurationLine::parse(line) {
            self.claim_duration_below_table();
            self.duration_line = Some(duration_line);
        } else if let Some(run) = Run::from_version_line(text) {
            self.end_table(false);
            self.header = None;
            self.run = run;
        } else if !self.run.read_counter_range(text) {
            return Ok(false);
        }
        Ok(true)
    }

    pub fn finish(&mut self) {
        self.end_table(false);
    }

    pub fn why_no_energy(&self) -> Option<&'static str> {
        if self.saw_energy_header {
            return Some("turbostat's header has energy columns, but no samples follow it");
        }
        self.header.as_ref().map(|_| {
            "turbostat's table has no column such as PkgWatt or Pkg_J; it prints them only as \
             root, on a host with RAPL, and --show must name them"
        })
    }

    fn start_table(&mut self, header: Header, line_number: u64) {
        let above = self
            .duration_line
            .take_if(|line| line.is_above(&header, line_number));
        let command_duration_s = above.map(|line| line.seconds);
        let header_repeats = command_duration_s.is_none() && self.header.as_ref() == Some(&header);
        self.end_table(header_repeats);
        if !header_repeats {
            self.run.last_stamp_s = None;
            self.unmarked = UnmarkedRows::default();
        }
        self.table.command_duration_s = command_duration_s;
        self.saw_energy_header |= !header.energy.is_empty();
        self.header = Some(header);
    }

    fn end_table(&mut self, header_repeats: bool) {
        self.claim_duration_below_table();
        if let Some(header) = &self.header {
            self.unmarked
                .end_table(header, header_repeats, &mut self.finished);
        }
        self.close_interval();
        self.table = Table::default();
    }

    /// Old versions print a command's duration below its table, which is then one interval.
    fn claim_duration_below_table(&mut self) {
        let line = self.duration_line.take().zip(self.header.as_ref());
        let Some((line, _)) = line.filter(|(line, header)| line.fits(header)) else {
            return;
        };
        if self.table.command_duration_s.is_some() || self.table.intervals > 1 {
            return;
        }
        if let Some(mut first) = self.unmarked.take_first().or(self.table.open.take()) {
            first.duration_s = Some(line.seconds);
            self.table.open = Some(first);
            self.table.command_duration_s = Some(line.seconds);
        }
    }

    fn read_row(&mut self, header: &Header, row: &TableRow) -> Result<()> {
        if header.energy.is_empty() {
            return Ok(());
        }
        if !header.topology.is_empty() {
            if row.is_marked_summary() {
                self.open_interval(row.sample(true)?, row.stamp_s());
            } else if self.table.open.is_none() || self.table.first_cpu.is_some() {
                return self.add_cpu_row(header, row);
            }
        } else if !row.is_full() && !self.is_cut_summary(row) {
            self.unmarked.note_short_row();
            return Ok(());
        } else if self.table.command_duration_s.is_none() && header.stamp.is_none() {
            self.unmarked
                .push(header, row.sample(true)?, &mut self.finished);
        } else if self.table.rows == 0 || self.is_another_interval(row) {
            self.open_interval(row.sample(true)?, row.stamp_s());
        }
        self.table.rows += 1;
        self.has_rows = true;
        Ok(())
    }

    /// A short row is a CPU's, except where only a summary can stand.
    fn is_cut_summary(&self, row: &TableRow) -> bool {
        let is_series = self.unmarked.is_series() || self.table.intervals > 1;
        row.is_nearly_full() && (self.table.rows == 0 || is_series)
    }

    /// A summary row has the stamp of the CPU that was read last, so CPUs' rows are just before it.
    fn is_another_interval(&self, row: &TableRow) -> bool {
        let stamps = row.stamp_s().zip(self.run.last_stamp_s);
        stamps.is_some_and(|(now, last)| !(0.0..LONGEST_READ_S).contains(&(last - now)))
    }

    fn add_cpu_row(&mut self, header: &Header, row: &TableRow) -> Result<()> {
        let Some(cpu) = row.cpu() else {
            return Ok(());
        };
        let share = row.sample(false)?;
        if share.amounts.iter().all(Option::is_none) {
            return Ok(());
        }
        if self.table.first_cpu.as_ref().is_none_or(|it| *it == cpu) {
            let sum = Sample {
                duration_s: share.duration_s,
                flags: vec![Flag::NoSummaryRow],
                ..Sample::default()
            };
            self.open_interval(sum, row.stamp_s());
            self.table.first_cpu = Some(cpu);
        }
        for column in &header.energy {
            if let (Some(sum), Some(amount)) =
                (&mut self.table.open, share.amounts[column.domain as usize])
            {
                sum.add(column.domain, amount);
            }
        }
        self.table.rows += 1;
        self.has_rows = true;
        Ok(())
    }

    /// Stamps mark the ends of intervals, so the first of a run has no duration.
    fn open_interval(&mut self, mut sample: Sample, stamp_s: Option<f64>) {
        self.close_interval();
        let since_last_s = (stamp_s.zip(self.run.last_stamp_s))
            .map(|(now, last)| ((now - last) * 1e6).round() / 1e6)
            .filter(|&time| time > 0.0);
        match (self.table.command_duration_s, since_last_s) {
            (Some(duration_s), _) if self.table.intervals == 0 => {
                sample.duration_s = Some(duration_s)
            }
            (None, Some(duration_s)) => {
                sample.set_stamped_duration(duration_s, self.run.last_duration_s)
            }
            _ => {}
        }
        self.run.last_stamp_s = stamp_s.filter(|_| self.table.command_duration_s.is_none());
        self.run.last_duration_s = since_last_s;
        self.table.open = Some(sample);
        self.table.first_cpu = None;
        self.table.intervals += 1;
    }

    fn close_interval(&mut self) {
        let Some(mut sample) = self.table.open.take() else {
            return;
        };
        if self.run.may_miss_wraps(sample.duration_s) {
            sample.flags.push(Flag::CounterRange);
        }
        self.finished.push(sample);
    }
}
