//! One stage of a loop: a way of waiting, and how long to keep to it.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::instruction::Instruction;
use crate::kernel::Call;
use crate::limit::Limit;
use crate::{clock, signal};

#[derive(Clone, Copy)]
pub(crate) struct Stage {
    pub action: Action,
    pub limit: Limit,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Instruction(Instruction),
    Call(Call),
    Futex,
}

impl Stage {
    /// Returns once the word differs from `seen` or the budget is spent.
    #[inline]
    pub fn run(&self, word: &AtomicU32, seen: u32) {
        match &self.action {
            Action::Instruction(instruction) => instruction.run(word, seen, self.limit),
            Action::Call(call) => poll(*call, word, seen, self.limit),
            Action::Futex => {
                let deadline_ticks = self.limit.deadline_ticks();
                signal::sleep(word, seen, || deadline_ticks.map(clock::time_until));
            }
        }
    }
}

fn poll(call: Call, word: &AtomicU32, seen: u32, limit: Limit) {
    let deadline_ticks = limit.deadline_ticks();
    let mut steps = 0;
    while word.load(Ordering::Relaxed) == seen {
        call.make(deadline_ticks);
        steps += 1;
        if limit.is_spent(steps, deadline_ticks) {
            return;
        }
    }
}
