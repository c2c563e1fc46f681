//! loom runs the real signal protocol through every interleaving, on a model of the kernel's futex.
//! A lost wakeup shows as a deadlock.

use std::sync::atomic::Ordering;
use std::time::Duration;

use loom::cell::Cell;
use loom::sync::Arc;

use super::model_futex::ModelFutex;
use crate::futex::Futex;
use crate::signal;

/// What `futex` does, after an optional stage `futex:T` that times out.
fn wait(word: &ModelFutex, seen: u32, timed_stage_first: bool) -> u32 {
    if timed_stage_first {
        let mut time_left = [Duration::from_micros(1), Duration::ZERO].into_iter();
        signal::sleep(word, seen, || time_left.next());
    }
    loop {
        if let Some(value) = signal::changed(word, seen) {
            return value;
        }
        signal::sleep(word, seen, || None);
        loom::thread::yield_now();
    }
}

/// Sends two signals, without waiting for the first to be seen.
fn check(publish: fn(&ModelFutex, u32), interruptions: i32, timed_stage_first: bool) {
    loom::model(move || {
        let word = Arc::new(ModelFutex::interrupted(interruptions));
        let message = std::rc::Rc::new(Cell::new(false));
        let (sender_word, sender_message) = (Arc::clone(&word), message.clone());
        let sender = loom::thread::spawn(move || {
            sender_message.set(true);
            publish(&sender_word, 2);
            publish(&sender_word, 4);
        });
        let first = wait(&word, 0, timed_stage_first);
        assert!(message.get(), "the signal carries earlier writes with it");
        if first != 4 {
            assert_eq!((first, wait(&word, first, false)), (2, 4));
        }
        sender.join().unwrap();
        assert_eq!(
            word.load(Ordering::Relaxed),
            4,
            "the sleeping bit is left clear"
        );
    });
}

#[test]
fn no_interleaving_loses_a_wakeup() {
    check(signal::publish_and_wake, 0, false);
}

#[test]
fn an_interrupted_sleep_loses_no_wakeup() {
    check(signal::publish_and_wake, 1, false);
}

#[test]
fn a_sleep_that_times_out_loses_no_wakeup() {
    check(signal::publish_and_wake, 0, true);
}

#[test]
fn a_waiter_that_is_awake_costs_no_system_call() {
    loom::model(|| {
        let word = ModelFutex::default();
        signal::publish_and_wake(&word, 2);
        signal::sleep(&word, 2, || Some(Duration::ZERO));
        signal::publish_and_wake(&word, 4);
        assert_eq!(word.wake_calls(), 0);
    });
}
