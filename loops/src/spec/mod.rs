//! A loop as text: stages `NAME[=ARG][:BUDGET]`, joined by `+` and grouped by parentheses.

mod chain;
mod error;
mod expand;
mod parse;
mod stage;
mod whole;

pub use error::SpecError;
pub(crate) use stage::{Argument, Budget, MAX_BURST, MAX_DEPTH, Part, StageSpec};
pub use whole::Spec;
