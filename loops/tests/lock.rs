//! Real threads on a lock, with every kind of loop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use spinwatt_loops::{HINT, Loop, Spec, runtimes};

fn loops(texts: &str) -> impl Iterator<Item = Loop> {
    let specs = Spec::expand(&texts.replace("HINT", HINT)).unwrap();
    specs.into_iter().filter_map(|spec| Loop::new(&spec).ok())
}

const EVERY_KIND: &str = "{sched_yield,HINT:100x+sleep=0,crossbeam,futex,HINT:2us+futex,futex:20us+spin:9x,\
     (spin:5x+futex:1us):3x+futex,std-condvar,pthread-cond,parking_lot}";

#[test]
fn no_two_threads_hold_a_lock_at_once() {
    const THREADS: u32 = 4;
    const TURNS: u32 = 2000;
    let policies = runtimes()
        .iter()
        .map(|runtime| format!("like={}", runtime.name));
    let policies = policies.flat_map(|text| Vec::from_iter(loops(&text)));
    for wait in loops(EVERY_KIND).chain(policies) {
        let total = wait.oversubscribed().lock(0).unwrap();
        let add_one = |total: &mut u32| {
            let before = std::hint::black_box(*total);
            // Now and then the holder loses its CPU, so that the others reach their last stage.
            if before % 1000 == 500 {
                thread::sleep(std::time::Duration::from_micros(200));
            }
            *total = before + 1;
        };
        thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| (0..TURNS).for_each(|_| total.with(add_one)));
            }
        });
        assert_eq!(total.with(|total| *total), THREADS * TURNS, "{wait:?}");
    }
}

#[test]
fn a_panic_releases_the_lock() {
    for wait in loops(EVERY_KIND) {
        let lock = wait.lock(7).unwrap();
        assert!(catch_unwind(AssertUnwindSafe(|| lock.with(|_| panic!()))).is_err());
        assert_eq!(lock.with(|value| *value), 7);
    }
}

#[test]
fn a_loop_that_makes_no_lock_says_why() {
    for (text, reason) in [
        ("std-park", "one named thread"),
        ("spin:2us+pthread-cond", "no stage can go before it"),
    ] {
        let refusal = loops(text).next().unwrap().lock(()).err().unwrap();
        assert!(refusal.contains(reason), "{refusal}");
    }
}
