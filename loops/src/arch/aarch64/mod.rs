//! Arm64: its wait instructions and its counter.

#[macro_use]
mod frame;
mod counter;
mod events;
mod features;
mod hints;

pub(crate) use counter::{COUNTER_NAME, ordered_ticks, ticks, ticks_per_second};
pub(crate) use features::*;
pub(crate) use hints::empty::unrolled as empty_rounds;
