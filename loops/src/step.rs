//! A loop's step on its own, to measure what one costs.

use std::time::Duration;

use crate::instruction::Instruction;
use crate::kernel::Call;
use crate::stage::Action;

/// What a one-stage loop does between two checks. For `spin`, that is the check itself.
#[derive(Clone, Copy)]
pub struct Step(Repeatable);

#[derive(Clone, Copy)]
enum Repeatable {
    Instruction(Instruction),
    Call(Call),
}

impl Step {
    pub(crate) fn new(action: Action) -> Option<Step> {
        match action {
            Action::Instruction(instruction) if instruction.has_fixed_step() => {
                Some(Step(Repeatable::Instruction(instruction)))
            }
            Action::Call(Call::DoublingSleep(..)) => None,
            Action::Call(call) => Some(Step(Repeatable::Call(call))),
            Action::Instruction(_) | Action::Futex | Action::Group(_) => None,
        }
    }

    /// Runs steps back to back and returns how many. A round is 64 steps of a hint such as `pause`,
    /// and one step of a timed instruction or a system call.
    pub fn repeat(&self, rounds: u64) -> u64 {
        match self.0 {
            Repeatable::Instruction(instruction) => instruction.repeat(rounds),
            Repeatable::Call(call) => {
                (0..rounds).for_each(|_| call.make(None));
                rounds
            }
        }
    }

    /// The loop of [`repeat`](Self::repeat) without the steps: its overhead.
    pub fn repeat_empty(&self, rounds: u64) {
        match self.0 {
            Repeatable::Instruction(instruction) => instruction.repeat_empty(rounds),
            Repeatable::Call(_) => (0..rounds).for_each(|round| _ = std::hint::black_box(round)),
        }
    }

    /// The time that a timed step asks for.
    pub fn requested(&self) -> Option<Duration> {
        match self.0 {
            Repeatable::Instruction(instruction) => instruction.requested,
            Repeatable::Call(call) => call.requested(),
        }
    }
}
