//! turbostat beside a run, as a second opinion on package energy.
//!
//! Each of its samples visits every CPU, so it samples only when told to, between windows: a
//! newline on its input ends an interval. Its intervals are a few milliseconds longer than our
//! windows, so the two are compared as power.

mod comparison;
mod process;

pub use comparison::{Agreement, Turbostat};
