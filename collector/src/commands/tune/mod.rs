//! `spinwatt tune`: checks the question against this host, and hands the search to Python, which
//! calls `measure` for each step.

mod command;
mod family;
mod flags;
mod knob;
mod tunable;
mod workload;

pub use command::run;
pub use flags::declare;
