//! The two ends of a signal.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::clock;
use crate::libraries::{Sleeper, Waker};
use crate::program::{Ending, Program};
use crate::signal::{self, Line};

/// The end of a [channel](crate::Loop::channel) that signals.
pub struct Notifier {
    line: Arc<Line>,
    /// The value last published: the sequence, shifted past the sleeping bit.
    published: u32,
    sleeps_on_word: bool,
    library: Option<Box<dyn Waker>>,
}

/// The end of a [channel](crate::Loop::channel) that waits.
pub struct Waiter {
    line: Arc<Line>,
    /// The sequence last returned. The word holds its low 31 bits.
    sequence: u32,
    program: Arc<Program>,
    library: Option<Box<dyn Sleeper>>,
}

pub(crate) fn open(program: &Arc<Program>) -> (Notifier, Waiter) {
    let line = Arc::<Line>::default();
    let (waker, sleeper) = match program.ending {
        Ending::Block(library) => Some(library.open()),
        _ => None,
    }
    .unzip();
    let notifier = Notifier {
        line: Arc::clone(&line),
        published: 0,
        sleeps_on_word: program.sleeps_on_word(),
        library: waker,
    };
    let waiter = Waiter {
        line,
        sequence: 0,
        program: Arc::clone(program),
        library: sleeper,
    };
    (notifier, waiter)
}

impl Notifier {
    /// Publishes the next sequence number, counting from 1, and everything this thread wrote before.
    ///
    /// For a loop that never sleeps on the futex this is a plain store. Otherwise it is an atomic swap,
    /// and a system call only if the waiter is asleep. A library loop calls that library's own notify.
    #[inline]
    pub fn notify(&mut self) {
        self.notify_after(|| ());
    }

    /// Like [`notify`](Self::notify), but calls `stamp` at the last moment before the signal, and returns
    /// its result. A clock that is read there leaves this end's bookkeeping out of the latency.
    #[inline(always)]
    pub fn notify_after<T>(&mut self, stamp: impl FnOnce() -> T) -> T {
        self.published = self.published.wrapping_add(1 << 1);
        let (word, value, sleeps_on_word) = (&self.line.0, self.published, self.sleeps_on_word);
        let stamped;
        match &mut self.library {
            None if sleeps_on_word => {
                stamped = stamp();
                publish(word, value, true);
            }
            None => {
                stamped = stamp();
                publish(word, value, false);
            }
            Some(library) => {
                stamped = stamp();
                library.notify(&move || publish(word, value, sleeps_on_word));
            }
        }
        stamped
    }
}

#[inline]
fn publish(word: &AtomicU32, value: u32, sleeps_on_word: bool) {
    match sleeps_on_word {
        true => signal::publish_and_wake(word, value),
        false => word.store(value, Ordering::Release),
    }
}

impl Waiter {
    /// Waits for a sequence number other than the one last returned (0 at first), and returns the
    /// newest. Signals that came in between are merged into it.
    ///
    /// The number wraps from `u32::MAX` to 0. A waiter must not fall 2^31 signals behind. Dropping the
    /// [`Notifier`] does not end a wait: to stop a waiter, set a flag of your own and notify.
    #[inline(always)]
    pub fn wait(&mut self) -> u32 {
        self.wait_then(|| ()).0
    }

    /// Like [`wait`](Self::wait), but calls `stamp` as soon as the signal is seen, and returns its result too.
    #[inline(always)]
    pub fn wait_then<T>(&mut self, stamp: impl FnOnce() -> T) -> (u32, T) {
        let (word, sequence) = (&self.line.0, self.sequence);
        let seen = sequence << 1;
        let stages_run = self.program.run_first_instructions(word, seen);
        let value =
            signal::changed(word, seen).unwrap_or_else(|| self.next_value(seen, stages_run));
        let stamped = stamp();
        self.sequence = sequence.wrapping_add(value.wrapping_sub(seen) >> 1);
        (self.sequence, stamped)
    }

    #[cold]
    fn next_value(&mut self, seen: u32, stages_run: usize) -> u32 {
        let word = &self.line.0;
        let park = |deadline_ticks: Option<u64>| {
            signal::sleep(word, seen, || deadline_ticks.map(clock::time_until));
        };
        let block = || {
            let library = self.library.as_mut();
            library.expect("the library was opened").wait(word, seen);
        };
        let changed = || signal::changed(word, seen);
        self.program
            .run_from(stages_run, word, seen, park, block, changed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::{ping_pong, wait_loop};

    #[test]
    fn the_sequence_wraps_in_the_word_and_in_the_result() {
        for text in ["spin", "futex", "std-condvar"] {
            for start in [(1 << 31) - 50, u32::MAX - 50] {
                let (mut notifier, mut waiter) = wait_loop(text).channel();
                notifier.published = start << 1;
                notifier.line.0.store(start << 1, Ordering::Relaxed);
                waiter.sequence = start;
                ping_pong::play_from(start, notifier, move || waiter.wait(), 100, None);
            }
        }
    }

    #[test]
    fn signals_that_pile_up_are_merged() {
        let (mut notifier, mut waiter) = wait_loop("futex").channel();
        (0..5).for_each(|_| notifier.notify());
        assert_eq!(waiter.wait(), 5);
    }

    #[test]
    fn a_stamp_comes_before_its_signal_and_after_its_wakeup() {
        for text in ["spin", "futex", "std-condvar"] {
            let (mut notifier, mut waiter) = wait_loop(text).channel();
            let line = Arc::clone(&notifier.line);
            let word = || line.0.load(Ordering::Relaxed);
            assert_eq!(notifier.notify_after(word), 0);
            assert_eq!(waiter.wait_then(word), (1, 2));
        }
    }

    #[test]
    fn the_word_has_a_line_to_itself() {
        let (notifier, _) = wait_loop("spin").channel();
        assert_eq!(notifier.line.0.as_ptr().addr() % 128, 0);
        assert_eq!(size_of::<Line>(), 128);
    }

    #[test]
    fn only_a_loop_that_can_sleep_on_the_word_pays_for_a_swap() {
        let swaps = |text| wait_loop(text).channel().0.sleeps_on_word;
        assert!(!swaps("spin") && !swaps("spin:2us+sched_yield") && !swaps("sleep=1ms"));
        assert!(swaps("futex") && swaps("spin:2us+futex") && swaps("futex:1ms+spin"));
    }
}
