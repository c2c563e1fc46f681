//! One stage of a loop: a way of waiting, and how long to keep to it.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::instruction::Instruction;
use crate::kernel::Call;
use crate::{arch, clock, signal};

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

/// A budget in the units that the loops count. A number of checks is never zero.
#[derive(Clone, Copy)]
pub(crate) enum Limit {
    None,
    Checks(u64),
    Ticks(u64),
}

impl Limit {
    /// When a stage that starts now must end. Only a time budget reads the clock.
    #[inline]
    pub fn deadline_ticks(self) -> Option<u64> {
        match self {
            Limit::Ticks(ticks) => Some(arch::ticks() + ticks),
            Limit::None | Limit::Checks(_) => None,
        }
    }

    #[inline]
    pub fn is_spent(self, steps: u64, deadline_ticks: Option<u64>) -> bool {
        match self {
            Limit::Checks(checks) => steps >= checks,
            Limit::None | Limit::Ticks(_) => {
                deadline_ticks.is_some_and(|deadline| arch::ticks() >= deadline)
            }
        }
    }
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
