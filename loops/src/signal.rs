//! The word that a notifier and a waiter share: `sequence << 1 | sleeping`.
//!
//! Only the notifier changes the sequence, and only the waiter sets the sleeping bit. Both do it with
//! a read-modify-write of the one word, so one of them always sees the other.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use crate::futex::{Futex, Wake};

pub(crate) const SLEEPING: u32 = 1;

/// A word with nothing beside it. x86-64 prefetches lines in pairs, and some Arm64 lines are 128 bytes.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Line(pub AtomicU32);

/// Publishes a value to a waiter that may be asleep.
#[inline]
pub(crate) fn publish_and_wake(word: &impl Futex, value: u32) {
    if word.swap(value, Ordering::Release) & SLEEPING != 0 {
        word.wake(Wake::One);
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
    if !word.replace(seen, asleep, Ordering::Relaxed) {
        return;
    }
    while word.load(Ordering::Relaxed) == asleep {
        match time_left() {
            Some(Duration::ZERO) => return clear_sleeping(word, seen),
            timeout => _ = word.sleep(asleep, timeout),
        }
    }
}

/// Takes back the sleeping bit, unless a new value has already replaced it.
pub(crate) fn clear_sleeping(word: &impl Futex, seen: u32) {
    word.replace(seen | SLEEPING, seen, Ordering::Relaxed);
}
