//! x86-64: its wait instructions and its counter.

#[macro_use]
mod frame;
mod amd;
mod features;
mod hints;
mod tsc;
mod waitpkg;

pub(crate) use features::*;
pub(crate) use hints::empty::unrolled as empty_rounds;
pub(crate) use tsc::{COUNTER_NAME, ordered_ticks, ticks, ticks_per_second};
