//! One stage of a spec.

use std::fmt;
use std::time::Duration;

use crate::catalog::Name;
use crate::duration::format_duration;

/// The most instructions between two checks.
pub(crate) const MAX_BURST: u64 = 4096;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StageSpec {
    pub name: Name,
    pub argument: Argument,
    pub budget: Option<Budget>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Argument {
    None,
    /// Instructions between checks, doubling from `first` up to `last`. Never just one.
    Burst {
        first: u64,
        last: u64,
    },
    Time(Duration),
    Count(u64),
    Path(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Budget {
    Time(Duration),
    Checks(u64),
}

impl fmt::Display for StageSpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name.entry().name())?;
        match &self.argument {
            Argument::None => {}
            Argument::Burst { first, last } if first == last => write!(out, "={first}")?,
            Argument::Burst { first, last } => write!(out, "={first}..{last}")?,
            Argument::Time(time) if time.is_zero() => out.write_str("=0")?,
            Argument::Time(time) => write!(out, "={}", format_duration(*time))?,
            Argument::Count(count) => write!(out, "={count}")?,
            Argument::Path(path) => write!(out, "={path}")?,
        }
        match self.budget {
            None => Ok(()),
            Some(Budget::Time(time)) => write!(out, ":{}", format_duration(time)),
            Some(Budget::Checks(checks)) => write!(out, ":{checks}x"),
        }
    }
}
