//! A chain of dependent additions. Each takes one core cycle on x86-64 and Arm64 cores, so the chain
//! is both a clock for the core and a piece of work of known length.

use crate::host::arch::add_chain;
use crate::vocabulary::Ticks;

/// Of [`add_chain`].
pub const CYCLES_PER_ROUND: u64 = 16;

/// The calling core's clock, from the fastest of `trials` chains of about 0.1 ms.
pub fn core_ghz(trials: usize) -> f64 {
    const ROUNDS: u64 = 20_000;
    let time_one = |_| {
        let start = Ticks::now();
        add_chain(ROUNDS, start.0);
        Ticks::now() - start
    };
    let fastest = (0..trials).map(time_one).min().unwrap_or_default();
    (ROUNDS * CYCLES_PER_ROUND) as f64 / fastest.max(Ticks(1)).nanoseconds()
}
