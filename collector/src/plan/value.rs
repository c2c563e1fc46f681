//! The kinds of value in a plan, each with its limits and its one canonical spelling.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use spinwatt_loops::{format_duration, parse_duration};

use crate::error::suggest;

pub trait Value: Sized + PartialEq {
    fn parse(text: &str) -> Result<Self, String>;
    fn canonical(&self) -> toml::Value;

    fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        text.split(',')
            .map(|item| Self::parse(item.trim()))
            .collect()
    }
}

impl Value for String {
    fn parse(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            Err("the value is empty".to_owned())
        } else {
            Ok(text.to_owned())
        }
    }

    fn canonical(&self) -> toml::Value {
        self.as_str().into()
    }
}

impl Value for bool {
    fn parse(text: &str) -> Result<Self, String> {
        text.trim()
            .to_lowercase()
            .parse()
            .map_err(|_| format!("`{text}` is neither true nor false"))
    }

    fn canonical(&self) -> toml::Value {
        (*self).into()
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Whole<const MIN: u64, const MAX: u64>(pub u64);

impl<const MIN: u64, const MAX: u64> Value for Whole<MIN, MAX> {
    fn parse(text: &str) -> Result<Self, String> {
        let digits = text.trim();
        match digits.strip_suffix(".0").unwrap_or(digits).parse() {
            Ok(number) if (MIN..=MAX).contains(&number) => Ok(Whole(number)),
            _ => Err(format!(
                "`{text}` is not a whole number from {MIN} to {MAX}"
            )),
        }
    }

    fn canonical(&self) -> toml::Value {
        // TOML's integers are signed.
        i64::try_from(self.0).map_or_else(|_| self.0.to_string().into(), Into::into)
    }
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Time<const MIN_NS: u64, const MAX_NS: u64>(pub Duration);

impl<const MIN_NS: u64, const MAX_NS: u64> Value for Time<MIN_NS, MAX_NS> {
    fn parse(text: &str) -> Result<Self, String> {
        let time = parse_duration(text.trim()).map_err(|error| error.to_string())?;
        let [min, max] = [MIN_NS, MAX_NS].map(Duration::from_nanos);
        if !(min..=max).contains(&time) {
            return Err(format!(
                "`{text}` is not from {} to {}",
                format_duration(min),
                format_duration(max)
            ));
        }
        Ok(Time(time))
    }

    fn canonical(&self) -> toml::Value {
        format_duration(self.0).into()
    }
}

/// The slowest exit from an idle state that is allowed. `any` sets no limit.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct IdleLatency(pub Option<Duration>);

impl Value for IdleLatency {
    fn parse(text: &str) -> Result<Self, String> {
        if text == "any" {
            return Ok(IdleLatency(None));
        }
        let Time(limit) = Time::<0, 1_000_000_000>::parse(text)
            .map_err(|cause| format!("{cause}; `any` sets no limit"))?;
        if limit.subsec_nanos() % 1000 != 0 {
            return Err(format!("`{text}`: the kernel takes whole microseconds"));
        }
        Ok(IdleLatency(Some(limit)))
    }

    fn canonical(&self) -> toml::Value {
        self.0
            .map_or_else(|| "any".to_owned(), format_duration)
            .into()
    }
}

/// Signals a second, to one waiter.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Rate(pub f64);

impl Value for Rate {
    fn parse(text: &str) -> Result<Self, String> {
        let bare = ["Hz", "hz", "/s"]
            .iter()
            .find_map(|unit| text.strip_suffix(unit))
            .unwrap_or(text)
            .trim();
        // As an exponent, so that 1.1k is exactly 1100.
        let scaled = [("k", "e3"), ("K", "e3"), ("M", "e6"), ("G", "e9")]
            .iter()
            .find_map(|(prefix, exponent)| {
                Some(format!("{}{exponent}", bare.strip_suffix(prefix)?.trim()))
            });
        match scaled.as_deref().unwrap_or(bare).parse::<f64>() {
            Ok(hertz) if (0.1..=50e6).contains(&hertz) => Ok(Rate(hertz)),
            Ok(_) => Err(format!("the rate `{text}` is not from 0.1 to 50M a second")),
            Err(_) => Err(format!("`{text}` is not a rate, such as 100, 2.5k or 1M")),
        }
    }

    fn canonical(&self) -> toml::Value {
        self.to_string().into()
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            hertz if hertz % 1e6 == 0.0 => write!(out, "{}M", hertz / 1e6),
            hertz if hertz % 1e3 == 0.0 => write!(out, "{}k", hertz / 1e3),
            hertz => write!(out, "{hertz}"),
        }
    }
}

/// The position of `text` among `known`, or advice.
pub fn choose(what: &str, text: &str, known: &[&str]) -> Result<usize, String> {
    let position = known
        .iter()
        .position(|word| word.eq_ignore_ascii_case(text.trim()));
    position.ok_or_else(|| format!("unknown {what} `{text}`: {}", suggest(text, known)))
}

macro_rules! choice {
    ($(#[$doc:meta])* $name:ident, $what:literal { $($variant:ident = $word:literal),+ }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Debug, Serialize)]
        pub enum $name { $(#[serde(rename = $word)] $variant),+ }

        impl Value for $name {
            fn parse(text: &str) -> Result<Self, String> {
                Ok([$(Self::$variant),+][choose($what, text, &[$($word),+])?])
            }

            fn canonical(&self) -> toml::Value {
                self.to_string().into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str(match self { $(Self::$variant => $word),+ })
            }
        }
    };
}

choice!(
    /// How the lead thread passes the time until its next duty.
    Pace, "waker" { Spin = "spin", Sleep = "sleep" }
);
choice!(Arrival, "arrival" { Poisson = "poisson", Periodic = "periodic", Trace = "trace" });
choice!(
    /// Where waiters sit, seen from the waker or worker.
    Placement, "placement" {
        SameCpu = "same-cpu", Smt = "smt", SameL3 = "same-l3", OtherL3 = "other-l3", OtherSocket = "other-socket"
    }
);
choice!(Counters, "setting of the counters" { On = "on", Off = "off" });
choice!(Policy, "policy" { Other = "other", Fifo = "fifo" });
choice!(ProfilingTimer, "timer" { None = "none", Process = "process", Thread = "thread" });

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_has_one_canonical_spelling() {
        for text in ["1k", "1000", "1e3", "1 kHz", "1000.0", "0.001M", "1K"] {
            assert_eq!(Rate::parse(text).unwrap().to_string(), "1k", "{text}");
        }
        assert_eq!(Rate::parse("1.1k"), Ok(Rate(1100.0)));
    }

    #[test]
    fn absurd_rates_are_refused() {
        for text in ["0", "-5", "1G", "nan", "inf", "1m", "", "k", "1e400"] {
            assert!(Rate::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn an_idle_latency_is_whole_microseconds_or_any() {
        assert_eq!(
            IdleLatency::parse("0us"),
            Ok(IdleLatency(Some(Duration::ZERO)))
        );
        assert_eq!(IdleLatency::parse("any"), Ok(IdleLatency(None)));
        assert!(
            IdleLatency::parse("1500ns")
                .unwrap_err()
                .contains("whole microseconds")
        );
    }
}
