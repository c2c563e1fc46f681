//! What several experiments use: ways of giving threads their CPUs and their load, and of timing them.

pub mod chain;
pub mod latency;
pub mod open_loop;
pub mod placed;
pub mod spread;
pub mod together;
