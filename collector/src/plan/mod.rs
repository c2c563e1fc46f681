//! A plan: what the user asked for, before it meets a host. It knows experiments only by the
//! names and keys that it is given.

pub mod keys;
mod loop_choice;
mod per_experiment;
mod plan_file;
pub mod settings;
mod source;
mod text_file;
mod whole;

pub use loop_choice::{LoopChoice, built_in_loops, split_outside_braces};
pub use per_experiment::{ExperimentKeys, ExperimentPlan, Input};
pub use plan_file::{read_named_plan, read_plan_file, read_plan_text};
pub use source::{Source, read_values};
pub use text_file::read_text;
pub use whole::{Plan, chosen_experiments};
