//! The two ends of a channel through a library.

use std::sync::atomic::AtomicU32;

pub(crate) trait Waker: Send {
    /// Calls `publish`, which changes the word, and wakes the sleeper.
    fn notify(&mut self, publish: &dyn Fn());
}

pub(crate) trait Sleeper: Send {
    /// Returns once the word differs from `seen`.
    fn wait(&mut self, word: &AtomicU32, seen: u32);
}

pub(super) type Ends = (Box<dyn Waker>, Box<dyn Sleeper>);
