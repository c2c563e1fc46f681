//! A strict ping-pong: no signal is sent until the last one is answered, so nothing rescues a lost wakeup.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Loop, Notifier};

const LOST_AFTER: Duration = Duration::from_secs(30);

/// Two spinning threads need two CPUs, so games take turns.
pub(crate) static TABLE: Mutex<()> = Mutex::new(());

/// Sends that many signals. A loop that gives up its CPU can be very slow on a busy host, so
/// `time_limit` may end the game sooner.
pub(crate) fn play(wait_loop: &Loop, signals: u32, time_limit: Option<Duration>) {
    let (notifier, mut waiter) = wait_loop.channel();
    println!("{}:", wait_loop.spec());
    play_from(0, notifier, move || waiter.wait(), signals, time_limit);
}

pub(crate) fn play_from(
    first_sequence: u32,
    notifier: Notifier,
    wait: impl FnMut() -> u32 + Send + 'static,
    signals: u32,
    time_limit: Option<Duration>,
) {
    let _turn = TABLE.lock().unwrap_or_else(PoisonError::into_inner);
    let cpus = allowed_cpus();
    let (signals, patience) = match cpus.len() {
        // On one CPU a spinning waiter keeps it for a whole time slice at every signal.
        1 => (signals.min(100), thread::yield_now as fn()),
        _ => (signals, std::hint::spin_loop as fn()),
    };
    let game = Arc::new(Game {
        first_sequence,
        last: signals.into(),
        sent: 0.into(),
        answered: 0.into(),
    });
    let (answerer_game, answerer_cpu) = (Arc::clone(&game), cpus[cpus.len() - 1]);
    let answerer = thread::spawn(move || {
        pin(answerer_cpu);
        answerer_game.answer(wait);
    });
    let started = Instant::now();
    let server_game = Arc::clone(&game);
    let server = thread::spawn(move || {
        pin(cpus[0]);
        server_game.serve(notifier, time_limit, patience);
    });
    server.join().unwrap();
    answerer.join().unwrap();
    println!(
        "  {} signals in {:.1?}",
        game.answered.load(Ordering::Relaxed),
        started.elapsed()
    );
}

struct Game {
    first_sequence: u32,
    last: AtomicU32,
    /// Written with no ordering of its own: the channel must carry it across.
    sent: AtomicU32,
    answered: AtomicU32,
}

impl Game {
    fn answer(&self, mut wait: impl FnMut() -> u32) {
        for signal in 1.. {
            assert_eq!(wait(), self.first_sequence.wrapping_add(signal));
            assert_eq!(self.sent.load(Ordering::Relaxed), signal);
            let is_last = self.last.load(Ordering::Relaxed) == signal;
            self.answered.store(signal, Ordering::Release);
            if is_last {
                return;
            }
        }
    }

    fn serve(&self, mut notifier: Notifier, time_limit: Option<Duration>, patience: fn()) {
        let started = Instant::now();
        let mut signal = 0;
        while signal < self.last.load(Ordering::Relaxed) {
            signal += 1;
            delay(signal);
            let sent_at = Instant::now();
            if time_limit.is_some_and(|limit| sent_at - started > limit) {
                self.last.store(signal, Ordering::Relaxed);
            }
            self.sent.store(signal, Ordering::Relaxed);
            notifier.notify();
            while self.answered.load(Ordering::Acquire) != signal {
                assert!(sent_at.elapsed() < LOST_AFTER, "signal {signal} was lost");
                patience();
            }
        }
    }
}

/// Spreads signals over the waiter's way into a wait and through its stages. Some come late enough to
/// find it asleep.
fn delay(signal: u32) {
    let scattered = signal.wrapping_mul(0x9E37_79B9);
    let longest_ns = match signal % 64 {
        1 => 100_000,
        2..8 => 4_000,
        _ => 200,
    };
    let until = Instant::now() + Duration::from_nanos((u64::from(scattered) * longest_ns) >> 32);
    while Instant::now() < until {}
}

fn allowed_cpus() -> Vec<usize> {
    let allowed = rustix::thread::sched_getaffinity(None).unwrap();
    (0..rustix::thread::CpuSet::MAX_CPU)
        .filter(|&cpu| allowed.is_set(cpu))
        .collect()
}

fn pin(cpu: usize) {
    let mut only = rustix::thread::CpuSet::new();
    only.set(cpu);
    rustix::thread::sched_setaffinity(None, &only).unwrap();
}

pub(crate) fn wait_loop(text: &str) -> Loop {
    Loop::new(&text.parse().unwrap()).unwrap()
}
