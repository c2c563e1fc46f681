//! `tpause` and `umwait` (Intel SDM volume 2, TPAUSE, UMONITOR and UMWAIT).
//!
//! Both take an absolute TSC deadline in EDX:EAX, and a register that holds 1 for C0.1 or 0 for C0.2.

macro_rules! tpause {
    ($name:ident, $set_state:literal) => {
        instruction!(
            $name,
            step: [read_tsc!(), "add rax, r9", $set_state, pause_until_rax!()],
            until: [read_tsc!(), "add rax, r9", "cmp rax, r8", "cmova rax, r8", $set_state, pause_until_rax!()]
        );
    };
}

/// The carry flag means that the kernel's `max_time` cut the pause short, so it is taken up again.
macro_rules! pause_until_rax {
    () => {
        "mov rdx, rax; shr rdx, 32; 4: tpause ecx; jc 4b"
    };
}

/// A store before `umonitor` wakes nobody, so the word is checked again after it.
macro_rules! umwait {
    ($name:ident, $set_state:literal) => {
        instruction!(
            $name,
            step: ["umonitor rdi", leave_if_changed!(), "mov eax, -1", "mov edx, -1", $set_state, "umwait ecx"],
            until: ["umonitor rdi", leave_if_changed!(), "mov rax, r8", "mov rdx, r8", "shr rdx, 32", $set_state, "umwait ecx"]
        );
    };
}

tpause!(tpause_c01, "mov ecx, 1");
tpause!(tpause_c02, "mov ecx, 0");
umwait!(umwait_c01, "mov ecx, 1");
umwait!(umwait_c02, "mov ecx, 0");
