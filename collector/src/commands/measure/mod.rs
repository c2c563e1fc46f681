//! `spinwatt measure`: from a plan to a run folder and its analysis.

mod analysis;
mod columns;
mod command;
mod describe;
mod dry_run;
mod flags;
mod measurement;
mod plugin_guard;
mod progress;
mod resume;
mod retakes;
mod rounds;
mod sudo;
mod target_host;
mod warm_up;

pub use command::run;
pub use flags::declare;
