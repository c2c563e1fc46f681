//! Times as text, exact to the nanosecond.

use std::time::Duration;

/// Largest first. The canonical spelling uses the first that fits.
const UNITS: [(&str, u64); 4] = [
    ("s", 1_000_000_000),
    ("ms", 1_000_000),
    ("us", 1_000),
    ("ns", 1),
];

/// Why a text is not a time.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DurationError {
    /// A bare number.
    #[error("a time needs its unit: ns, us, ms or s")]
    MissingUnit,
    /// Anything but digits, an optional fraction and a unit.
    #[error("expected a time such as 500ns, 2us, 15.6ms or 1s")]
    Malformed,
    /// Not a whole number of nanoseconds.
    #[error("a time cannot be finer than 1ns")]
    TooFine,
    /// More nanoseconds than fit in 64 bits.
    #[error("this time is too long")]
    TooLong,
}

/// Reads a time such as `2us` or `15.6ms`. The units are `ns`, `us` (or `µs`), `ms` and `s`.
pub fn parse_duration(text: &str) -> Result<Duration, DurationError> {
    let unit_start = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_start.unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if whole.len() + fraction.len() == 0 || fraction.contains('.') {
        return Err(DurationError::Malformed);
    }
    let unit = match unit {
        "" => return Err(DurationError::MissingUnit),
        // The micro sign and the Greek letter look alike.
        "\u{b5}s" | "\u{3bc}s" => "us",
        other => other,
    };
    let &(_, unit_ns) = UNITS
        .iter()
        .find(|(name, _)| *name == unit)
        .ok_or(DurationError::Malformed)?;

    let places = unit_ns.ilog10() as usize;
    let fraction = fraction.trim_end_matches('0');
    if fraction.len() > places {
        return Err(DurationError::TooFine);
    }
    format!("0{whole}{fraction:0<places$}")
        .parse()
        .map(Duration::from_nanos)
        .map_err(|_| DurationError::TooLong)
}

/// The canonical spelling of a time: `2us` for 2000 ns, `15.6ms` for 15600 us.
pub fn format_duration(time: Duration) -> String {
    let total_ns = time.as_nanos();
    let Some(&(unit, unit_ns)) = UNITS.iter().find(|(_, ns)| total_ns >= u128::from(*ns)) else {
        return "0us".to_owned();
    };
    let places = unit_ns.ilog10() as usize;
    let (whole, rest) = (
        total_ns / u128::from(unit_ns),
        total_ns % u128::from(unit_ns),
    );
    match format!("{rest:0places$}").trim_end_matches('0') {
        "" => format!("{whole}{unit}"),
        fraction => format!("{whole}.{fraction}{unit}"),
    }
}
