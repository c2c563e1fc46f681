//! One stage of a loop: a way of waiting, and how long to keep to it.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::instruction::Instruction;
use crate::kernel::Call;
use crate::limit::Limit;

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
    /// Repeats that many of the stages that follow it, and its limit counts passes through them.
    Group(usize),
}

impl Stage {
    /// Returns once the word differs from `seen` or the budget is spent. A `futex` stage calls `park`
    /// with its deadline in ticks, because how to sleep depends on who shares the word.
    #[inline]
    pub fn run(&self, word: &AtomicU32, seen: u32, park: &impl Fn(Option<u64>)) {
        match &self.action {
            Action::Instruction(instruction) => instruction.run(word, seen, self.limit),
            Action::Call(call) => poll(*call, word, seen, self.limit),
            Action::Futex => park(self.limit.deadline_ticks()),
            Action::Group(_) => unreachable!("a cursor runs a group"),
        }
    }
}

fn poll(mut call: Call, word: &AtomicU32, seen: u32, limit: Limit) {
    let deadline_ticks = limit.deadline_ticks();
    let mut steps = 0;
    while word.load(Ordering::Relaxed) == seen {
        call.make(deadline_ticks);
        call = call.next();
        steps += 1;
        if limit.is_spent(steps, deadline_ticks) {
            return;
        }
    }
}
