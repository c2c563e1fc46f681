//! The experiments. A new one is one file, and one entry in [`ALL`].

mod chain;
mod cost;
mod idle;
mod neighbor;
mod pool;
mod profiling;
mod storm;
mod times;
mod wake;

use anyhow::Result;
use spinwatt_loops::{Loop, Spec};

pub use idle::Idle;
use times::Times;

use crate::design::{Block, Draft};
use crate::plan::{LoopChoice, Placement, choose};
use crate::runner::Window;

pub const ALL: [&dyn Experiment; 6] = [
    &wake::Wake,
    &cost::Cost,
    &neighbor::Neighbor,
    &storm::Storm,
    &pool::Pool,
    &Idle,
];

pub trait Experiment: Sync {
    fn name(&self) -> &'static str;

    /// The plan's keys that it reads, beyond those that all experiments share.
    fn keys(&self) -> &'static [&'static str] {
        &[]
    }

    /// May hold loops that this host lacks.
    fn default_loops(&self) -> Vec<Spec>;

    /// Why a loop makes no sense in this experiment, if so.
    fn accepts(&self, _wait: &Loop) -> Result<(), &'static str> {
        Ok(())
    }

    /// One block for each combination of its own keys.
    fn blocks(&self, draft: &mut Draft) -> Result<Vec<Block>>;

    /// Windows without a loop.
    fn baselines_per_block(&self) -> usize {
        2
    }

    fn baseline_kind(&self) -> &'static str {
        "control"
    }

    /// What it measures once, before any setting changes. A resumed run keeps the values.
    fn calibrate(&self) -> Vec<(&'static str, f64)> {
        Vec::new()
    }

    /// Starts the threads, takes the window from `start` to `close`, and joins them.
    fn run(&self, window: &mut Window) -> Result<Outcome>;
}

/// What an experiment itself counted in one window. docs/files.md defines each field.
#[derive(Default)]
pub struct Outcome {
    pub signals: Option<u64>,
    pub wakeups: Option<u64>,
    pub coalesced: Option<u64>,
    pub waker_busy_ns: Option<u64>,
    pub calls: Option<u64>,
    pub step_ns: Option<f64>,
    pub requested_ns: Option<u64>,
    pub chain_ghz: Option<f64>,
    pub tasks: Option<u64>,
    pub series: Vec<(&'static str, Times)>,
    pub flags: Vec<&'static str>,
}

pub fn named(name: &str) -> Result<&'static dyn Experiment, String> {
    Ok(ALL[choose("experiment", name, &ALL.map(Experiment::name))?])
}

fn specs(texts: &[&str]) -> Vec<Spec> {
    texts
        .iter()
        .flat_map(|text| LoopChoice::built_in(text))
        .collect()
}

/// The placements that the host has, each with its CPUs. The others are skipped with the reason.
/// `None` asks for the default placement.
fn seat(draft: &mut Draft, placements: Option<&[Placement]>) -> Vec<(Placement, Vec<usize>)> {
    let placements = match (placements, draft.seating.default_placement()) {
        (Some(asked), _) => asked.to_vec(),
        (None, Ok(nearest)) => vec![nearest],
        (None, Err(reason)) => {
            draft.skip("every cell", reason);
            Vec::new()
        }
    };
    let mut seated = Vec::new();
    for placement in placements {
        match draft.seating.seats(placement) {
            Ok(cpus) => seated.push((placement, cpus)),
            Err(reason) => draft.skip(format!("placement {placement}"), reason),
        }
    }
    seated
}

/// A block whose waiters sit on `cpus`.
fn placed_block(draft: &Draft, placement: Placement, cpus: &[usize]) -> Block {
    let mut block = draft.blank.clone();
    block.keys.placement = Some(placement);
    block.keys.waiters = Some(cpus.len());
    block.cpus = cpus.to_vec();
    block.flags = draft.seating.flags(placement, cpus);
    block
}

/// Without this, waiters on another socket would be charged for waking its whole package.
fn keep_sockets_awake(mut block: Block, draft: &mut Draft) -> Block {
    match draft.seating.awake_seats(&block.cpus) {
        Some(cpus) => block.awake_cpus = cpus,
        None => draft.warn(
            "placement other-socket: no core is free there to keep the socket awake in the control, so net watts include waking it".to_owned(),
        ),
    }
    block
}

/// A block whose `threads` may run on every usable CPU.
fn crowded_block(draft: &Draft, threads: usize, is_pinned: bool) -> Block {
    let mut block = draft.blank.clone();
    block.keys.threads = Some(threads);
    block.cpus = draft.seating.spread();
    block.is_pinned = is_pinned || !draft.seating.is_balanced;
    if block.is_pinned && !is_pinned {
        block.flags.push("spread_by_rig");
    }
    if threads > block.cpus.len() {
        block.flags.push("oversubscribed");
    }
    block
}
