//! A chain of dependent additions. Each takes one core cycle on x86-64 and Arm64 cores, so the chain
//! is both a clock for the core and a piece of work of known length.

use std::arch::asm;

use crate::vocabulary::Ticks;

pub const CYCLES_PER_ROUND: u64 = 16;

/// Runs `rounds` of the chain, at least one. It starts from `carry`, so chains cannot overlap.
///
/// Two registers are added to each other, since Golden Cove folds added constants at rename.
#[inline]
pub fn run(rounds: u64, mut carry: u64) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: only the named registers and the flags change.
    unsafe {
        asm!(
            "2:", ".rept 8", "add {b}, {a}", "add {a}, {b}", ".endr", "dec {left}", "jnz 2b",
            a = inout(reg) carry, b = inout(reg) rounds => _, left = inout(reg) rounds.max(1) => _,
            options(nomem, nostack),
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: only the named registers and the flags change.
    unsafe {
        asm!(
            "2:", ".rept 8", "add {b}, {b}, {a}", "add {a}, {a}, {b}", ".endr", "subs {left}, {left}, 1", "b.ne 2b",
            a = inout(reg) carry, b = inout(reg) rounds => _, left = inout(reg) rounds.max(1) => _,
            options(nomem, nostack),
        );
    }
    carry
}

/// The calling core's clock, from the fastest of `trials` chains of about 0.1 ms.
pub fn core_ghz(trials: usize) -> f64 {
    const ROUNDS: u64 = 20_000;
    let time_one = |_| {
        let start = Ticks::now();
        run(ROUNDS, start.0);
        Ticks::now() - start
    };
    let fastest = (0..trials).map(time_one).min().unwrap_or_default();
    (ROUNDS * CYCLES_PER_ROUND) as f64 / fastest.max(Ticks(1)).nanoseconds()
}
