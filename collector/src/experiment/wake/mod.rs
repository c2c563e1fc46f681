//! `wake`: pinned wakers signal pinned waiters on an open-loop schedule.
//! In the control they run the same schedule, and nobody waits.

mod layout;
mod pairing;
mod schedule;
mod waker;

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use spinwatt_loops::{Loop, Spec, Waiter, clock, default_set};

use super::{Experiment, Outcome, Times, specs};
use crate::design::{Block, Draft};
use crate::runner::{Post, Role, Window, nanoseconds};
use pairing::{UNSTAMPED, Wakeups};
use schedule::Schedule;
use waker::Waker;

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
        let shares = schedule.share_among(block.waker_cpus.len());
        let mut wakers = Vec::from_iter(shares.into_iter().map(|share| Waker::new(share, block)));
        let mut waiters = Vec::new();
        for (index, waker) in wakers.iter_mut().enumerate() {
            for cpu in block.waiters_of(index).map(|waiter| block.cpus[waiter]) {
                let (notifier, waiter) = window.wait.unwrap_or(&unheard).channel();
                let farewell = waker.connect(notifier);
                if window.wait.is_some() {
                    let work =
                        move |post: &mut Post| stamp_wakeups(waiter, signals_each, &farewell, post);
                    waiters.push(window.spawn(Role::Waiter, &[cpu], work)?);
                }
            }
        }
        let wakers = waker::run_all(wakers, window)?;

        let mut lateness = Times::new();
        wakers
            .iter()
            .for_each(|waker| waker.record_lateness(&mut lateness));
        let busy_ticks = wakers.iter().map(|waker| waker.busy_ticks).sum();
        let is_behind = wakers.iter().any(Waker::is_behind);
        let mut outcome = Outcome {
            signals: Some(wakers.iter().map(|waker| waker.sent as u64).sum()),
            waker_busy_ns: Some(nanoseconds(busy_ticks).round() as u64),
            flags: is_behind.then_some("waker_behind").into_iter().collect(),
            ..Outcome::default()
        };
        if window.wait.is_some() {
            let mut wakeups = Wakeups::new();
            for ((sent_at, sequences), job) in wakers.iter().flat_map(Waker::stamps).zip(waiters) {
                wakeups.add(sent_at, &window.join(job)?[sequences]);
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
