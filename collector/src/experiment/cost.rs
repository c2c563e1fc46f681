//! `cost`: one thread repeats a single wait step. The lead spins, in the control too.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use spinwatt_loops::{Loop, Spec, Step, clock, default_set};

use super::{Experiment, Outcome, chain, keep_sockets_awake, placed_block, seat, specs};
use crate::design::{Block, Draft};
use crate::plan::Pace;
use crate::runner::{Phase, Post, Role, Window, nanoseconds, ticks};

/// Steps are timed in batches of at least this length, which hides the clock reads.
const BATCH: Duration = Duration::from_micros(200);
const CLOCK_TRIALS: usize = 10;

pub struct Cost;

impl Experiment for Cost {
    fn name(&self) -> &'static str {
        "cost"
    }

    fn default_loops(&self) -> Vec<Spec> {
        let mut loops = default_set();
        loops.retain(|spec| Loop::new(spec).map_or(true, |wait| wait.step().is_some()));
        loops.extend(specs(&["sleep=0", "select0"]));
        loops
    }

    fn accepts(&self, wait: &Loop) -> Result<(), &'static str> {
        wait.step()
            .map(drop)
            .ok_or("it has no single step that can be repeated")
    }

    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>> {
        let seated = seat(draft, None);
        Ok(seated
            .iter()
            .map(|(placement, cpus)| {
                keep_sockets_awake(placed_block(draft, *placement, &cpus[..1]), draft)
            })
            .collect())
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let Some(step) = window.wait.and_then(Loop::step) else {
            window.hold(Pace::Spin);
            return Ok(Outcome::default());
        };
        let job = window.spawn(Role::Waiter, &window.block.cpus, move |post| {
            repeat(&step, post)
        })?;
        window.hold(Pace::Spin);
        Ok(Outcome {
            calls: Some(window.counted(Role::Waiter)),
            ..window.join(job)?
        })
    }
}

fn repeat(step: &Step, post: &mut Post) -> Result<Outcome> {
    let rounds = rounds_per_batch(step);
    let (mut batches, mut steps, mut spent_ticks) = (0, 0, 0);
    post.start()?;
    while !post.is_over() {
        let phase_before = post.phase();
        let (done, took_ticks) = timed(|| step.repeat(rounds));
        post.count(done);
        if phase_before <= Phase::Open && post.phase() >= Phase::Open {
            batches += 1;
            steps += done;
            spent_ticks += took_ticks;
        }
    }
    // Both come after the window, while the core still runs at the window's frequency.
    let empty_ticks = (0..CLOCK_TRIALS)
        .map(|_| timed(|| step.repeat_empty(rounds)).1)
        .sorted()
        .collect_vec();
    let overhead_ns = nanoseconds(batches * empty_ticks[CLOCK_TRIALS / 2]);
    Ok(Outcome {
        step_ns: (steps > 0).then(|| (nanoseconds(spent_ticks) - overhead_ns) / steps as f64),
        requested_ns: step.requested().map(|time| time.as_nanos() as u64),
        chain_ghz: Some(chain::core_ghz(CLOCK_TRIALS)),
        ..Outcome::default()
    })
}

fn rounds_per_batch(step: &Step) -> u64 {
    if step.requested().is_some_and(|time| time >= BATCH) {
        return 1;
    }
    // Twice, so that one interrupt cannot make a batch look long enough.
    let is_long_enough = |rounds| (0..2).all(|_| timed(|| step.repeat(rounds)).1 >= ticks(BATCH));
    (0..30)
        .map(|power| 1 << power)
        .find(|&rounds| is_long_enough(rounds))
        .unwrap_or(1 << 30)
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let start = clock::now();
    let result = work();
    (result, clock::now() - start)
}
