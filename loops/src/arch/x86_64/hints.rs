//! Instructions that every x86-64 CPU has, and that keep the core awake.

instruction!(spin, hint: [], unrolled: [leave_if_changed!()]);
instruction!(pause, hint: ["pause"], unrolled: ["pause"]);
instruction!(mfence, hint: ["mfence"], unrolled: ["mfence"]);

instruction!(
    pause_burst,
    hint: [
        "mov rcx, r9",
        "4: pause",
        "dec rcx",
        "jnz 4b",
        // The next burst is twice as long, up to the largest size.
        "add r9, r9",
        "cmp r9, r10",
        "cmova r9, r10",
    ],
    unrolled: ["pause"]
);

pub(crate) mod empty {
    routine!(unrolled, []);
}
