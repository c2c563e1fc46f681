//! Acts out `tpause`, `umonitor`, `umwait`, `monitorx` and `mwaitx` in a signal handler, so that the
//! real loops run on any x86-64 CPU and their operands can be read.

use std::arch::asm;
use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicU32, Ordering};

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic, Register};
use libc::{REG_EFL, REG_RAX, REG_RBX, REG_RCX, REG_RDI, REG_RDX, REG_RIP};

use crate::clock;

const CARRY_FLAG: i64 = 1;
const TRAP_FLAG: i64 = 1 << 8;
const LONGEST_INSTRUCTION_BYTES: usize = 15;

/// An instruction with its operands, read as the vendors' manuals define them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Executed {
    Tpause {
        state: u32,
        deadline: u64,
    },
    Umonitor {
        address: usize,
    },
    Umwait {
        state: u32,
        deadline: u64,
    },
    Monitorx {
        address: usize,
        extensions: u32,
        hints: u32,
    },
    Mwaitx {
        hints: u32,
        extensions: u32,
        timeout_ticks: u32,
    },
}

/// How the handler gets control.
#[derive(Clone, Copy, Debug)]
pub enum Trap {
    /// SIGILL, from a CPU that lacks the instruction.
    Fault,
    /// SIGTRAP before every instruction, for a CPU or hypervisor that would run it.
    SingleStep,
}

pub struct Cpu<'a> {
    /// The kernel's `umwait_control/max_time`, if any.
    max_time_ticks: Option<u64>,
    /// Called just before each instruction takes effect. It must not panic.
    observer: &'a mut dyn FnMut(Executed),
    /// The armed word, and what it held then.
    monitor: Option<(*const AtomicU32, u32)>,
}

thread_local! {
    static CPU: Cell<*mut Cpu<'static>> = const { Cell::new(std::ptr::null_mut()) };
}

/// Runs `work` on this thread with the instructions emulated.
pub fn emulate<T>(
    trap: Trap,
    max_time_ticks: Option<u64>,
    observer: &mut dyn FnMut(Executed),
    work: impl FnOnce() -> T,
) -> T {
    static HANDLERS: Once = Once::new();
    HANDLERS.call_once(install_handlers);
    let mut cpu = Cpu {
        max_time_ticks,
        observer,
        monitor: None,
    };
    CPU.set((&raw mut cpu).cast());
    if let Trap::SingleStep = trap {
        // SAFETY: the handler for the traps is installed.
        unsafe { asm!("pushfq", "or qword ptr [rsp], {}", "popfq", const TRAP_FLAG) };
    }
    let result = work();
    // SAFETY: this clears the trap flag and changes nothing else.
    unsafe { asm!("pushfq", "and qword ptr [rsp], {}", "popfq", const !TRAP_FLAG) };
    CPU.set(std::ptr::null_mut());
    result
}

fn install_handlers() {
    // The decoder builds its tables on first use, which a handler must not do.
    let _ = Decoder::new(64, &[0x90], DecoderOptions::NONE).decode();
    for signal in [libc::SIGILL, libc::SIGTRAP] {
        // SAFETY: all zeros is a valid action, and the handler has the type that SA_SIGINFO asks for.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO;
            assert_eq!(libc::sigaction(signal, &action, std::ptr::null_mut()), 0);
        }
    }
}

extern "C" fn handle(signal: libc::c_int, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes this thread's context. `CPU` is null or points into the frame of the
    // `emulate` call that was interrupted, which does not use it meanwhile.
    let (registers, cpu) = unsafe { (&mut (*context).uc_mcontext.gregs, CPU.get().as_mut()) };
    let cpu = cpu.expect("an instruction faulted outside the emulator");
    let start = registers[REG_RIP as usize];
    loop {
        // SAFETY: RIP points at code, and more code follows every function that runs here.
        let code = unsafe {
            std::slice::from_raw_parts(
                registers[REG_RIP as usize] as *const u8,
                LONGEST_INSTRUCTION_BYTES,
            )
        };
        let instruction = Decoder::new(64, code, DecoderOptions::NONE).decode();
        let Some(executed) = operands(&instruction, registers) else {
            break;
        };
        let cut_short = cpu.act_out(executed);
        if let Executed::Tpause { .. } | Executed::Umwait { .. } = executed {
            registers[REG_EFL as usize] =
                registers[REG_EFL as usize] & !CARRY_FLAG | i64::from(cut_short);
        }
        registers[REG_RIP as usize] += instruction.len() as i64;
    }
    assert!(
        signal == libc::SIGTRAP || registers[REG_RIP as usize] != start,
        "an unknown instruction faulted"
    );
}

fn operands(instruction: &Instruction, registers: &[i64]) -> Option<Executed> {
    let [rax, rbx, rcx, rdx, rdi] =
        [REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RDI].map(|index| registers[index as usize] as u64);
    let deadline = rdx << 32 | u64::from(rax as u32);
    Some(match (instruction.mnemonic(), instruction.op0_register()) {
        (Mnemonic::Tpause, Register::ECX) => Executed::Tpause {
            state: rcx as u32,
            deadline,
        },
        (Mnemonic::Umonitor, Register::RDI) => Executed::Umonitor {
            address: rdi as usize,
        },
        (Mnemonic::Umwait, Register::ECX) => Executed::Umwait {
            state: rcx as u32,
            deadline,
        },
        (Mnemonic::Monitorx, _) => Executed::Monitorx {
            address: rax as usize,
            extensions: rcx as u32,
            hints: rdx as u32,
        },
        (Mnemonic::Mwaitx, _) => Executed::Mwaitx {
            hints: rax as u32,
            extensions: rcx as u32,
            timeout_ticks: rbx as u32,
        },
        _ => return None,
    })
}

impl Cpu<'_> {
    /// Returns whether the kernel's limit ended a wait. No interrupt ever does, so a loop that arms its
    /// monitor wrongly hangs.
    fn act_out(&mut self, executed: Executed) -> bool {
        let armed = self.monitor.take();
        (self.observer)(executed);
        let limit = self
            .max_time_ticks
            .map_or(u64::MAX, |ticks| clock::now() + ticks);
        match executed {
            Executed::Umonitor { address } | Executed::Monitorx { address, .. } => {
                let word = address as *const AtomicU32;
                self.monitor = Some((word, read(word)));
                false
            }
            Executed::Tpause { deadline, .. } => {
                while clock::now() < deadline.min(limit) {}
                limit < deadline
            }
            Executed::Umwait { deadline, .. } => {
                !wait_for_store(armed, deadline.min(limit)) && limit < deadline
            }
            Executed::Mwaitx {
                extensions,
                timeout_ticks,
                ..
            } => {
                let has_timer = extensions & 2 != 0 && timeout_ticks != 0;
                wait_for_store(
                    armed,
                    if has_timer {
                        clock::now() + u64::from(timeout_ticks)
                    } else {
                        u64::MAX
                    },
                );
                false
            }
        }
    }
}

/// Returns false at the deadline. With no monitor armed, the hardware does not wait.
fn wait_for_store(armed: Option<(*const AtomicU32, u32)>, deadline: u64) -> bool {
    while armed.is_some_and(|(word, value)| read(word) == value) {
        if clock::now() >= deadline {
            return false;
        }
    }
    true
}

fn read(word: *const AtomicU32) -> u32 {
    // SAFETY: the interrupted loop borrows the word. A wrong address crashes the test, as it should.
    unsafe { &*word }.load(Ordering::Relaxed)
}
