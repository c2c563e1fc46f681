//! `wake`: a pinned waker signals pinned waiters on an open-loop schedule.
//! In the control it runs the same schedule, and nobody waits.

mod layout;
mod pairing;
mod schedule;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use anyhow::Result;
use crossbeam_utils::CachePadded;
use spinwatt_loops::{Loop, Notifier, Spec, Waiter, clock, default_set};

use super::{Experiment, Outcome, Times, specs};
use crate::design::{Block, Draft};
use crate::plan::Pace;
use crate::runner::{Post, Role, Window, nanoseconds, ticks};
use pairing::{UNSTAMPED, Wakeups};
use schedule::{Schedule, Signal};

/// A late waker may overrun its window by half, and by this much at least. Then it gives up.
const MIN_OVERRUN: Duration = Duration::from_millis(100);
/// A waker that is typically later than this has a backlog, and no longer keeps the rate.
const BACKLOG: Duration = Duration::from_millis(1);

pub struct Wake;

impl Experiment for Wake {
    fn name(&self) -> &'static str {
        "wake"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["rate", "waiters", "waker", "arrival", "placement", "trace"]
    }

    fn default_loops(&self) -> Vec<Spec> {
        default_set()
    }

    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>> {
        layout::blocks(draft)
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let block = window.block;
        let schedule = Schedule::new(block, window.round, window.rounds(), &mut window.random());
        let signals_each = (schedule.settling.len() + schedule.measured.len()) / block.cpus.len();
        let unheard = Loop::new(&specs(&["spin"])[0])?;
        let mut waker = Waker {
            lines: Vec::new(),
            pace: block.keys.waker.unwrap_or(Pace::Spin),
        };
        let mut jobs = Vec::new();
        for &cpu in &block.cpus {
            let (notifier, waiter) = window.wait.unwrap_or(&unheard).channel();
            let farewell = Arc::new(CachePadded::new(AtomicU32::new(u32::MAX)));
            waker.lines.push(Line {
                notifier,
                sent: 0,
                farewell: farewell.clone(),
            });
            if window.wait.is_some() {
                let work =
                    move |post: &mut Post| stamp_wakeups(waiter, signals_each, &farewell, post);
                jobs.push(window.spawn(Role::Waiter, &[cpu], work)?);
            }
        }
        let mut sent_at = vec![UNSTAMPED; schedule.settling.len().max(schedule.measured.len())];

        let started = window.start();
        waker.send(
            window,
            &schedule.settling,
            &mut sent_at,
            started,
            [block.settle; 2],
        );
        let settling_sent: Vec<u32> = waker.lines.iter().map(|line| line.sent).collect();
        let opened = window.open();
        let give_up = block.window + MIN_OVERRUN.max(block.window / 2);
        let (sent, busy_ticks) = waker.send(
            window,
            &schedule.measured,
            &mut sent_at,
            opened,
            [block.window, give_up],
        );
        window.close();
        waker.dismiss();

        let (signals, sent_at) = (&schedule.measured[..sent], &sent_at[..sent]);
        let mut lateness = Times::new();
        signals
            .iter()
            .zip(sent_at)
            .for_each(|(signal, at)| lateness.record(at - opened - signal.due_ticks));
        let is_behind =
            sent < schedule.measured.len() || lateness.median_ns() > BACKLOG.as_nanos() as u64;
        let mut outcome = Outcome {
            signals: Some(sent as u64),
            waker_busy_ns: Some(nanoseconds(busy_ticks).round() as u64),
            flags: is_behind.then_some("waker_behind").into_iter().collect(),
            ..Outcome::default()
        };
        if window.wait.is_some() {
            let mut wakeups = Wakeups::new();
            for (index, job) in jobs.into_iter().enumerate() {
                let own = signals
                    .iter()
                    .zip(sent_at)
                    .filter(|(signal, _)| signal.waiter == index);
                let sequences =
                    settling_sent[index] as usize + 1..=waker.lines[index].sent as usize + 1;
                wakeups.add(own.map(|(_, &at)| at), &window.join(job)?[sequences]);
            }
            outcome.wakeups = Some(wakeups.count);
            outcome.coalesced = Some(wakeups.coalesced);
            outcome
                .flags
                .extend(wakeups.any_negative.then_some("negative_latency"));
            outcome.series = vec![("wakeup", wakeups.latencies), ("waker_late", lateness)];
        }
        Ok(outcome)
    }
}

/// The waker's end of the channel to one waiter. It shares no cache line with what a waiter reads.
#[repr(align(128))]
struct Line {
    notifier: Notifier,
    sent: u32,
    /// The sequence of the extra signal that tells the waiter to leave, once that is known.
    farewell: Arc<CachePadded<AtomicU32>>,
}

struct Waker {
    lines: Vec<Line>,
    pace: Pace,
}

impl Waker {
    /// Sends each signal at its time after `start`, and returns at the end of `span`, or at
    /// `give_up` with signals unsent. Returns how many it sent, and the ticks that sending took.
    fn send(
        &mut self,
        window: &mut Window,
        signals: &[Signal],
        sent_at: &mut [u64],
        start: u64,
        [span, give_up]: [Duration; 2],
    ) -> (usize, u64) {
        let (end, give_up) = (start + ticks(span), start + ticks(give_up));
        let (mut now, mut sent, mut busy_ticks) = (start, 0, 0);
        for (signal, slot) in signals.iter().zip(sent_at) {
            let line = &mut self.lines[signal.waiter];
            let due = start + signal.due_ticks;
            if now > give_up {
                break;
            }
            // A late signal's stamp is the reading after the one before it.
            if now < due || window.needs_lead(now) {
                if window.wait_until(now, due, self.pace) > give_up {
                    break;
                }
                // Reading the line first keeps a cache miss on it out of the latency.
                std::hint::black_box(line.sent);
                now = clock::now();
            }
            line.notifier.notify();
            let stamp = std::mem::replace(&mut now, clock::now());
            *slot = stamp;
            line.sent += 1;
            sent += 1;
            busy_ticks += now - stamp;
        }
        window.wait_until(now, end, self.pace);
        (sent, busy_ticks)
    }

    fn dismiss(&mut self) {
        for line in &mut self.lines {
            line.farewell.store(line.sent + 1, Ordering::Release);
            line.notifier.notify();
        }
    }
}

/// A waiter's whole life. Returns when it first saw each sequence.
fn stamp_wakeups(
    mut waiter: Waiter,
    signals: usize,
    farewell: &AtomicU32,
    post: &mut Post,
) -> Result<Vec<u64>> {
    // Sequences start at 1, and the farewell follows the last. Filling the array faults it in.
    let mut seen_at = vec![UNSTAMPED; signals + 2];
    post.start()?;
    loop {
        let sequence = waiter.wait();
        let now = clock::now();
        let Some(slot) = seen_at.get_mut(sequence as usize) else {
            anyhow::bail!(
                "a waiter saw signal {sequence}, which was never sent: its loop overwrote the word"
            );
        };
        *slot = now;
        if sequence >= farewell.load(Ordering::Acquire) {
            return Ok(seen_at);
        }
    }
}
