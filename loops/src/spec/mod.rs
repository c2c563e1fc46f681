//! A loop as text: stages `NAME[=ARG][:BUDGET]`, joined by `+`.

mod error;
mod expand;
mod parse;
mod stage;
mod whole;

pub use error::SpecError;
pub(crate) use stage::{Argument, Budget, MAX_BURST, StageSpec};
pub use whole::Spec;
