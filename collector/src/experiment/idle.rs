//! `idle`: nothing runs. Every round of every experiment has such a window.

use anyhow::Result;
use spinwatt_loops::Spec;

use super::{Experiment, Outcome};
use crate::design::{Block, Draft};
use crate::plan::Pace;
use crate::runner::Window;

pub struct Idle;

impl Experiment for Idle {
    fn name(&self) -> &'static str {
        "idle"
    }

    fn default_loops(&self) -> Vec<Spec> {
        Vec::new()
    }

    /// The design adds the idle blocks, since all experiments share them.
    fn blocks(&self, _draft: &mut Draft) -> Result<Vec<Block>> {
        Ok(Vec::new())
    }

    fn baselines_per_block(&self) -> usize {
        1
    }

    fn baseline_kind(&self) -> &'static str {
        "idle"
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        window.hold(Pace::Sleep);
        Ok(Outcome::default())
    }
}
