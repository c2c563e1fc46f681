//! One window of `wake`, and what it records.

use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use itertools::{Itertools, chain};
use spinwatt_loops::{Loop, Spec, Waiter, default_set};

use super::pairing::Wakeups;
use super::schedule::Schedule;
use super::waker::{self, Waker};
use super::{keys, layout};
use crate::design::{Baseline, Block, BlockBuilder};
use crate::experiment::{Declaration, Experiment};
use crate::host::{Root, clocks_agree};
use crate::plan::{ExperimentPlan, built_in_loops};
use crate::runner::{Column, Histogram, Outcome, ThreadContext, Window};
use crate::vocabulary::{Flag, Role, Ticks};

const SIGNALS: Column = Column("signals");
const WAKEUPS: Column = Column("wakeups");
const COALESCED: Column = Column("coalesced");
const WAKER_BUSY: Column = Column("waker_busy_ns");
const WAKER_CPUS: Column = Column("waker_cpus");
const WAKER_BEHIND: Flag = Flag::Own("waker_behind");
const NEGATIVE_LATENCY: Flag = Flag::Own("negative_latency");
const UNSYNCHRONISED_CLOCK: Flag = Flag::Own("unsynchronised_clock");

pub struct Wake;

impl Experiment for Wake {
    fn declaration(&self) -> Declaration {
        Declaration {
            name: "wake",
            keys: keys::ALL,
            columns: &[SIGNALS, WAKEUPS, COALESCED, WAKER_BUSY, WAKER_CPUS],
            baseline: Baseline::Control,
            role: Role::Waiter,
        }
    }

    fn default_loops(&self) -> Vec<Spec> {
        default_set()
    }

    fn read_input(&self, plan: &mut ExperimentPlan) -> Result<()> {
        keys::read_trace(plan)
    }

    fn blocks(&self, builder: &mut BlockBuilder) -> Result<Vec<Block>> {
        layout::blocks(builder)
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let block = window.block;
        let schedule = Schedule::new(block, window.round, &mut window.random());
        let signals_each = (schedule.settling.len() + schedule.measured.len()) / block.threads;
        let unheard = Loop::new(&built_in_loops(&["spin"])[0])?;
        let shares = schedule.share_among(1 + block.helper_cpus.len());
        let mut wakers = shares
            .into_iter()
            .map(|share| Waker::new(share, block))
            .collect_vec();
        let mut waiters = Vec::new();
        for (waker_index, waker) in wakers.iter_mut().enumerate() {
            for index in layout::waiters_of(block, waker_index) {
                let (notifier, waiter) = window.wait.unwrap_or(&unheard).channel();
                let last_sequence = waker.connect(notifier);
                if window.wait.is_some() {
                    let thread = window.spawn(index, move |thread| {
                        stamp_wakeups(waiter, signals_each, &last_sequence, thread)
                    })?;
                    waiters.push((index, thread));
                }
            }
        }
        let wakers = waker::run_all(wakers, window)?;

        let busy_ns: f64 = wakers.iter().map(|waker| waker.busy.nanoseconds()).sum();
        let mut outcome = Outcome::default()
            .with(
                SIGNALS,
                wakers.iter().map(|waker| waker.sent).sum::<usize>(),
            )
            .with(WAKER_BUSY, busy_ns.round() as u64)
            .with(
                WAKER_CPUS,
                chain!([window.lead_cpu()], block.helper_cpus.clone()).join(";"),
            );
        outcome.flags.extend(
            wakers
                .iter()
                .any(|waker| waker.is_behind(block.lead_pace))
                .then_some(WAKER_BEHIND),
        );
        if window.wait.is_none() {
            return Ok(outcome);
        }
        let (mut wakeups, mut lateness) = (Wakeups::default(), Histogram::default());
        wakeups.samples = window.keeps_samples().then(Vec::new);
        let stamps = wakers.iter().flat_map(Waker::stamps);
        for ((sent_at, sequences), (index, thread)) in stamps.zip(waiters) {
            wakeups.add(index, sent_at, &window.join(thread)?[sequences]);
        }
        outcome.samples = wakeups.samples.unwrap_or_default();
        wakers
            .iter()
            .for_each(|waker| waker.record_lateness(&mut lateness));
        outcome
            .flags
            .extend(wakeups.any_negative.then_some(NEGATIVE_LATENCY));
        outcome
            .flags
            .extend((!clocks_agree(&Root::live())).then_some(UNSYNCHRONISED_CLOCK));
        outcome.series = vec![("wakeup", wakeups.latencies), ("waker_late", lateness)];
        Ok(outcome
            .with(WAKEUPS, wakeups.count)
            .with(COALESCED, wakeups.coalesced))
    }
}

/// A waiter's whole life. Returns when it first saw each sequence.
fn stamp_wakeups(
    mut waiter: Waiter,
    signals: usize,
    last_sequence: &AtomicU32,
    thread: &mut ThreadContext,
) -> Result<Vec<Ticks>> {
    // Sequences start at 1, and one more signal ends the waiter. Filling the array faults it in.
    let mut seen_at = vec![Ticks::NEVER; signals + 2];
    thread.start()?;
    loop {
        let sequence = waiter.wait();
        let now = Ticks::now();
        let Some(slot) = seen_at.get_mut(sequence as usize) else {
            anyhow::bail!(
                "a waiter saw signal {sequence}, which was never sent: its loop overwrote the word"
            );
        };
        *slot = now;
        if sequence >= last_sequence.load(Ordering::Acquire) {
            return Ok(seen_at);
        }
    }
}
