//! A block: the cells that differ only in their loop.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use spinwatt_loops::{Loop, format_duration};

use crate::experiment::Experiment;
use crate::plan::{Arrival, Pace, Placement, Policy, ProfilingTimer, Rate, Trace};

/// What an experiment varies. `None` where it has no such thing.
#[derive(Clone, Default)]
pub struct Keys {
    pub rate: Option<Rate>,
    pub waiters: Option<usize>,
    pub waker: Option<Pace>,
    pub arrival: Option<Arrival>,
    pub placement: Option<Placement>,
    pub threads: Option<usize>,
    pub task: Option<Duration>,
    pub timer: Option<ProfilingTimer>,
    pub pinned: Option<bool>,
}

/// What any experiment can be swept over. `None` leaves a setting as found.
#[derive(Clone, Default, PartialEq)]
pub struct Tuning {
    pub governor: Option<String>,
    pub idle_latency: Option<Duration>,
    pub timer_slack: Option<Duration>,
    pub policy: Option<Policy>,
}

#[derive(Clone)]
pub struct Block {
    pub experiment: &'static dyn Experiment,
    pub keys: Keys,
    pub tuning: Tuning,
    pub loops: Vec<Loop>,
    /// Where the threads that run the loop may run.
    pub cpus: Vec<usize>,
    /// Whether each of those threads is pinned to one of `cpus`, in turn.
    pub is_pinned: bool,
    /// The CPUs that send signals, the lead's first. They serve the waiters in turn.
    pub waker_cpus: Vec<usize>,
    /// Each spins through cell and baseline alike, only to keep its socket awake.
    pub awake_cpus: Vec<usize>,
    pub window: Duration,
    pub settle: Duration,
    pub trace: Option<Arc<Trace>>,
    pub flags: Vec<&'static str>,
}

/// The kernel takes 50 ms of any second in which a real-time thread never rests.
const REAL_TIME_REST: Duration = Duration::from_millis(60);

impl Block {
    pub fn is_real_time(&self) -> bool {
        self.tuning.policy == Some(Policy::Fifo)
    }

    /// Where the thread of this index may run.
    pub fn cpus_of_thread(&self, index: usize) -> &[usize] {
        if self.is_pinned {
            std::slice::from_ref(&self.cpus[index % self.cpus.len()])
        } else {
            &self.cpus
        }
    }

    /// The indices in `cpus` of the waiters that the waker of this index serves.
    pub fn waiters_of(&self, waker: usize) -> impl Iterator<Item = usize> {
        (waker..self.cpus.len()).step_by(self.waker_cpus.len())
    }

    /// The pause after each of its windows.
    pub fn rest(&self) -> Duration {
        if self.is_real_time() {
            REAL_TIME_REST
        } else {
            Duration::ZERO
        }
    }

    pub fn time_per_window(&self) -> Duration {
        self.settle + self.window + self.rest()
    }

    pub fn windows_per_round(&self) -> usize {
        self.loops.len() + self.experiment.baselines_per_block()
    }
}

/// The keys that are set, as `rate 1k, waiters 4`.
impl fmt::Display for Block {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        fn named(name: &str, value: Option<impl fmt::Display>) -> Option<String> {
            value.map(|value| format!("{name} {value}"))
        }
        let (keys, tuning) = (&self.keys, &self.tuning);
        let parts = [
            named("rate", keys.rate),
            named("waiters", keys.waiters),
            named("waker", keys.waker),
            named("arrival", keys.arrival),
            named("placement", keys.placement),
            named("threads", keys.threads),
            named("task", keys.task.map(format_duration)),
            named("timer", keys.timer),
            named("pinned", keys.pinned),
            named("governor", tuning.governor.as_ref()),
            named("idle-latency", tuning.idle_latency.map(format_duration)),
            named("timer-slack", tuning.timer_slack.map(format_duration)),
            named("policy", tuning.policy.filter(|_| self.is_real_time())),
        ];
        out.write_str(&parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}
