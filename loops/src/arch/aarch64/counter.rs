//! The generic timer's virtual counter.

use std::arch::asm;

pub(crate) const COUNTER_NAME: &str = "cntvct_el0";

#[inline(always)]
pub(crate) fn ticks() -> u64 {
    let ticks;
    // SAFETY: Linux lets every program read this register, and the read changes no state.
    unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack, preserves_flags)) };
    ticks
}

/// Without the barrier, the counter can be read before the branch that ended a wait.
#[inline(always)]
pub(crate) fn ordered_ticks() -> u64 {
    // SAFETY: every Arm64 CPU has `isb`. It changes no state.
    unsafe { asm!("isb", options(nostack, preserves_flags)) };
    ticks()
}

pub(crate) fn ticks_per_second() -> f64 {
    let hertz: u64;
    // SAFETY: Linux lets every program read this register, and the read changes no state.
    unsafe { asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nomem, nostack, preserves_flags)) };
    hertz as f64
}
