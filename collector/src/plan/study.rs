//! What a plan asks of one experiment.

use std::time::Duration;

use anyhow::Result;

use super::loop_choice::LoopChoice;
use super::reader::Reader;
use super::source::Source;
use super::value::{
    Arrival, IdleLatency, Pace, Placement, Policy, ProfilingTimer, Rate, Time, Whole,
};
use crate::experiment::Experiment;

const MILLISECOND_NS: u64 = 1_000_000;
const SECOND_NS: u64 = 1000 * MILLISECOND_NS;
pub const MAX_WINDOW_NS: u64 = 3600 * SECOND_NS;
const DEFAULT_MIN_WINDOW: Duration = Duration::from_millis(200);

/// The keys that a plan may set for one experiment alone.
pub const KEYS: &[&str] = &[
    "loop",
    "window",
    "min-window",
    "settle",
    "timer-slack",
    "idle-latency",
    "governor",
    "policy",
    "rate",
    "waiters",
    "waker",
    "arrival",
    "placement",
    "threads",
    "timer",
    "pinned",
    "task",
];
/// How many of `KEYS`, from the first, every experiment reads.
const SHARED_KEYS: usize = 8;

/// `None` leaves the choice to the host: what fits there, or what is set there.
pub struct Study {
    pub experiment: &'static dyn Experiment,
    pub loops: Vec<LoopChoice>,
    pub window: Option<Duration>,
    pub min_window: Duration,
    pub settle: Option<Duration>,
    pub timer_slacks: Option<Vec<Duration>>,
    pub idle_latencies: Vec<IdleLatency>,
    pub governors: Option<Vec<String>>,
    pub policies: Vec<Policy>,
    pub rates: Vec<Rate>,
    pub waiters: Option<Vec<usize>>,
    pub wakers: Vec<Pace>,
    pub arrivals: Vec<Arrival>,
    pub placements: Option<Vec<Placement>>,
    pub threads: Option<Vec<usize>>,
    pub timers: Vec<ProfilingTimer>,
    pub pinned: Vec<bool>,
    pub tasks: Vec<Duration>,
    pub canonical: toml::Table,
}

impl Study {
    pub fn read(sources: &[Source], experiment: &'static dyn Experiment) -> Result<Study> {
        type Window = Time<MILLISECOND_NS, MAX_WINDOW_NS>;
        let mut reader = Reader::new(sources, Some(experiment.name()));
        let counts =
            |list: Vec<Whole<1, 65536>>| list.iter().map(|count| count.0 as usize).collect();
        let mut study = Study {
            experiment,
            loops: reader.list_or("loop", "default")?,
            window: reader.one::<Window>("window")?.map(|time| time.0),
            min_window: reader
                .one_or::<Window>("min-window", Time(DEFAULT_MIN_WINDOW))?
                .0,
            settle: reader
                .one::<Time<0, MAX_WINDOW_NS>>("settle")?
                .map(|time| time.0),
            // A slack of 0 would ask the kernel for its default.
            timer_slacks: reader
                .list::<Time<1, SECOND_NS>>("timer-slack")?
                .map(durations),
            idle_latencies: reader.list_or("idle-latency", "any")?,
            governors: reader.list("governor")?,
            policies: reader.list_or("policy", "other")?,
            rates: reader.list_or("rate", "100,1k,10k,100k")?,
            waiters: reader.list("waiters")?.map(counts),
            wakers: reader.list_or("waker", "spin")?,
            arrivals: reader.list_or("arrival", "poisson")?,
            placements: reader.list("placement")?,
            threads: reader.list("threads")?.map(counts),
            timers: reader.list_or("timer", "none,process,thread")?,
            pinned: reader.list_or("pinned", "true,false")?,
            tasks: durations::<10, { 10 * MILLISECOND_NS }>(
                reader.list_or("task", "100ns,1us,10us")?,
            ),
            canonical: reader.canonical,
        };
        study.canonical.retain(|key, _| reads(experiment, key));
        if study.window.is_some() {
            study.canonical.remove("min-window");
        }
        Ok(study)
    }
}

pub fn reads(experiment: &dyn Experiment, key: &str) -> bool {
    KEYS[..SHARED_KEYS].contains(&key) || experiment.keys().contains(&key)
}

fn durations<const MIN_NS: u64, const MAX_NS: u64>(
    times: Vec<Time<MIN_NS, MAX_NS>>,
) -> Vec<Duration> {
    times.iter().map(|time| time.0).collect()
}
