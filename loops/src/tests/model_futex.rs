//! The kernel's futex, modelled for loom. A lost wakeup shows as a deadlock.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use loom::sync::Condvar;
use loom::sync::Mutex;
use loom::sync::atomic::{AtomicU32, fence};

use crate::futex::{Futex, Wake};

#[derive(Default)]
pub struct ModelFutex {
    word: AtomicU32,
    /// The threads asleep, behind the kernel's lock.
    queue: Mutex<i32>,
    woken: Condvar,
    /// Sleeps still to end at once, as after EINTR. This and `wake_calls` are hidden from loom.
    interruptions: AtomicI32,
    wake_calls: AtomicI32,
}

impl ModelFutex {
    pub fn interrupted(times: i32) -> ModelFutex {
        ModelFutex {
            interruptions: times.into(),
            ..Default::default()
        }
    }

    pub fn wake_calls(&self) -> i32 {
        self.wake_calls.load(Ordering::Relaxed)
    }
}

impl Futex for ModelFutex {
    fn load(&self, order: Ordering) -> u32 {
        self.word.load(order)
    }

    fn swap(&self, value: u32, order: Ordering) -> u32 {
        self.word.swap(value, order)
    }

    fn add(&self, amount: i32, order: Ordering) {
        self.word.fetch_add(amount as u32, order);
    }

    fn replace(&self, current: u32, new: u32, order: Ordering) -> bool {
        self.word
            .compare_exchange(current, new, order, Ordering::Relaxed)
            .is_ok()
    }

    fn fence() {
        fence(Ordering::SeqCst);
    }

    /// A sleep with a timeout times out at once.
    fn sleep(&self, expected: u32, timeout: Option<Duration>) -> bool {
        let returns_at_once =
            timeout.is_some() || self.interruptions.fetch_sub(1, Ordering::Relaxed) > 0;
        let mut asleep = self.queue.lock().unwrap();
        let sleeps = !returns_at_once && self.word.load(Ordering::Relaxed) == expected;
        if sleeps {
            *asleep += 1;
            drop(self.woken.wait(asleep));
        }
        sleeps
    }

    fn wake(&self, whom: Wake) -> i32 {
        self.wake_calls.fetch_add(1, Ordering::Relaxed);
        let mut asleep = self.queue.lock().unwrap();
        let woken = match whom {
            Wake::One => (*asleep).min(1),
            Wake::All => *asleep,
        };
        *asleep -= woken;
        (0..woken).for_each(|_| self.woken.notify_one());
        woken
    }
}
