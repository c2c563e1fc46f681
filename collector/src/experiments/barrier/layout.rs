//! The blocks of `barrier`: how many threads meet, and how long their windows are.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;
use spinwatt_loops::format_duration;

use super::keys::{LAG, PINNED, TASK, THREADS};
use super::stamps::MOST_STAMPS;
use crate::bad_input;
use crate::design::{Block, BlockBuilder};
use crate::experiments::shared::{latency, spread};
use crate::plan::keys::{MAX_WINDOW_NS, WINDOW};
use crate::vocabulary::Whole;

/// A window's count of episodes is exact to one, so this many keep it within 2%.
const EPISODES_WANTED: f64 = 50.0;
/// An episode lasts longer than its work, by what the loop adds.
const SPARE: f64 = 1.5;
/// With fewer, a barrier that runs could not be told from one that has stalled.
const LEAST_EPISODES: u32 = 3;

pub fn blocks(builder: &mut BlockBuilder) -> Result<Vec<Block>> {
    latency::check_clocks(builder);
    let cpus = builder.target.cpus.ids().len();
    let mut counts = builder.plan.values.list(&THREADS);
    if counts.is_empty() {
        counts.extend([2, cpus.max(2), 2 * cpus].into_iter().dedup().map(Whole));
    }
    let mut blocks = Vec::new();
    for Whole(threads) in counts {
        spread::check_limit(builder, threads)?;
        if threads == 1 {
            builder.skip("threads 1", "one thread has nobody to wait for");
            continue;
        }
        for is_pinned in builder.plan.values.list(&PINNED) {
            let mut block = spread::block(builder, threads, is_pinned);
            block.keys.set(&PINNED, is_pinned);
            blocks.push(block);
        }
    }
    let mut blocks = builder.sweep(blocks, &[TASK.any, LAG.any])?;
    for block in &mut blocks {
        fit_window(block, builder)?;
    }
    Ok(blocks)
}

fn fit_window(block: &mut Block, builder: &BlockBuilder) -> Result<()> {
    let episode = shortest_episode(block);
    block.minds_long_sleeps = true;
    block.may_lengthen = builder.plan.values.one(&WINDOW).is_none();
    if block.may_lengthen {
        let wanted = EPISODES_WANTED.max(SPARE * latency::SAMPLES_FOR_P99 / builder.rounds as f64);
        let window = episode * wanted.ceil() as u32;
        block.window = block
            .window
            .max(window.min(Duration::from_nanos(MAX_WINDOW_NS)));
    }
    if block.window < episode * LEAST_EPISODES {
        let [window, episode] = [block.window, episode].map(format_duration);
        return Err(bad_input!(
            "with {block}, an episode takes {episode} or more, and a window of {window} holds fewer than {LEAST_EPISODES}: lengthen --window, or leave it out"
        ));
    }
    block.samples_per_s = 1.0 / episode.max(block.window / MOST_STAMPS as u32).as_secs_f64();
    Ok(())
}

/// What the work alone takes: that of the lagging thread, or all of it shared among the CPUs.
fn shortest_episode(block: &Block) -> Duration {
    let (task, lag) = (block.keys.get(&TASK).0, block.keys.get(&LAG).0);
    let shared = (task * block.threads as u32 + lag) / block.cpus.len() as u32;
    shared.max(task + lag)
}
