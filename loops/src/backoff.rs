//! A loop taken one step at a time, by a caller that makes its own checks.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

use crate::program::{Ending, Program};
use crate::stage::Action;
use crate::{arch, clock};

/// The bound on a step that would otherwise last until a store.
const LONGEST_MONITOR_WAIT: Duration = Duration::from_micros(100);

/// A loop's stages and budgets, for waiting on a word of your own.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering};
///
/// let spec = "spin:100x+sched_yield".parse()?;
/// let mut backoff = spinwatt_loops::Loop::new(&spec)?.backoff().expect("it needs no notify");
/// let lock = AtomicU32::new(0);
///
/// while lock.swap(1, Ordering::Acquire) == 1 {
///     while lock.load(Ordering::Relaxed) == 1 {
///         backoff.snooze(&lock, 1);
///     }
/// }
/// backoff.reset();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Backoff {
    program: Arc<Program>,
    /// The current stage. One past the last stands for the program's ending.
    index: usize,
    steps: u64,
    deadline_ticks: Option<u64>,
    monitor_wait_ticks: u64,
    #[cfg(feature = "libraries")]
    crossbeam: crate::libraries::crossbeam::Snoozer,
}

impl Backoff {
    pub(crate) fn new(program: &Arc<Program>) -> Option<Backoff> {
        let needs_notify = program.sleeps_on_word() || matches!(program.ending, Ending::Block(_));
        (!needs_notify).then(|| Backoff {
            program: Arc::clone(program),
            index: 0,
            steps: 0,
            deadline_ticks: None,
            monitor_wait_ticks: clock::to_ticks(LONGEST_MONITOR_WAIT),
            #[cfg(feature = "libraries")]
            crossbeam: Default::default(),
        })
    }

    /// Takes one step of the current stage, and moves to the next once its budget is spent. Returns
    /// whether the step was a system call.
    ///
    /// `umwait`, `mwaitx`, `wfe` and `wfet` watch `word` and end when it no longer holds `seen`; the
    /// first two also end after 100 us, and `wfe` at the next event. Other steps ignore the word.
    #[inline]
    pub fn snooze(&mut self, word: &AtomicU32, seen: u32) -> bool {
        #[cfg(feature = "libraries")]
        if self.index == self.program.stages.len() {
            return self.crossbeam.snooze();
        }
        let stage = &self.program.stages[self.index];
        if self.steps == 0 {
            self.deadline_ticks = stage.limit.deadline_ticks();
        }
        match stage.action {
            Action::Instruction(instruction) => {
                let mut deadline_ticks = self.deadline_ticks.unwrap_or(u64::MAX);
                if instruction.is_open_ended() {
                    deadline_ticks = deadline_ticks.min(arch::ticks() + self.monitor_wait_ticks);
                }
                instruction
                    .after(self.steps)
                    .once(word, seen, deadline_ticks);
            }
            Action::Call(call) => call.make(self.deadline_ticks),
            Action::Futex => unreachable!("a loop with a futex stage has no backoff"),
        }
        let made_system_call = matches!(stage.action, Action::Call(_));
        self.steps += 1;
        if stage.limit.is_spent(self.steps, self.deadline_ticks) {
            self.steps = 0;
            self.index = match self.program.ending {
                Ending::Restart(first) if self.index + 1 == self.program.stages.len() => first,
                _ => self.index + 1,
            };
        }
        made_system_call
    }

    /// Goes back to the start of the first stage.
    #[inline]
    pub fn reset(&mut self) {
        self.index = 0;
        self.steps = 0;
        #[cfg(feature = "libraries")]
        self.crossbeam.reset();
    }
}
