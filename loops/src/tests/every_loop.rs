//! Every loop that this CPU can run plays the strict ping-pong.

use std::os::unix::thread::JoinHandleExt;
use std::thread;
use std::time::Duration;

use super::ping_pong::{self, wait_loop};
use crate::{HINT, Loop, Spec, catalog};

const SHORT_GAME: Option<Duration> = Some(Duration::from_millis(400));

#[test]
fn the_basic_loops_lose_none_of_a_million_signals() {
    // QEMU shows the logic but not the hardware's races, and is ten times slower.
    let is_emulated = std::env::var_os("SPINWATT_TEST_RUNNER").is_some();
    let signals = if is_emulated { 100_000 } else { 1_000_000 };
    for text in ["spin", HINT, "futex", &format!("{HINT}:2us+futex")] {
        ping_pong::play(&wait_loop(text), signals, None);
    }
}

#[test]
fn sched_yield_loses_no_signal() {
    ping_pong::play(
        &wait_loop("sched_yield"),
        1_000_000,
        Some(Duration::from_secs(5)),
    );
}

/// All but the instructions that a CPU may lack, and the libraries that a build may leave out.
fn must_run(name: &str) -> bool {
    match name {
        "pause" | "mfence" => cfg!(target_arch = "x86_64"),
        "arm_yield" | "isb" | "wfe" => cfg!(target_arch = "aarch64"),
        "crossbeam" | "parking_lot" => cfg!(feature = "libraries"),
        "tpause.c01" | "tpause.c02" | "umwait.c01" | "umwait.c02" | "mwaitx" => false,
        "sb" | "wfet" => false,
        _ => true,
    }
}

#[test]
fn no_listed_loop_loses_a_signal_under_any_kind_of_budget() {
    for entry in catalog() {
        let example = entry.example;
        let texts = match entry.name() {
            "plugin" => continue,
            "futex" => "futex{:1us,:50us+spin}".to_owned(),
            _ if entry.is_final() => format!("{{,spin:20x+}}{example}"),
            _ => format!("{example}{{,:3x+futex,:2us+futex}}"),
        };
        for spec in Spec::expand(&texts).unwrap() {
            match Loop::new(&spec) {
                Ok(offered) => ping_pong::play(&offered, 20_000, SHORT_GAME),
                Err(reason) => {
                    assert!(!must_run(entry.name()), "{spec}: {reason}");
                    println!("{spec}: not run, because {reason}");
                }
            }
        }
    }
}

#[test]
fn groups_and_doubling_sleeps_lose_no_signal() {
    let texts =
        "{(spin:5x+sched_yield:1x):2us+futex,((spin:3x):2x+futex:5us):20us,sleep=1us..50us}";
    for spec in Spec::expand(texts).unwrap() {
        ping_pong::play(&Loop::new(&spec).unwrap(), 20_000, SHORT_GAME);
    }
}

#[test]
fn bursts_and_loops_that_start_over_lose_no_signal() {
    let texts = format!(
        "{{{HINT}=8,{HINT}=1..64,{HINT}=3..100:5x+futex,{HINT}=1..8:1us,sleep=0,{HINT}:10us+sched_yield:1x}}"
    );
    for spec in Spec::expand(&texts).unwrap() {
        ping_pong::play(&Loop::new(&spec).unwrap(), 20_000, SHORT_GAME);
    }
}

#[test]
fn a_waiter_may_move_between_threads() {
    let (notifier, mut waiter) = wait_loop("std-park").channel();
    let on_a_new_thread =
        move || thread::scope(|scope| scope.spawn(|| waiter.wait()).join().unwrap());
    ping_pong::play_from(0, notifier, on_a_new_thread, 2_000, SHORT_GAME);
}

#[test]
fn an_interrupted_system_call_does_not_end_a_wait() {
    extern "C" fn ignore(_: libc::c_int) {}
    // SAFETY: all zeros is a valid action, with no SA_RESTART, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = ignore as *const () as usize;
        libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
    }
    for text in [
        "futex",
        "futex:10s+spin",
        "sleep=50ms",
        "sleep.tick=50ms",
        "select0",
        "pthread-cond",
        "std-park",
    ] {
        let (mut notifier, mut waiter) = wait_loop(text).channel();
        let thread = thread::spawn(move || waiter.wait());
        for _ in 0..10 {
            thread::sleep(Duration::from_millis(1));
            // SAFETY: the thread has not been joined, so its id is valid.
            unsafe { libc::pthread_kill(thread.as_pthread_t() as _, libc::SIGUSR1) };
        }
        assert!(!thread.is_finished(), "{text}");
        notifier.notify();
        assert_eq!(thread.join().unwrap(), 1, "{text}");
    }
}
