//! loom runs the protocol of a word with many sleepers, and shows that it notices a broken one.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use loom::thread;

use super::model_futex::ModelFutex;
use crate::futex::{Futex, Wake};
use crate::sleepers::Sleepers;

/// With three threads, every interleaving is too many. Faults of this kind need one or two.
const PREEMPTIONS: usize = 2;

#[derive(Default)]
struct Shared {
    word: ModelFutex,
    sleepers: Sleepers<ModelFutex>,
    taken: ModelFutex,
}

type Waker = fn(&Shared, Wake);

fn wake(shared: &Shared, whom: Wake) {
    shared.word.add(1, Release);
    shared.sleepers.wake(&shared.word, whom);
}

/// Runs `waiter` on that many threads beside `waker`. Afterwards nobody may count as asleep.
fn check(
    waiters: usize,
    interruptions: i32,
    waiter: fn(&Shared),
    waker: impl Fn(&Shared) + Send + Sync + 'static,
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = (waiters > 1).then_some(PREEMPTIONS);
    model.check(move || {
        // Not loom's `Arc`, whose counting would add interleavings that say nothing.
        let shared = std::sync::Arc::new(Shared {
            word: ModelFutex::interrupted(interruptions),
            ..Default::default()
        });
        let threads = Vec::from_iter((0..waiters).map(|_| {
            let shared = shared.clone();
            thread::spawn(move || waiter(&shared))
        }));
        waker(&shared);
        threads.into_iter().for_each(|one| one.join().unwrap());
        assert_eq!(shared.sleepers.0.load(Relaxed), 0);
    });
}

fn wait_for_the_first_wake(shared: &Shared) {
    shared.sleepers.sleep(&shared.word, 0, || None);
    assert_ne!(shared.word.load(Acquire), 0);
}

/// A worker of a queue in which each wake is a task.
fn take_one_task(shared: &Shared) {
    loop {
        let (seen, taken) = (shared.word.load(Acquire), shared.taken.load(Relaxed));
        if taken >= seen {
            shared.sleepers.sleep(&shared.word, seen, || None);
        } else if shared.taken.replace(taken, taken + 1, Relaxed) {
            return;
        }
    }
}

fn release_a_barrier(waiters: usize, wake: Waker) {
    check(waiters, 0, wait_for_the_first_wake, move |shared| {
        wake(shared, Wake::All)
    });
}

#[test]
fn wake_all_leaves_no_thread_asleep() {
    release_a_barrier(1, wake);
    release_a_barrier(2, wake);
}

#[test]
fn wake_one_finds_a_worker_for_every_task() {
    check(2, 0, take_one_task, |shared| {
        wake(shared, Wake::One);
        wake(shared, Wake::One);
    });
}

#[test]
fn a_sleep_that_is_interrupted_or_times_out_loses_no_wakeup() {
    let time_out_first = |shared: &Shared| {
        let mut time_left = [Duration::from_micros(1), Duration::ZERO].into_iter();
        shared.sleepers.sleep(&shared.word, 0, || time_left.next());
        wait_for_the_first_wake(shared);
    };
    check(1, 1, time_out_first, |shared| wake(shared, Wake::One));
}

#[test]
fn with_nobody_asleep_a_wake_makes_no_system_call() {
    loom::model(|| {
        let shared = Shared::default();
        wake(&shared, Wake::All);
        let mut time_left = [Duration::from_micros(1), Duration::ZERO].into_iter();
        shared.sleepers.sleep(&shared.word, 1, || time_left.next());
        wake(&shared, Wake::One);
        assert_eq!(shared.word.wake_calls(), 0);
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn the_model_catches_a_waker_without_its_fence() {
    release_a_barrier(1, |shared, whom| {
        shared.word.add(1, Release);
        if shared.sleepers.0.load(Relaxed) != 0 {
            shared.sleepers.0.add(-shared.word.wake(whom), Relaxed);
        }
    });
}

#[test]
#[should_panic(expected = "deadlock")]
fn the_model_catches_a_barrier_that_wakes_only_one() {
    release_a_barrier(2, |shared, _| wake(shared, Wake::One));
}
