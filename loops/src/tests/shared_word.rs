//! Real threads on one word, with every kind of loop.

use std::sync::atomic::{AtomicU32, Ordering::*};
use std::sync::{Arc, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use super::ping_pong::{TABLE, wait_loop};
use crate::{HINT, Loop, SharedWord, Spec};

const THREADS: u32 = 3;
const LOST_AFTER: Duration = Duration::from_secs(60);

/// Each gives up its CPU soon, because there may be more threads than CPUs.
fn loops() -> Vec<Loop> {
    let texts = format!(
        "{{futex,{HINT}:2us+futex,futex:20us+sched_yield:2x,sleep=0,\
         std-condvar,spin:20x+pthread-cond,parking_lot}}"
    );
    let specs = Spec::expand(&texts).unwrap();
    Vec::from_iter(specs.iter().filter_map(|spec| Loop::new(spec).ok()))
}

/// Runs `work` on several threads, which are told their number, and fails if one does not finish.
fn together(wait: &Loop, work: impl Fn(&SharedWord, u32) + Send + Sync + 'static) {
    let _turn = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let shared = Arc::new((wait.shared_word().unwrap(), work));
    let (done, finished) = mpsc::channel();
    for index in 0..THREADS {
        let (shared, done) = (shared.clone(), done.clone());
        thread::spawn(move || {
            shared.1(&shared.0, index);
            done.send(())
        });
    }
    drop(done);
    for _ in 0..THREADS {
        assert_eq!(finished.recv_timeout(LOST_AFTER), Ok(()), "{wait:?}");
    }
}

#[test]
fn a_barrier_lets_every_thread_through_every_episode() {
    for wait in loops() {
        let arrived = AtomicU32::new(0);
        together(&wait, move |word, _| {
            for episode in 0..300 {
                if arrived.fetch_add(1, AcqRel) + 1 == (episode + 1) * THREADS {
                    word.wake_all();
                } else {
                    assert_eq!(word.wait(episode), Some(episode + 1));
                }
            }
        });
    }
}

/// No task is sent until the last one is taken, so nothing rescues a lost wakeup.
#[test]
fn each_wake_finds_a_worker() {
    for wait in loops() {
        let (taken, (report, reports)) = (AtomicU32::new(0), mpsc::channel());
        let reports = std::sync::Mutex::new(reports);
        together(&wait, move |word, index| {
            if index == 0 {
                for task in 1..=300 {
                    word.wake_one();
                    assert_eq!(reports.lock().unwrap().recv(), Ok(task));
                }
                return word.close();
            }
            let mut seen = 0;
            while let Some(task) = word.wait(seen) {
                if taken.fetch_max(task, Relaxed) < task {
                    report.send(task).unwrap();
                }
                seen = task;
            }
        });
    }
}

#[test]
fn closing_ends_every_wait_now_and_later() {
    for wait in loops().into_iter().chain([wait_loop(HINT)]) {
        together(&wait, |word, index| {
            if index == 0 {
                thread::sleep(Duration::from_millis(5));
                word.close();
                word.close();
            }
            assert_eq!([word.wait(0), word.wait(0), word.wait(7)], [None; 3]);
            assert_eq!((word.is_closed(), word.count()), (true, 0));
        });
    }
}

#[test]
fn a_loop_for_one_waiter_says_why_it_cannot_serve() {
    let reason = wait_loop("spin:2us+std-park").shared_word().err().unwrap();
    assert!(reason.contains("one named thread"));
}
