//! The word that a notifier and a waiter share: `sequence << 1 | sleeping`.
//!
//! Only the notifier changes the sequence, and only the waiter sets the sleeping bit. Both do it with
//! a read-modify-write of the one word, so one of them always sees the other.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::posix_time;

pub(crate) const SLEEPING: u32 = 1;

/// A word with nothing beside it. x86-64 prefetches lines in pairs, and some Arm64 lines are 128 bytes.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Line(pub AtomicU32);

/// An atomic word that a thread can sleep on. The model checker supplies one of its own.
pub(crate) trait Futex {
    fn load(&self, order: Ordering) -> u32;
    fn swap(&self, value: u32, order: Ordering) -> u32;
    /// Relaxed. Returns whether the word held `current`.
    fn replace(&self, current: u32, new: u32) -> bool;
    /// Sleeps if the word holds `expected`. It may return for no reason.
    fn sleep(&self, expected: u32, timeout: Option<Duration>);
    fn wake(&self);
}

/// Publishes a value to a waiter that may be asleep.
#[inline]
pub(crate) fn publish_and_wake(word: &impl Futex, value: u32) {
    if word.swap(value, Ordering::Release) & SLEEPING != 0 {
        word.wake();
    }
}

/// The new value, if there is one. It makes visible what the notifier wrote before publishing it.
#[inline]
pub(crate) fn changed(word: &impl Futex, seen: u32) -> Option<u32> {
    Some(word.load(Ordering::Acquire) & !SLEEPING).filter(|&value| value != seen)
}

/// Sleeps until the word changes, or until `time_left` gives zero. The sleeping bit is clear afterwards.
pub(crate) fn sleep(word: &impl Futex, seen: u32, mut time_left: impl FnMut() -> Option<Duration>) {
    let asleep = seen | SLEEPING;
    if !word.replace(seen, asleep) {
        return;
    }
    while word.load(Ordering::Relaxed) == asleep {
        match time_left() {
            Some(Duration::ZERO) => return clear_sleeping(word, seen),
            timeout => word.sleep(asleep, timeout),
        }
    }
}

/// Takes back the sleeping bit, unless a new value has already replaced it.
pub(crate) fn clear_sleeping(word: &impl Futex, seen: u32) {
    word.replace(seen | SLEEPING, seen);
}

impl Futex for AtomicU32 {
    #[inline]
    fn load(&self, order: Ordering) -> u32 {
        AtomicU32::load(self, order)
    }

    #[inline]
    fn swap(&self, value: u32, order: Ordering) -> u32 {
        AtomicU32::swap(self, value, order)
    }

    #[inline]
    fn replace(&self, current: u32, new: u32) -> bool {
        self.compare_exchange(current, new, Ordering::Relaxed, Ordering::Relaxed)
            .is_ok()
    }

    // EAGAIN, EINTR and ETIMEDOUT all mean "look at the word again", which the caller does.
    fn sleep(&self, expected: u32, timeout: Option<Duration>) {
        futex(
            self,
            libc::FUTEX_WAIT,
            expected,
            timeout.map(posix_time::timespec).as_ref(),
        );
    }

    fn wake(&self) {
        futex(self, libc::FUTEX_WAKE, 1, None);
    }
}

fn futex(word: &AtomicU32, operation: i32, value: u32, timeout: Option<&libc::timespec>) {
    let timeout = timeout.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the word and the timeout outlive the call, and these operations write to neither.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            word.as_ptr(),
            operation | libc::FUTEX_PRIVATE_FLAG,
            value,
            timeout,
        )
    };
}
