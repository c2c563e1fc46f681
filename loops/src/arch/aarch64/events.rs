//! `wfe` and `wfet`, armed as Linux arms them in `arch/arm64/include/asm/cmpxchg.h`.

/// `sevl; wfe` uses up any stale event. The exclusive load then makes a store to the word an event.
macro_rules! arm_monitor {
    () => {
        concat!("sevl; wfe;", leave_if_changed!("ldxr"))
    };
}

/// `wfet x6`, whose operand is an absolute `cntvct_el0` deadline. Any assembler knows this spelling.
macro_rules! wait_until_x6 {
    () => {
        "msr s0_3_c1_c0_0, x6"
    };
}

// `wfe` takes no deadline: a time budget runs out at the next event.
instruction!(wfe, step: [arm_monitor!(), "wfe"], until: [arm_monitor!(), "wfe"]);

instruction!(
    wfet,
    step: ["mrs x6, cntvct_el0", "add x6, x6, x3", arm_monitor!(), wait_until_x6!()],
    until: [
        "mrs x6, cntvct_el0",
        "add x6, x6, x3",
        "cmp x6, x2",
        "csel x6, x2, x6, hi",
        arm_monitor!(),
        wait_until_x6!(),
    ]
);
