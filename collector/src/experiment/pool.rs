//! `pool`: workers take tasks from one queue behind a test-and-test-and-set lock, and back off
//! with the loop under test.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use anyhow::{Context, Result};
use crossbeam_utils::CachePadded;
use itertools::iproduct;
use spinwatt_loops::{Backoff, Loop, Spec};

use super::{Experiment, Outcome, chain, crowded_block, specs};
use crate::bad_input;
use crate::design::{Block, Draft};
use crate::plan::Pace;
use crate::runner::{Role, Window};

const DEFAULT_THREADS: [usize; 4] = [1, 2, 8, 32];
const MAX_THREADS_PER_CPU: usize = 4;
const MAX_THREADS_ON_ANY_HOST: usize = 32;
/// About 50 ms, so that the core has reached its working frequency.
const CALIBRATION_TRIALS: usize = 500;
/// Workers look at the clock once in this many tasks, to keep it out of a 100 ns task.
const TASKS_PER_CLOCK_READ: u64 = 64;
const CHAIN_GHZ: &str = "chain_ghz";
const UNLOCKED: u32 = 0;
const LOCKED: u32 = 1;

pub struct Pool;

impl Experiment for Pool {
    fn name(&self) -> &'static str {
        "pool"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["threads", "task"]
    }

    fn default_loops(&self) -> Vec<Spec> {
        specs(&[
            "hint",
            "sched_yield",
            "hint:1000x+sched_yield:1x",
            "intel-backoff",
            "sleep=0",
            "sleep.tick=15.6ms",
        ])
    }

    fn accepts(&self, wait: &Loop) -> Result<(), &'static str> {
        wait.backoff()
            .map(drop)
            .ok_or("it needs a wakeup call, which a spin lock's release does not make")
    }

    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>> {
        let counts = draft.study.threads.as_deref().unwrap_or(&DEFAULT_THREADS);
        let limit =
            MAX_THREADS_ON_ANY_HOST.max(MAX_THREADS_PER_CPU * draft.seating.usable_ids().len());
        if let Some(threads) = counts.iter().find(|&&threads| threads > limit) {
            return Err(bad_input!(
                "--threads {threads}: a pool may have at most {limit} threads here"
            ));
        }
        let blocks = iproduct!(counts, &draft.study.tasks).map(|(&threads, &task)| {
            let mut block = crowded_block(draft, threads, false);
            block.keys.task = Some(task);
            block
        });
        Ok(blocks.collect())
    }

    fn baselines_per_block(&self) -> usize {
        0
    }

    /// One clock for the whole run, so that a task is the same work under every governor.
    fn calibrate(&self) -> Vec<(&'static str, f64)> {
        vec![(CHAIN_GHZ, chain::core_ghz(CALIBRATION_TRIALS))]
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let block = window.block;
        let keys = &block.keys;
        let cycles =
            keys.task.unwrap_or_default().as_nanos() as f64 * window.calibrated(CHAIN_GHZ)?;
        let rounds = (cycles / chain::CYCLES_PER_ROUND as f64).round() as u64;
        let queue = Arc::<CachePadded<Queue>>::default();
        let mut jobs = Vec::new();
        for index in 0..keys.threads.unwrap_or(1) {
            let mut backoff = window
                .wait
                .and_then(Loop::backoff)
                .context("a pool needs a polling loop")?;
            let queue = queue.clone();
            jobs.push(
                window.spawn(Role::Worker, block.cpus_of_thread(index), move |post| {
                    let (mut done, mut carry) = (0, 1);
                    post.start()?;
                    let is_late = |done: u64| {
                        done.is_multiple_of(TASKS_PER_CLOCK_READ) && post.is_over_or_late()
                    };
                    while !post.is_over() && !is_late(done) {
                        carry = chain::run(rounds, carry ^ queue.take(&mut backoff));
                        done += 1;
                        post.count(1);
                    }
                    Ok(done)
                })?,
            );
        }
        window.hold(Pace::Sleep);
        let done: u64 = jobs
            .into_iter()
            .map(|job| window.join(job))
            .sum::<Result<_>>()?;
        let taken = queue.next_task.load(Relaxed);
        anyhow::ensure!(
            done == taken,
            "the pool ran {done} tasks, but its queue gave out {taken}"
        );
        Ok(Outcome {
            tasks: Some(window.counted(Role::Worker)),
            ..Outcome::default()
        })
    }
}

/// An endless queue of numbered tasks.
#[derive(Default)]
struct Queue {
    lock: AtomicU32,
    /// Read and written in two steps: only the lock keeps a task from being given out twice.
    next_task: AtomicU64,
}

impl Queue {
    fn take(&self, backoff: &mut Backoff) -> u64 {
        while self.lock.load(Relaxed) == LOCKED || self.lock.swap(LOCKED, Acquire) == LOCKED {
            backoff.snooze(&self.lock, LOCKED);
        }
        let task = self.next_task.load(Relaxed);
        self.next_task.store(task + 1, Relaxed);
        self.lock.store(UNLOCKED, Release);
        backoff.reset();
        task
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn every_task_is_taken_exactly_once() {
        const THREADS: u64 = 8;
        const TASKS_EACH: u64 = 50_000;
        for spec in Pool.default_loops() {
            let (wait, queue) = (Loop::new(&spec).unwrap(), Queue::default());
            let work = || {
                let mut backoff = wait.backoff().unwrap();
                Vec::from_iter((0..TASKS_EACH).map(|_| queue.take(&mut backoff)))
            };
            let mut taken = thread::scope(|scope| {
                let workers = Vec::from_iter((0..THREADS).map(|_| scope.spawn(work)));
                Vec::from_iter(
                    workers
                        .into_iter()
                        .flat_map(|worker| worker.join().unwrap()),
                )
            });
            taken.sort_unstable();
            assert!(taken.into_iter().eq(0..THREADS * TASKS_EACH), "{spec}");
        }
    }
}
