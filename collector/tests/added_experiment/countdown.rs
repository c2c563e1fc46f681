//! `countdown`: one thread backs off a fixed number of steps, over and over.

use std::sync::atomic::AtomicU32;

use anyhow::{Context, Result};
use spinwatt::design::{Baseline, Block, BlockBuilder};
use spinwatt::experiment::{Declaration, Experiment};
use spinwatt::plan::built_in_loops;
use spinwatt::runner::{Column, Outcome, Window};
use spinwatt::vocabulary::{Count, Key, Role};
use spinwatt_loops::{Loop, Spec};

spinwatt::keys! {
    const KEYS;
    /// steps in one countdown
    STEPS: Count = Key::sweep("steps", "steps").or("100,1000");
}
const COUNTDOWNS: Column = Column("countdowns");

pub struct Countdown;

impl Experiment for Countdown {
    fn declaration(&self) -> Declaration {
        Declaration {
            name: "countdown",
            keys: KEYS,
            columns: &[COUNTDOWNS],
            baseline: Baseline::Idle,
            role: Role::Worker,
        }
    }

    fn default_loops(&self) -> Vec<Spec> {
        built_in_loops(&["hint", "sched_yield"])
    }

    fn blocks(&self, builder: &mut BlockBuilder) -> Result<Vec<Block>> {
        Ok(vec![Block {
            threads: 1,
            cpus: builder.target.cpus.spread(),
            is_pinned: true,
            ..builder.blank.clone()
        }])
    }

    fn run(&self, window: &mut Window) -> Result<Outcome> {
        let steps = window.block.keys.get(&STEPS).0;
        let backoff = window.wait.and_then(Loop::backoff);
        let mut backoff = backoff.context("a countdown needs a polling loop")?;
        let worker = window.spawn(0, move |thread| {
            let never_changes = AtomicU32::new(0);
            thread.start()?;
            while !thread.is_over() {
                for _ in 0..steps {
                    backoff.snooze(&never_changes, 0);
                }
                thread.count(1);
            }
            Ok(())
        })?;
        window.hold();
        window.join(worker)?;
        Ok(Outcome::default().with(COUNTDOWNS, window.counted(Role::Worker)))
    }
}
