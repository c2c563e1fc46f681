//! A plan laid out on one host: its blocks, their CPUs and windows, and the order of each round.

mod block;
mod loops;
mod order;
mod seating;

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use itertools::{Itertools, iproduct};
use serde::{Deserialize, Serialize};
use spinwatt_loops::format_duration;

pub use block::{Block, Keys, Tuning};
pub use order::{Slot, seeded};
pub use seating::Seating;

use crate::bad_input;
use crate::experiment::{Experiment, Idle};
use crate::plan::{LoopChoice, Plan, Study};

const DEFAULT_SETTLE: Duration = Duration::from_millis(150);
const MAX_WINDOWS_PER_ROUND: usize = 20_000;
/// A meter that updates less often than this needs longer windows.
const SLOW_METER_PERIOD: Duration = Duration::from_millis(20);
const METER_UPDATES_PER_WINDOW: u32 = 10;
const METER_UPDATES_TO_SETTLE: u32 = 2;
/// By default the kernel stops a real-time thread that runs for 950 ms of a second.
const UNTHROTTLED_REAL_TIME: Duration = Duration::from_millis(900);

/// Something that a plan asks for, and this host or experiment cannot give.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Skipped {
    pub experiment: String,
    pub what: String,
    pub reason: String,
}

impl fmt::Display for Skipped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}, {}: {}", self.experiment, self.what, self.reason)
    }
}

#[derive(Default)]
pub struct Design {
    pub blocks: Vec<Block>,
    pub skipped: Vec<Skipped>,
    pub warnings: Vec<String>,
}

/// What an experiment lays its blocks out from.
pub struct Draft<'a> {
    pub plan: &'a Plan,
    pub study: &'a Study,
    pub seating: &'a Seating,
    /// A block with the study's window and settle time, and nothing else yet.
    pub blank: Block,
    design: &'a mut Design,
}

impl Draft<'_> {
    pub fn skip(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        let experiment = self.study.experiment.name().to_owned();
        let skipped = Skipped {
            experiment,
            what: what.into(),
            reason: reason.into(),
        };
        if !self.design.skipped.contains(&skipped) {
            self.design.skipped.push(skipped);
        }
    }

    pub fn warn(&mut self, warning: String) {
        if !self.design.warnings.contains(&warning) {
            self.design.warnings.push(warning);
        }
    }
}

impl Design {
    pub fn new(plan: &Plan, seating: &Seating, meter_period: Duration) -> Result<Design> {
        let mut design = Design::default();
        for study in &plan.studies {
            let blank = Block {
                experiment: study.experiment,
                keys: Keys::default(),
                tuning: Tuning::default(),
                loops: Vec::new(),
                cpus: Vec::new(),
                is_pinned: false,
                waker_cpus: Vec::new(),
                awake_cpus: Vec::new(),
                window: study.window.unwrap_or(study.min_window),
                settle: study.settle.unwrap_or(DEFAULT_SETTLE),
                trace: None,
                flags: Vec::new(),
            };
            let mut draft = Draft {
                plan,
                study,
                seating,
                blank,
                design: &mut design,
            };
            allow_for_slow_meter(&mut draft, meter_period);
            add_blocks(&mut draft)?;
        }
        design.check_covers(plan)?;
        Ok(design)
    }

    pub fn windows_per_round(&self) -> usize {
        self.blocks.iter().map(Block::windows_per_round).sum()
    }

    pub fn time_per_round(&self) -> Duration {
        self.blocks
            .iter()
            .map(|block| block.time_per_window() * block.windows_per_round() as u32)
            .sum()
    }

    /// One line for each reason to skip.
    pub fn skipped_lines(&self) -> impl Iterator<Item = String> {
        let reasons = self.skipped.iter().map(|skipped| &skipped.reason).unique();
        reasons.map(|reason| {
            let entries = || {
                self.skipped
                    .iter()
                    .filter(|skipped| skipped.reason == *reason)
            };
            let what = entries().map(|skipped| &skipped.what).unique().join(", ");
            let experiments = entries()
                .map(|skipped| &skipped.experiment)
                .unique()
                .join(", ");
            format!("skipped in {experiments}: {what}: {reason}")
        })
    }

    /// A plan may lose parts to the host, but not all of them, and no loop that it names.
    fn check_covers(&self, plan: &Plan) -> Result<()> {
        let reasons = |about: &dyn Fn(&Skipped) -> bool| {
            let skipped = self.skipped.iter().filter(|skipped| about(skipped));
            skipped.map(|skipped| format!("\n  {skipped}")).join("")
        };
        if self.blocks.is_empty() {
            return Err(bad_input!(
                "nothing in this plan can be measured here:{}",
                reasons(&|_| true)
            ));
        }
        for choice in plan.studies.iter().flat_map(|study| &study.loops) {
            let LoopChoice::Named { spec, .. } = choice else {
                continue;
            };
            let refusals = reasons(&|skipped| skipped.what == spec.to_string());
            let mut measured = self.blocks.iter().flat_map(|block| &block.loops);
            if !refusals.is_empty() && !measured.any(|found| found.spec() == spec) {
                return Err(bad_input!(
                    "no chosen experiment can run the loop `{spec}`:{refusals}"
                ));
            }
        }
        Ok(())
    }
}

