//! A loop taken a piece at a time, on a word that belongs to the caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::limit::Limit;
use crate::program::{Ending, Program};
use crate::stage::{Action, Stage};
use crate::{arch, clock};

/// The bound on a snooze that would otherwise last until a store, or to the end of a long budget.
const SLICE: Duration = Duration::from_micros(100);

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
    /// `None` until the current stage has begun.
    progress: Option<Progress>,
    slice_ticks: u64,
    #[cfg(feature = "libraries")]
    crossbeam: crate::libraries::crossbeam::Snoozer,
}

struct Progress {
    /// A copy, whose burst grows as it doubles.
    stage: Stage,
    checks: u64,
    deadline_ticks: Option<u64>,
}

impl Backoff {
    pub(crate) fn new(program: &Arc<Program>) -> Option<Backoff> {
        let needs_notify = program.sleeps_on_word() || matches!(program.ending, Ending::Block(_));
        (!needs_notify).then(|| Backoff {
            program: Arc::clone(program),
            index: 0,
            progress: None,
            slice_ticks: clock::to_ticks(SLICE),
            #[cfg(feature = "libraries")]
            crossbeam: Default::default(),
        })
    }

    /// Waits for a bounded time while `word` holds `seen`, and moves to the next stage once this one's
    /// budget is spent. Returns whether it made a system call.
    ///
    /// A stage of hints such as `pause` runs in its assembly loop until the word changes or the budget
    /// ends, for at most 100 us or about 4096 hints. Any other stage takes one step; `umwait` and
    /// `mwaitx` end theirs after 100 us.
    #[inline]
    pub fn snooze(&mut self, word: &AtomicU32, seen: u32) -> bool {
        if word.load(Ordering::Relaxed) != seen {
            return false;
        }
        #[cfg(feature = "libraries")]
        if self.index == self.program.stages.len() {
            return self.crossbeam.snooze();
        }
        let progress = self
            .progress
            .get_or_insert_with(|| Progress::begin(self.program.stages[self.index]));
        progress.advance(word, seen, self.slice_ticks);
        let made_system_call = matches!(progress.stage.action, Action::Call(_));
        if progress
            .stage
            .limit
            .is_spent(progress.checks, progress.deadline_ticks)
        {
            self.progress = None;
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
        self.progress = None;
        #[cfg(feature = "libraries")]
        self.crossbeam.reset();
    }
}

impl Progress {
    #[inline]
    fn begin(stage: Stage) -> Progress {
        Progress {
            stage,
            checks: 0,
            deadline_ticks: stage.limit.deadline_ticks(),
        }
    }

    #[inline]
    fn advance(&mut self, word: &AtomicU32, seen: u32, slice_ticks: u64) {
        let deadline_ticks = self.deadline_ticks.unwrap_or(u64::MAX);
        let slice_end = || deadline_ticks.min(arch::ticks() + slice_ticks);
        match &mut self.stage.action {
            Action::Instruction(hint) if hint.is_hint() => {
                match self.stage.limit {
                    Limit::None => _ = hint.resume_for(word, seen, u64::MAX),
                    Limit::Checks(budget) => {
                        self.checks += hint.resume_for(word, seen, budget - self.checks)
                    }
                    Limit::Ticks(_) => hint.resume_until(word, seen, slice_end()),
                }
                return;
            }
            Action::Instruction(monitor) if monitor.is_open_ended() => {
                monitor.once(word, seen, slice_end())
            }
            Action::Instruction(timed) => timed.once(word, seen, deadline_ticks),
            Action::Call(call) => call.make(self.deadline_ticks),
            Action::Futex => unreachable!("a loop with a futex stage has no backoff"),
        }
        self.checks += 1;
    }
}
