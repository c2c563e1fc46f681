//! The loop around a step, for each kind of budget.
//!
//! `rdi` is the word, `esi` the value seen, `r8` the limit, `r9` the step's size and `r10` its
//! largest size. A step may use `rax`, `rcx`, `rdx` and `r11`. Registers are fixed so that every
//! compiler emits the same bytes.

/// The loop starts on a cache line and is entered at its check, which is also its only taken branch.
macro_rules! routine {
    (forever, [$($step:expr),* $(,)?]) => {
        routine!(loop forever, $($step),*);
    };
    (counted, [$($step:expr),* $(,)?]) => {
        routine!(loop counted, $($step,)* "dec r8", "jz 9f");
    };
    // A check on each side of the clock read keeps that read out of the time between checks.
    (timed, [$($step:expr),* $(,)?]) => {
        routine!(loop timed, $($step,)* leave_if_changed!(), read_tsc!(), "cmp rax, r8", "jae 9f");
    };
    (once, [$($step:expr),* $(,)?]) => {
        routine!(fn once, $($step),*);
    };
    (unrolled, [$($step:expr),* $(,)?]) => {
        routine!(fn unrolled, ".p2align 6", "2:", ".rept 64", $($step,)* ".endr", "dec r8", "jnz 2b");
    };
    (loop $name:ident, $($line:expr),*) => {
        routine!(fn $name, "jmp 3f", ".p2align 6", "2:", $($line,)* "3:", "cmp dword ptr [rdi], esi", "je 2b");
    };
    (fn $name:ident, $($line:expr),*) => {
        #[inline(never)]
        pub(crate) unsafe fn $name(word: &std::sync::atomic::AtomicU32, seen: u32, mut limit: u64, mut size: u64, max_size: u64) -> (u64, u64) {
            // SAFETY: the caller has checked that the CPU has the instruction. The only memory access
            // is an aligned, so atomic, load of `word`, and every register written is declared.
            unsafe {
                std::arch::asm!(
                    $($line,)* "9:",
                    in("rdi") word.as_ptr(), in("esi") seen,
                    inout("r8") limit, inout("r9") size, in("r10") max_size,
                    out("rax") _, out("rcx") _, out("rdx") _, out("r11") _,
                    options(nostack),
                );
            }
            (limit, size)
        }
    };
}

macro_rules! leave_if_changed {
    () => {
        "cmp dword ptr [rdi], esi; jne 9f"
    };
}

/// Leaves the whole counter in `rax`.
macro_rules! read_tsc {
    () => {
        "rdtsc; shl rdx, 32; or rax, rdx"
    };
}
