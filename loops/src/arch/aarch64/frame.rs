//! The loop around a step, for each kind of budget.
//!
//! `x0` is the word, `w1` the value seen, `x2` the limit, `x3` the step's size and `x4` its largest
//! size. A step may use `x5` and `x6`. Registers are fixed so that every compiler emits the same bytes.

/// The loop starts on a cache line and is entered at its check, which is also its only taken branch.
macro_rules! routine {
    (forever, [$($step:expr),* $(,)?]) => {
        routine!(loop forever, $($step),*);
    };
    (counted, [$($step:expr),* $(,)?]) => {
        routine!(loop counted, $($step,)* "subs x2, x2, #1", "b.eq 9f");
    };
    // A check on each side of the clock read keeps that read out of the time between checks.
    (timed, [$($step:expr),* $(,)?]) => {
        routine!(loop timed, $($step,)* leave_if_changed!("ldr"), "mrs x6, cntvct_el0", "cmp x6, x2", "b.hs 9f");
    };
    (once, [$($step:expr),* $(,)?]) => {
        routine!(fn once, $($step),*);
    };
    (unrolled, [$($step:expr),* $(,)?]) => {
        routine!(fn unrolled, ".p2align 6", "2:", ".rept 64", $($step,)* ".endr", "subs x2, x2, #1", "b.ne 2b");
    };
    (loop $name:ident, $($line:expr),*) => {
        routine!(fn $name, "b 3f", ".p2align 6", "2:", $($line,)* "3:", "ldr w5, [x0]", "cmp w5, w1", "b.eq 2b");
    };
    (fn $name:ident, $($line:expr),*) => {
        #[inline(never)]
        pub(crate) unsafe fn $name(word: &std::sync::atomic::AtomicU32, seen: u32, mut limit: u64, mut size: u64, max_size: u64) -> (u64, u64) {
            // SAFETY: the caller has checked that the CPU has the instruction. The only memory access
            // is an aligned, so atomic, load of `word`, and every register written is declared.
            unsafe {
                std::arch::asm!(
                    $($line,)* "9:",
                    in("x0") word.as_ptr(), in("w1") seen,
                    inout("x2") limit, inout("x3") size, in("x4") max_size,
                    out("x5") _, out("x6") _,
                    options(nostack),
                );
            }
            (limit, size)
        }
    };
}

macro_rules! leave_if_changed {
    ($load:literal) => {
        concat!($load, " w5, [x0]; cmp w5, w1; b.ne 9f")
    };
}
