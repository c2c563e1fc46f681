//! `monitorx` and `mwaitx`, with the operands that Linux documents in `arch/x86/include/asm/mwait.h`.
//!
//! EAX = 0xF0 keeps the core in C0, as `umwait` does. ECX bit 1 turns on a timeout of EBX ticks.

/// A store before `monitorx` wakes nobody, so the word is checked again after it.
macro_rules! arm_monitor {
    () => {
        concat!(
            "mov rax, rdi; xor ecx, ecx; xor edx, edx; monitorx;",
            leave_if_changed!()
        )
    };
}

instruction!(
    mwaitx,
    step: [arm_monitor!(), "mov eax, 0xF0", "mwaitx"],
    until: [
        // The timeout is relative and has 32 bits, and zero would mean none.
        read_tsc!(),
        "mov r11, r8",
        "sub r11, rax",
        "jbe 9f",
        "mov eax, -1",
        "cmp r11, rax",
        "cmova r11, rax",
        arm_monitor!(),
        "mov eax, 0xF0",
        "mov ecx, 2",
        // The compiler reserves rbx, so it is borrowed and given back.
        "xchg rbx, r11",
        "mwaitx",
        "xchg rbx, r11",
    ]
);
