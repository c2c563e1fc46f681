//! A block: the cells that differ only in their loop.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use spinwatt_loops::Loop;

use crate::plan::Input;
use crate::plan::settings::{IDLE_LATENCY, POLICY, Policy};
use crate::vocabulary::{Flag, Pace, Role, Values};

/// The name of the baseline in which nothing runs, and the `kind` of its windows.
pub const IDLE: &str = "idle";
const CONTROLS_PER_BLOCK: usize = 2;
/// The kernel takes 50 ms of any second in which a real-time thread never rests.
const REAL_TIME_REST: Duration = Duration::from_millis(60);

/// What an experiment's cells are held against. Every round has idle windows in either case.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Baseline {
    /// The block's own load, without the loop.
    Control,
    #[default]
    Idle,
}

#[derive(Clone, Default)]
pub struct Block {
    pub experiment: &'static str,
    pub baseline: Baseline,
    /// The experiment's own keys, with one value each.
    pub keys: Values,
    /// Likewise, the keys of `plan::settings`.
    pub settings: Values,
    pub loops: Vec<Loop>,
    /// That of the threads that run the loop.
    pub role: Role,
    /// How many threads run the loop.
    pub threads: usize,
    /// Where they may run.
    pub cpus: Vec<usize>,
    /// Whether each of them is pinned to one of `cpus`, in turn.
    pub is_pinned: bool,
    /// Where the experiment's other threads run, beside the lead.
    pub helper_cpus: Vec<usize>,
    /// Each spins through cell and baseline alike, only to keep its socket awake.
    pub awake_cpus: Vec<usize>,
    pub lead_pace: Pace,
    pub window: Duration,
    pub settle: Duration,
    pub input: Option<Arc<dyn Input>>,
    pub flags: Vec<Flag>,
    /// Lines for `--dry-run`.
    pub notes: Vec<String>,
}

impl Block {
    /// Where the thread of this index may run.
    pub fn cpus_of_thread(&self, index: usize) -> &[usize] {
        if self.is_pinned {
            std::slice::from_ref(&self.cpus[index % self.cpus.len()])
        } else {
            &self.cpus
        }
    }

    pub fn input<T: Input>(&self) -> Option<&T> {
        (self.input.as_deref()? as &dyn Any).downcast_ref()
    }

    pub fn idle_latency(&self) -> Option<Duration> {
        self.settings.get(&IDLE_LATENCY).0
    }

    pub fn is_real_time(&self) -> bool {
        self.settings.one(&POLICY) == Some(Policy::Fifo)
    }

    /// The pause after each of its windows.
    pub fn rest(&self) -> Duration {
        REAL_TIME_REST * u32::from(self.is_real_time())
    }

    pub fn time_per_window(&self) -> Duration {
        self.settle + self.window + self.rest()
    }

    pub fn windows_per_round(&self) -> usize {
        match self.baseline {
            Baseline::Control => self.loops.len() + CONTROLS_PER_BLOCK,
            Baseline::Idle => self.loops.len().max(1),
        }
    }

    /// The `kind` of a window that has no loop.
    pub fn baseline_kind(&self) -> &'static str {
        match self.baseline {
            Baseline::Control => "control",
            Baseline::Idle => IDLE,
        }
    }
}

/// Its keys, and the settings that are not at their default, each before its value.
impl fmt::Display for Block {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let settings = self.settings.texts();
        let changed = settings.filter(|(key, text)| key.default != Some(text));
        let shown = self.keys.texts().chain(changed);
        out.write_str(
            &shown
                .map(|(key, text)| format!("{} {text}", key.name))
                .join(", "),
        )
    }
}
