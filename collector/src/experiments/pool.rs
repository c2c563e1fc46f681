//! `pool`: workers take tasks from one queue behind a test-and-test-and-set lock, and back off
//! with the loop under test.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use anyhow::{Context, Result};
use crossbeam_utils::CachePadded;
use spinwatt_loops::{Backoff, Loop, Spec};

use super::shared::{chain, spread};
use crate::design::{Baseline, Block, BlockBuilder};
use crate::experiment::{Declaration, Experiment};
use crate::host::arch::add_chain;
use crate::plan::built_in_loops;
use crate::runner::{Column, Outcome, Window};
use crate::vocabulary::{Count, Key, Role, Time, Whole};
use crate::{bad_input, keys};

keys! {
    const KEYS;
    /// workers
    THREADS: Count = spread::THREADS.or("1,2,8,32");
    /// work in one task
    TASK: Time<10, 10_000_000> = Key::sweep("task", "task_ns").or("100ns,1us,10us");
}
const TASKS: Column = Column("tasks");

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
    fn declaration(&self) -> Declaration {
        Declaration {
            name: "pool",
            keys: KEYS,
            columns: &[TASKS],
            baseline: Baseline::Idle,
            role: Role::Worker,
        }
    }

    fn default_loops(&self) -> Vec<Spec> {
        built_in_loops(&[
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

    fn blocks(&self, builder: &mut BlockBuilder) -> Result<Vec<Block>> {
        let cpus = builder.target.cpus.ids().len();
        let limit = MAX_THREADS_ON_ANY_HOST.max(MAX_THREADS_PER_CPU * cpus);
        let mut blocks = Vec::new();
        for Whole(threads) in builder.plan.values.list(&THREADS) {
            if threads > limit {
                return Err(bad_input!(
                    "--threads {threads}: a pool may have at most {limit} threads here"
                ));
            }
            blocks.push(spread::block(builder, threads, false));
        }
        Ok(blocks)
    }

    /// One clock for the whole run, so that a task is the same work under every governor.
    fn calibrate(&self) -> Vec<(&'static str, f64)> {
        vec![(CHAIN_GHZ, chain::core_ghz(CALIBRATION_TRIALS))]
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let task_ns = window.block.keys.get(&TASK).0.as_nanos() as f64;
        let cycles = task_ns * window.calibrated(CHAIN_GHZ)?;
        let rounds = (cycles / chain::CYCLES_PER_ROUND as f64).round() as u64;
        let queue = Arc::<CachePadded<Queue>>::default();
        let mut workers = Vec::new();
        for index in 0..window.block.threads {
            let backoff = window.wait.and_then(Loop::backoff);
            let mut backoff = backoff.context("a pool needs a polling loop")?;
            let queue = queue.clone();
            workers.push(window.spawn(index, move |thread| {
                let (mut done, mut carry) = (0, 1);
                thread.start()?;
                let is_late = |done: u64| {
                    done.is_multiple_of(TASKS_PER_CLOCK_READ) && thread.is_over_or_late()
                };
                while !thread.is_over() && !is_late(done) {
                    carry = add_chain(rounds, carry ^ queue.take(&mut backoff));
                    done += 1;
                    thread.count(1);
                }
                Ok(done)
            })?);
        }
        window.hold();
        let done = workers.into_iter().map(|worker| window.join(worker));
        let (done, taken) = (done.sum::<Result<u64>>()?, queue.next_task.load(Relaxed));
        anyhow::ensure!(
            done == taken,
            "the pool ran {done} tasks, but its queue gave out {taken}"
        );
        Ok(Outcome::default().with(TASKS, window.counted(Role::Worker)))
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
