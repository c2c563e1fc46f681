//! `storm`: threads yield flat out, with or without a profiling timer.

mod experiment;
mod profiling;

pub use experiment::Storm;
