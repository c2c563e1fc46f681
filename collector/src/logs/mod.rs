//! Reads turbostat and `perf stat` logs as a stream of energy rows.

mod lines;
pub mod live_turbostat;
mod number;
mod perf;
#[cfg(test)]
mod properties;
mod read;
mod run_time;
mod sample;
mod turbostat;
mod unread;

pub use read::{Given, read_log};
pub use sample::Row;
