//! Gives each line of a log to the parser of the tool that wrote it.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result};

use super::lines::Lines;
use super::sample::{Row, Sample};
use super::{perf, turbostat};
use crate::bad_input;

/// What the user has said of a log.
#[derive(Default)]
pub struct Given {
    /// The length of those intervals whose length the log does not state.
    pub interval: Option<Duration>,
    /// Each row of a turbostat table without topology columns is an interval.
    pub is_summary: bool,
}

/// Calls `each` for every interval and domain of a log, in order, in bounded memory.
///
/// Returns warnings of the lines that may hold energy but gave no row.
pub fn read_log(
    log: impl Read,
    given: Given,
    mut each: impl FnMut(Row) -> Result<()>,
) -> Result<Vec<String>> {
    let assumed_s = given.interval.map(|length| length.as_secs_f64());
    let mut intervals = 0;
    let mut has_energy = false;
    let mut emit = |samples: &mut Vec<Sample>| {
        samples.drain(..).try_for_each(|sample| {
            has_energy |= sample.has_value();
            intervals += 1;
            sample
                .rows(intervals - 1, assumed_s)
                .try_for_each(&mut each)
        })
    };

    let mut lines = Lines::new(log);
    let mut perf = perf::Parser::default();
    let mut turbostat = turbostat::Parser::default();
    turbostat.context.is_summary = given.is_summary;
    while let Some(line) = lines.next()? {
        let place = || format!("line {}", line.number);
        if !turbostat.read(&line).with_context(place)? {
            perf.read(&line).with_context(place)?;
            if !perf.has_energy_events {
                turbostat.note_unread(&line);
            }
        }
        if perf.has_energy_events && turbostat.has_rows {
            return Err(bad_input!(
                "{}: the log has energy from both turbostat and perf stat, which may cover the \
                 same time; import each tool's part by itself",
                place()
            ));
        }
        emit(&mut turbostat.context.finished)?;
        emit(&mut perf.finished)?;
    }
    turbostat.finish();
    perf.finish();
    emit(&mut turbostat.context.finished)?;
    emit(&mut perf.finished)?;

    if has_energy {
        let unread = if turbostat.has_rows {
            turbostat.context.unread
        } else {
            perf.unread
        };
        return Ok(unread.warnings().collect());
    }
    let cause = (turbostat.why_no_energy())
        .or_else(|| perf.why_no_energy())
        .unwrap_or(
            "it has no turbostat column such as PkgWatt or Pkg_J, and no perf stat event such as \
             power/energy-pkg/ (both tools write to stderr: save it with 2>FILE; unpack a \
             compressed log first)",
        );
    Err(bad_input!(
        "no energy in the log's {} lines: {cause}",
        lines.count
    ))
}
