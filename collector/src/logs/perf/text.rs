//! `perf stat`'s aligned report, and its `-x` lines with whatever separator.

use anyhow::Result;
use itertools::Itertools;

use super::position::{split_aligned, split_separated, starts_with_stamp};
use super::record::{self, DurationSource, Energy, Position, Record, Running};
use crate::logs::number;
use crate::logs::sample::Amount;

const REPORT_START: &str = "Performance counter stats for";
const MAX_SEPARATOR_BYTES: usize = 8;

pub fn parse(text: &str) -> Result<Option<Record<'_>>> {
    if text.contains("energy-") && !text.contains(REPORT_START) {
        return energy(text);
    }
    Ok(if text.contains("# started on ") {
        Some(Record::RunStart)
    } else if text.contains(REPORT_START) {
        Some(Record::ReportStart)
    } else if text.contains("seconds time elapsed") {
        elapsed(text)
    } else if text.ends_with("Events enabled") || text.ends_with("Events disabled") {
        let is_on = text.ends_with("enabled");
        Some(Record::Switched { is_on })
    } else if starts_with_stamp(text) {
        None
    } else if text.contains("duration_time") {
        duration_event(text)
    } else if text.contains("CPUs utilized") {
        cpus_utilized(text)
    } else {
        None
    })
}

fn energy(text: &str) -> Result<Option<Record<'_>>> {
    let Some((before, domain, after)) = record::split_at_event(text) else {
        return Ok(None);
    };
    let before = ["power_per_core/", "power_core/", "power/"]
        .into_iter()
        .find_map(|pmu| before.strip_suffix(pmu))
        .unwrap_or(before);
    let with_unit = split_at_unit(before, "Joules");
    let Some((fields, separator)) = with_unit.or_else(|| split_at_empty_unit(before)) else {
        return Ok(None);
    };
    let (position, value) = split_fields(fields, separator)?;
    let amount = match record::missing_value(value) {
        Some((why, _)) => Amount::Missing(why),
        // A script or a sentence that names the event.
        None if position.stamp_s.is_none() && !value.contains(|c: char| c.is_ascii_digit()) => {
            return Ok(None);
        }
        None if with_unit.is_some() => Amount::Joules(number::grouped(value)?),
        None if number::grouped(value).is_ok() && !fields.contains(char::is_lowercase) => {
            return Err(record::unitless_count());
        }
        None => return Ok(None),
    };
    Ok(Some(Record::Energy(Energy {
        position,
        domain,
        amount,
        running: running(after, separator),
    })))
}

/// The fields before `unit`, and the separator: what stands between the unit and the event.
fn split_at_unit<'a>(before_event: &'a str, unit: &str) -> Option<(&'a str, &'a str)> {
    let (fields, separator) = before_event.rsplit_once(unit)?;
    if is_blank(separator) {
        return Some((fields.strip_suffix('\t').unwrap_or(fields), separator));
    }
    let fields = fields
        .strip_suffix(separator)
        .or_else(|| fields.trim_ascii_end().strip_suffix(separator.trim_ascii()))?;
    (separator.len() <= MAX_SEPARATOR_BYTES).then_some((fields, separator.trim_ascii()))
}

/// An event that perf could not open has no unit, which doubles the separator.
fn split_at_empty_unit(before_event: &str) -> Option<(&str, &str)> {
    let fields = before_event.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '>');
    let twice = &before_event[fields.len()..];
    if twice == "\t\t" {
        return Some((fields, "\t"));
    }
    if is_blank(twice) {
        return Some((fields, twice));
    }
    let (separator, again) = twice.split_at_checked(twice.len() / 2)?;
    (separator == again).then_some((fields, separator.trim_ascii()))
}

fn is_blank(separator: &str) -> bool {
    separator.trim_ascii().is_empty()
}

fn split_fields<'a>(fields: &'a str, separator: &str) -> Result<(Position<'a>, &'a str)> {
    // The aligned report has no tabs, but `-x` or a spreadsheet's copy of it may.
    if is_blank(separator) && separator != "\t" {
        split_aligned(fields)
    } else {
        Ok(split_separated(fields, separator))
    }
}

/// The run time is the field before the percentage. The spread of `-r` or a cgroup may precede it.
/// The aligned report has only the percentage, in brackets at the end, and only if it is not 100.
fn running(after_event: &str, separator: &str) -> Running {
    let percent = |field: &str| number::ungrouped(field).filter(|it| (0.0..=100.0).contains(it));
    let fields = after_event.split('#').next().unwrap_or_default();
    let separated = (!separator.is_empty()).then(|| {
        let fields = fields.split(separator).map(str::trim_ascii).skip(1);
        fields.tuple_windows().find_map(|(field, next)| {
            let percent = percent(next)?;
            let nanoseconds = number::grouped(field).ok().filter(|it| it.fract() == 0.0)?;
            Some((nanoseconds / 1e9, percent))
        })
    });
    let (seconds, separated_percent) = separated.flatten().unzip();
    let in_brackets = || percent(after_event.strip_suffix("%)")?.rsplit_once('(')?.1.trim());
    Running {
        seconds,
        percent: separated_percent.or_else(in_brackets),
        is_repeated: fields.contains('%'),
    }
}

/// `60.0028 seconds time elapsed`, or with `-r`, `34.9228 +- 0.0007 seconds time elapsed`.
fn elapsed(text: &str) -> Option<Record<'static>> {
    let (before, _) = text.split_once("seconds time elapsed")?;
    let mean = before
        .rsplit_once("+-")
        .map_or(before, |(mean, _spread)| mean);
    let seconds = number::ungrouped(mean.split_whitespace().next_back()?)?;
    Some(Record::Duration(DurationSource::ElapsedLine, seconds))
}

fn duration_event(text: &str) -> Option<Record<'static>> {
    let before = text.split_once("duration_time")?.0;
    let before = before.strip_suffix("tool/").unwrap_or(before);
    // Old versions print no unit, but count nanoseconds too.
    let without_unit =
        || split_at_empty_unit(before).filter(|it| !it.0.contains(char::is_lowercase));
    let (fields, separator) = split_at_unit(before, "ns").or_else(without_unit)?;
    let (position, value) = split_fields(fields, separator).ok()?;
    let seconds = number::grouped(value).ok()? / 1e9;
    (position.stamp_s.is_none() && seconds > 0.0)
        .then_some(Record::Duration(DurationSource::DurationEvent, seconds))
}

/// `...,cpu-clock,RUN_TIME,100.00,31.999,CPUs utilized`. Under a decimal comma perf cuts the
/// metric to a whole number, and under `-r` some versions mix the last run with the mean.
fn cpus_utilized(text: &str) -> Option<Record<'static>> {
    let (before, _) = text.split_once("CPUs utilized")?;
    let fields = before.trim_end_matches(|c: char| !c.is_ascii_digit());
    let separator = Some(&before[fields.len()..]).filter(|separator| !separator.is_empty())?;
    let (metric, _running, run_time_ns, event) = fields.rsplit(separator).next_tuple()?;
    if number::decimals(metric)? < 3 || !event.contains("-clock") || !number::is_digits(run_time_ns)
    {
        return None;
    }
    record::duration_from_cpus_utilized(number::ungrouped(run_time_ns)?, number::ungrouped(metric)?)
}
