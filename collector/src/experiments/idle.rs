//! `idle`: nothing runs. It is every experiment's baseline, and `measure` takes it by name too.

use anyhow::Result;
use spinwatt_loops::Spec;

use crate::design::{Baseline, Block, BlockBuilder, IDLE};
use crate::experiment::{Declaration, Experiment};
use crate::runner::{Outcome, Window};
use crate::vocabulary::Role;

pub struct Idle;

impl Experiment for Idle {
    fn declaration(&self) -> Declaration {
        Declaration {
            name: IDLE,
            keys: &[],
            columns: &[],
            baseline: Baseline::Idle,
            role: Role::Lead,
        }
    }

    fn default_loops(&self) -> Vec<Spec> {
        Vec::new()
    }

    /// The design adds the idle blocks, since all experiments share them.
    fn blocks(&self, _builder: &mut BlockBuilder) -> Result<Vec<Block>> {
        Ok(Vec::new())
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        window.hold();
        Ok(Outcome::default())
    }
}
