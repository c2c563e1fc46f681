//! `perf stat -j`. Its lines are often not JSON (`"pcnt-running" : 100,00` in a German locale,
//! braces that do not close), so fields are looked up by name instead of parsed as a whole.

use anyhow::Result;

use super::record::{self, DurationSource, Energy, Position, Record, Running};
use crate::logs::number::{self, not_a_number};
use crate::logs::sample::Amount;

pub const VALUE_KEY: &str = "\"counter-value\"";
const PLACE_KEYS: [&str; 7] = [
    "\"socket\"",
    "\"die\"",
    "\"cluster\"",
    "\"cache\"",
    "\"core\"",
    "\"node\"",
    "\"cpu\"",
];

pub fn parse(object: &str) -> Result<Option<Record<'_>>> {
    let (Some(event), Some(value)) = (field(object, "\"event\""), field(object, VALUE_KEY)) else {
        return Ok(None);
    };
    let number = |key| field(object, key).and_then(number::ungrouped);
    let stamp_s = number("\"interval\"");
    let run_time_ns = number("\"event-runtime\"");
    let Some((_, domain, _)) = record::split_at_event(event) else {
        return Ok(if stamp_s.is_some() {
            None
        } else if event.contains("duration_time") {
            number(VALUE_KEY).map(|ns| Record::Duration(DurationSource::DurationEvent, ns / 1e9))
        } else if field(object, "\"metric-unit\"") == Some("CPUs utilized")
            && !object.contains("\"variance\"")
        {
            let clock = run_time_ns.zip(number("\"metric-value\""));
            clock.and_then(|(ns, cpus)| record::duration_from_cpus_utilized(ns, cpus))
        } else {
            None
        });
    };
    let amount = match record::missing_value(value) {
        Some((why, _)) => Amount::Missing(why),
        None if field(object, "\"unit\"") != Some("Joules") => return Err(record::unitless_count()),
        None => Amount::Joules(number::ungrouped(value).ok_or_else(|| not_a_number(value))?),
    };
    let place = PLACE_KEYS.into_iter().find_map(|key| field(object, key));
    let counters = ["\"aggregate-number\"", "\"counters\""]
        .into_iter()
        .find_map(|key| field(object, key)?.parse().ok());
    Ok(Some(Record::Energy(Energy {
        position: Position {
            stamp_s,
            is_summary: false,
            place: place.unwrap_or_default(),
            counters: counters.or(field(object, "\"cpu\"").map(|_| 1)),
        },
        domain,
        amount,
        running: Running {
            seconds: run_time_ns.map(|ns| ns / 1e9),
            percent: number("\"pcnt-running\""),
            is_repeated: object.contains("\"variance\""),
        },
    })))
}

/// `None` also for a value that the end of the log cut off.
fn field<'a>(object: &'a str, quoted_key: &str) -> Option<&'a str> {
    if !object.contains(quoted_key) {
        return None;
    }
    let (_, after_key) = object.split_once(quoted_key)?;
    let value = after_key.trim_start().strip_prefix(':')?.trim_start();
    Some(match value.strip_prefix('"') {
        Some(text) => text.split_once('"')?.0,
        None => value[..value.find(['"', '}'])?].trim_end_matches([',', ' ']),
    })
}
