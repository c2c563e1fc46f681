//! A loop as text: stages `NAME[=ARG][:BUDGET]`, joined by `+`.

mod error;
mod expand;
mod parse;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

pub use error::SpecError;

use crate::catalog::Name;
use crate::format_duration;

/// The most instructions between two checks.
pub(crate) const MAX_BURST: u64 = 4096;

/// The description of a loop, valid on any host. It prints in one canonical spelling.
///
/// ```
/// let spec: spinwatt_loops::Spec = "pause=1:2000ns+futex".parse()?;
/// assert_eq!(spec.to_string(), "pause:2us+futex");
/// # Ok::<(), spinwatt_loops::SpecError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Spec {
    /// Never empty.
    pub(crate) stages: Vec<StageSpec>,
}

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

impl Spec {
    /// Reads a text whose braces list choices: `pause:{1,10,100}us+futex` is three loops.
    /// Repeats are dropped, and more than 256 loops are refused.
    pub fn expand(text: &str) -> Result<Vec<Spec>, SpecError> {
        let mut specs = Vec::new();
        for choice in expand::braces(text)? {
            let spec = choice.parse()?;
            if !specs.contains(&spec) {
                specs.push(spec);
            }
        }
        Ok(specs)
    }

    /// The shared library that `plugin=PATH` names.
    pub fn plugin_path(&self) -> Option<&Path> {
        match &self.stages.last()?.argument {
            Argument::Path(path) => Some(Path::new(path)),
            _ => None,
        }
    }
}

impl FromStr for Spec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Spec, SpecError> {
        parse::stages(text).map(|stages| Spec { stages })
    }
}

impl fmt::Display for Spec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stages: Vec<_> = self.stages.iter().map(StageSpec::to_string).collect();
        out.pad(&stages.join("+"))
    }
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
