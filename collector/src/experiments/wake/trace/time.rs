//! One arrival time in a trace, as nanoseconds. Integers all the way: a 64-bit float cannot hold
//! an epoch time to the nanosecond.

use crate::vocabulary::{Value, choose};

/// A unit of time, as the power of ten that turns it into nanoseconds.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Unit(i32);

const UNIT_WORDS: [(i32, &[&str]); 4] = [
    (9, &["s", "sec", "secs", "second", "seconds"]),
    (6, &["ms", "msec", "millis", "milliseconds"]),
    (3, &["us", "µs", "μs", "usec", "micros", "microseconds"]),
    (0, &["ns", "nsec", "nanos", "nanoseconds"]),
];

impl Unit {
    pub const SECONDS: Unit = Unit(9);

    pub fn named(word: &str) -> Option<Unit> {
        UNIT_WORDS
            .iter()
            .find(|(_, words)| words.contains(&word))
            .map(|(power, _)| Unit(*power))
    }

    pub fn word(self) -> &'static str {
        UNIT_WORDS[3 - self.0 as usize / 3].1[0]
    }

    /// The one unit in which `number` is a Unix time between 2001 and 2096.
    pub fn of_unix_time(number: f64) -> Option<Unit> {
        let fits = |unit: &Unit| (1e18..4e18).contains(&(number * 10f64.powi(unit.0)));
        UNIT_WORDS.iter().map(|(power, _)| Unit(*power)).find(fits)
    }
}

impl Value for Unit {
    fn parse(text: &str) -> Result<Self, String> {
        match Unit::named(text.trim()) {
            Some(unit) => Ok(unit),
            None => Ok(Unit(
                UNIT_WORDS[choose("unit", text, &UNIT_WORDS.map(|(_, words)| words[0]))?].0,
            )),
        }
    }

    fn canonical(&self) -> toml::Value {
        self.word().into()
    }
}

/// `1.5` in `unit`, `1.5ms`, `1e-3`, `12:00:01.5` or an ISO 8601 date and time. A comma is a
/// decimal mark.
pub fn parse_ns(text: &str, unit: Unit) -> Option<i128> {
    if text.contains(':') {
        return clock_time_ns(text);
    }
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = if number == text {
        unit
    } else {
        Unit::named(&text[number.len()..])?
    };
    decimal_ns(number.trim_end(), unit)
}

fn decimal_ns(text: &str, unit: Unit) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let power =
        unit.0 + i32::from(exponent.parse::<i8>().ok()?) - i32::try_from(fraction.len()).ok()?;
    let scale = 10i128.checked_pow(power.unsigned_abs())?;
    let nanoseconds = if power >= 0 {
        digits.checked_mul(scale)?
    } else {
        digits / scale
    };
    (nanoseconds.unsigned_abs() < 1 << 100).then_some(nanoseconds)
}

fn clock_time_ns(text: &str) -> Option<i128> {
    use jiff::civil::{DateTime, Time};
    let text = text.strip_suffix(" UTC").unwrap_or(text);
    if let Ok(instant) = text.parse::<jiff::Timestamp>() {
        return Some(instant.as_nanosecond());
    }
    if let Ok(local) = text.parse::<DateTime>() {
        return Some(
            local
                .duration_since(DateTime::constant(1970, 1, 1, 0, 0, 0, 0))
                .as_nanos(),
        );
    }
    // With one colon, 12:30 could be hours or minutes.
    let time: Time = text
        .parse()
        .ok()
        .filter(|_| text.matches(':').count() == 2)?;
    Some(time.duration_since(Time::midnight()).as_nanos())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_keeps_its_nanoseconds() {
        for (text, expected_ns) in [
            ("1.5", 1_500_000_000),
            ("1,5", 1_500_000_000),
            ("-.5", -500_000_000),
            ("2.5E-03", 2_500_000),
            ("15 µs", 15_000),
            ("1700000000.000000001", 1_700_000_000_000_000_001),
            ("1970-01-01T01:00:01.25+01:00", 1_250_000_000),
            ("1970-01-01 00:00:02,5", 2_500_000_000),
            ("00:01:00.000001", 60_000_001_000),
        ] {
            assert_eq!(parse_ns(text, Unit::SECONDS), Some(expected_ns), "{text}");
        }
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in [
            "", "nan", "1,000.5", "1.2.3", "5 min", "1e99", "12:30", "ms",
        ] {
            assert_eq!(parse_ns(text, Unit::SECONDS), None, "{text}");
        }
    }
}
