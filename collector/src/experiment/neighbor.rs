//! `neighbor`: a worker counts Mandelbrot points while a waiter waits for it to finish.
//! In the control the worker runs alone.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::Result;
use crossbeam_utils::CachePadded;
use spinwatt_loops::{Backoff, Spec, clock};

use super::{Experiment, Outcome, Times, keep_sockets_awake, placed_block, seat, specs};
use crate::design::{Block, Draft};
use crate::plan::{Pace, Placement};
use crate::runner::{Phase, Post, Role, Window};

const GRID_SIDE: u32 = 32;
const MAX_ITERATIONS: u32 = 64;
const DEFAULT_PLACEMENTS: [Placement; 3] = [Placement::SameCpu, Placement::Smt, Placement::SameL3];

pub struct Neighbor;

impl Experiment for Neighbor {
    fn name(&self) -> &'static str {
        "neighbor"
    }

    fn keys(&self) -> &'static [&'static str] {
        &["placement"]
    }

    fn default_loops(&self) -> Vec<Spec> {
        specs(&["spin", "hint", "sched_yield", "sleep=0", "select0", "futex"])
    }

    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>> {
        let seated = seat(
            draft,
            Some(
                draft
                    .study
                    .placements
                    .as_deref()
                    .unwrap_or(&DEFAULT_PLACEMENTS),
            ),
        );
        Ok(seated
            .iter()
            .map(|(placement, cpus)| {
                keep_sockets_awake(placed_block(draft, *placement, &cpus[..1]), draft)
            })
            .collect())
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let cpus = &window.block.cpus;
        let finished = Arc::<CachePadded<AtomicU32>>::default();
        let poller = window
            .wait
            .filter(|wait| wait.enters_kernel())
            .and_then(|wait| wait.backoff());
        let (mut notifier, mut waiter) = (None, None);
        if let Some(backoff) = poller {
            let finished = finished.clone();
            waiter = Some(window.spawn(Role::Waiter, cpus, move |post| {
                poll(backoff, &finished, post).map(Some)
            })?);
        } else if let Some((sender, mut receiver)) = window.wait.map(|wait| wait.channel()) {
            notifier = Some(sender);
            waiter = Some(window.spawn(Role::Waiter, cpus, move |post| {
                post.start()?;
                receiver.wait();
                Ok(None)
            })?);
        }
        let worker = window.spawn_helper(Role::Worker, window.lead_cpu(), move |post| {
            post.start()?;
            while !post.is_over() {
                black_box(points_in_set(black_box(GRID_SIDE)));
                post.count(1);
            }
            finished.store(1, Ordering::Release);
            notifier.iter_mut().for_each(|notifier| notifier.notify());
            Ok(())
        })?;
        window.hold(Pace::Sleep);
        window.join(worker)?;
        let yields = waiter.map(|job| window.join(job)).transpose()?.flatten();
        Ok(Outcome {
            tasks: Some(window.counted(Role::Worker)),
            calls: yields.is_some().then(|| window.counted(Role::Waiter)),
            series: yields.map(|times| ("yield", times)).into_iter().collect(),
            ..Outcome::default()
        })
    }
}

/// Waits for `finished`, and times each system call that overlaps the window.
fn poll(mut backoff: Backoff, finished: &AtomicU32, post: &mut Post) -> Result<Times> {
    let mut yields = Times::new();
    post.start()?;
    while finished.load(Ordering::Acquire) == 0 {
        let (phase_before, start) = (post.phase(), clock::now());
        if backoff.snooze(finished, 0) {
            let took_ticks = clock::now() - start;
            post.count(1);
            if phase_before <= Phase::Open && post.phase() >= Phase::Open {
                yields.record(took_ticks);
            }
        }
    }
    Ok(yields)
}

/// One task: how many points of a grid over the Mandelbrot set stay bounded.
fn points_in_set(side: u32) -> usize {
    let stays_bounded = |index: &u32| {
        let step = 2.5 / f64::from(side);
        let (real, imaginary) = (
            f64::from(index % side) * step - 2.0,
            f64::from(index / side) * step - 1.25,
        );
        let (mut x, mut y) = (0.0, 0.0);
        (0..MAX_ITERATIONS).all(|_| {
            (x, y) = (x * x - y * y + real, 2.0 * x * y + imaginary);
            x * x + y * y <= 4.0
        })
    };
    (0..side * side).filter(stays_bounded).count()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_count_approaches_the_sets_area_of_about_one_and_a_half() {
        let area = super::points_in_set(200) as f64 * (2.5f64 / 200.0).powi(2);
        assert!((1.5..1.62).contains(&area), "{area}");
    }
}