fn allow_for_slow_meter(draft: &mut Draft, period: Duration) {
    if period <= SLOW_METER_PERIOD {
        return;
    }
    let period = Duration::from_millis(period.as_millis() as u64);
    let (window, settle) = (
        period * METER_UPDATES_PER_WINDOW,
        DEFAULT_SETTLE + period * METER_UPDATES_TO_SETTLE,
    );
    let blank = &mut draft.blank;
    blank.window = draft.study.window.unwrap_or(blank.window.max(window));
    blank.settle = draft.study.settle.unwrap_or(settle);
    let effect = if blank.window < window || blank.settle < period * METER_UPDATES_TO_SETTLE {
        let [window, settle] = [window, settle].map(format_duration);
        format!("energy will leak between windows: use --window {window} --settle {settle} or more")
    } else {
        format!(
            "windows last at least {} after {} of settling",
            format_duration(blank.window),
            format_duration(blank.settle)
        )
    };
    draft.warn(format!(
        "the meter is slow: it updates every {}, so {effect}",
        format_duration(period)
    ));
}

fn add_blocks(draft: &mut Draft) -> Result<()> {
    let study = draft.study;
    let experiment = study.experiment;
    let is_idle = experiment.name() == Idle.name();
    let mut shapes = Vec::new();
    if !is_idle {
        draft.blank.loops = loops::resolve(study, draft)?;
        if !draft.blank.loops.is_empty() {
            shapes = experiment.blocks(draft)?;
        }
    }
    for (governor, idle_latency) in iproduct!(or_as_found(&study.governors), &study.idle_latencies)
    {
        let host_wide = Tuning {
            governor,
            idle_latency: idle_latency.0,
            ..Tuning::default()
        };
        let blocks_before = draft.design.blocks.len();
        for (timer_slack, &policy, shape) in
            iproduct!(or_as_found(&study.timer_slacks), &study.policies, &shapes)
        {
            let tuning = Tuning {
                timer_slack,
                policy: Some(policy),
                ..host_wide.clone()
            };
            let mut block = Block {
                tuning,
                ..shape.clone()
            };
            if !block.is_real_time() || keep_lead_free(&mut block, draft) {
                if let Some(threads) = block.keys.threads.filter(|_| block.is_pinned) {
                    block.cpus.truncate(threads);
                }
                draft.design.blocks.push(block);
            }
            if draft.design.blocks.len() > MAX_WINDOWS_PER_ROUND {
                return check_size(draft.design);
            }
        }
        let blocks = &mut draft.design.blocks;
        if !is_idle && blocks.len() == blocks_before {
            continue;
        }
        // A cell that keeps a socket awake is held against an idle host that does the same.
        let kept_awake = blocks[blocks_before..].iter();
        let kept_awake = kept_awake.map(|block| block.awake_cpus.clone());
        for awake_cpus in [Vec::new()].into_iter().chain(kept_awake).collect_vec() {
            let is_same =
                |block: &Block| block.tuning == host_wide && block.awake_cpus == awake_cpus;
            if !blocks.iter().any(is_same) {
                blocks.push(Block {
                    experiment: &Idle,
                    tuning: host_wide.clone(),
                    loops: Vec::new(),
                    awake_cpus,
                    ..draft.blank.clone()
                });
            }
        }
    }
    check_size(draft.design)
}

fn check_size(design: &Design) -> Result<()> {
    if design.windows_per_round() > MAX_WINDOWS_PER_ROUND {
        return Err(bad_input!(
            "this plan has over {MAX_WINDOWS_PER_ROUND} windows a round, which is the limit: split it"
        ));
    }
    Ok(())
}

fn or_as_found<T: Clone>(values: &Option<Vec<T>>) -> Vec<Option<T>> {
    values.as_ref().map_or(vec![None], |values| {
        values.iter().cloned().map(Some).collect()
    })
}

/// Real-time threads each get a CPU of their own, and never the lead's. False if they cannot.
fn keep_lead_free(block: &mut Block, draft: &mut Draft) -> bool {
    let what = block.to_string();
    let threads = block.keys.threads.or(block.keys.waiters).unwrap_or(1);
    block.cpus.retain(|&cpu| cpu != draft.seating.lead.id);
    if block.cpus.len() < threads {
        draft.skip(
            what,
            "each real-time thread needs a CPU of its own, and one CPU stays free of them",
        );
        return false;
    }
    if block.settle + block.window > UNTHROTTLED_REAL_TIME {
        draft.warn("the kernel may stop a spinning real-time thread for 50 ms a second, which shows in the latency tail: keep --settle and --window under 900ms together".to_owned());
        block.flags.push("long_real_time");
    }
    true
}
