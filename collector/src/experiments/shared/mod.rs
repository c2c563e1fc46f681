//! What several experiments use: the two ways of giving threads their CPUs, and a piece of known work.

pub mod chain;
pub mod placed;
pub mod spread;
