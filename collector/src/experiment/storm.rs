//! `storm`: threads yield flat out, with or without a profiling timer.
//!
//! This load is suspected of having locked up a large server, hence the limits on threads and each
//! thread's own deadline.

use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result};
use itertools::iproduct;
use spinwatt_loops::{Backoff, Loop, Spec};

use super::profiling::{ProcessTimer, arm_for_thread, catch_samples};
use super::{Experiment, Outcome, crowded_block, specs};
use crate::bad_input;
use crate::design::{Block, Draft};
use crate::plan::{Pace, ProfilingTimer};
use crate::runner::{Post, Role, Window};

const DEFAULT_THREADS: [usize; 5] = [1, 2, 4, 8, 16];
const DEFAULT_THREADS_PER_CPU: usize = 2;
const MAX_THREADS_PER_CPU: usize = 4;
/// A clock read for every yield would add a tenth to its cost.
const SNOOZES_PER_CLOCK_READ: u32 = 32;

pub struct Storm;

impl Experiment for Storm {
    fn name(&self) -> &'static str {
        "storm"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["threads", "timer", "pinned"]
    }

    fn default_loops(&self) -> Vec<Spec> {
        specs(&["sched_yield", "hint:10us+sched_yield:1x"])
    }

    fn accepts(&self, wait: &Loop) -> Result<(), &'static str> {
        let polls_kernel = wait.backoff().is_some() && wait.enters_kernel();
        polls_kernel
            .then_some(())
            .ok_or("it does not poll with system calls")
    }

    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>> {
        let (study, cpus) = (draft.study, draft.seating.usable_ids().len());
        let fitting = DEFAULT_THREADS
            .into_iter()
            .filter(|&threads| threads <= DEFAULT_THREADS_PER_CPU * cpus);
        let counts = study.threads.clone().unwrap_or_else(|| fitting.collect());
        if let Some(threads) = counts
            .iter()
            .find(|&&threads| threads > MAX_THREADS_PER_CPU * cpus)
        {
            return Err(bad_input!(
                "--threads {threads}: a storm may have at most {MAX_THREADS_PER_CPU} threads per CPU, {} here, since more may lock up the host",
                MAX_THREADS_PER_CPU * cpus
            ));
        }
        let blocks =
            iproduct!(counts, &study.timers, &study.pinned).map(|(threads, &timer, &pinned)| {
                let mut block = crowded_block(draft, threads, pinned);
                block.keys.timer = Some(timer);
                block.keys.pinned = Some(pinned);
                block
            });
        Ok(blocks.collect())
    }

    fn baselines_per_block(&self) -> usize {
        0
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let block = window.block;
        let keys = &block.keys;
        let uses = |timer| keys.timer == Some(timer);
        let _handler = (!uses(ProfilingTimer::None))
            .then(catch_samples)
            .transpose()?;
        let _timer = uses(ProfilingTimer::Process)
            .then(ProcessTimer::arm)
            .transpose()?;
        let has_own_timer = uses(ProfilingTimer::Thread);
        let mut jobs = Vec::new();
        for index in 0..keys.threads.unwrap_or(1) {
            let backoff = window
                .wait
                .and_then(Loop::backoff)
                .context("a storm needs a polling loop")?;
            let allowed = block.cpus_of_thread(index);
            jobs.push(window.spawn(Role::Worker, allowed, move |post| {
                let _timer = has_own_timer.then(arm_for_thread).transpose()?;
                post.start()?;
                flat_out(backoff, post);
                Ok(())
            })?);
        }
        window.hold(Pace::Sleep);
        jobs.into_iter().try_for_each(|job| window.join(job))?;
        Ok(Outcome {
            calls: Some(window.counted(Role::Worker)),
            ..Outcome::default()
        })
    }
}

fn flat_out(mut backoff: Backoff, post: &Post) {
    let never_changes = AtomicU32::new(0);
    while !post.is_over_or_late() {
        for _ in (0..SNOOZES_PER_CLOCK_READ).take_while(|_| !post.is_over()) {
            post.count(backoff.snooze(&never_changes, 0).into());
        }
    }
}
