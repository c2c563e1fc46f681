//! A whole spec.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use super::error::SpecError;
use super::stage::{Argument, StageSpec};
use super::{expand, parse};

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
