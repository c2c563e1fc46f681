//! Reads turbostat and `perf stat` logs as a stream of energy rows.

mod lines;
pub mod live_turbostat;
mod number;
mod perf;
#[cfg(test)]
mod properties;
mod read;
mod sample;
mod turbostat;

pub use read::read_log;
pub use sample::Row;
