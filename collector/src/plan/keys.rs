//! The keys that belong to no experiment.

use super::loop_choice::LoopChoice;
use crate::vocabulary::{AnyKey, Key, Time, Value, Whole, choose};
use crate::{choice, host, meter};

pub const MAX_WINDOW_NS: u64 = 3600 * 1_000_000_000;
type WindowTime = Time<1_000_000, MAX_WINDOW_NS>;

/// A plan file may give these another value for each experiment.
pub const PER_EXPERIMENT: &[AnyKey] = &[LOOP.any, WINDOW.any, MIN_WINDOW.any, SETTLE.any];

pub const LOOP: Key<LoopChoice> = Key::list(
    "loop",
    "SPEC",
    "A way of waiting, such as pause:{2,20}us+futex; repeatable. `default` is the experiment's own set",
)
.or("default");
pub const WINDOW: Key<WindowTime> = Key::one(
    "window",
    "TIME",
    "The length of every window [default: --min-window, more for slow rates and meters]",
);
pub const MIN_WINDOW: Key<WindowTime> = Key::one(
    "min-window",
    "TIME",
    "The shortest window, without --window",
)
.or("200ms");
pub const SETTLE: Key<Time<0, MAX_WINDOW_NS>> = Key::one(
    "settle",
    "TIME",
    "How long the load runs before each window [default: 150ms, more for slow meters]",
);

pub const WHOLE_RUN: &[AnyKey] = &[
    ROUNDS.any,
    SEED.any,
    CPUS.any,
    METER.any,
    SENSOR.any,
    REQUIRE_METER.any,
    TURBOSTAT.any,
    COUNTERS.any,
];

pub const ROUNDS: Key<Whole<1, 10_000>> =
    Key::one("rounds", "N", "How often every cell runs").or("6");
pub const SEED: Key<Whole<0, { usize::MAX }>> = Key::one(
    "seed",
    "N",
    "Fixes the order of windows and the arrival times [default: random]",
);
pub const CPUS: Key<CpuId> = Key::list(
    "cpus",
    "LIST",
    "The CPUs to choose from, such as 2-5,8 [default: the affinity mask]",
);
pub const METER: Key<MeterName> = Key::one(
    "meter",
    "NAME",
    "auto, powercap, perf, hwmon, simulated or none",
)
.or("auto");
pub const SENSOR: Key<String> = Key::one(
    "sensor",
    "NAME",
    "The hwmon sensor that measures the CPU, as `spinwatt doctor` lists it",
);
pub const REQUIRE_METER: Key<bool> =
    Key::switch("require-meter", "Stop if there is no energy meter");
pub const TURBOSTAT: Key<bool> = Key::switch(
    "turbostat",
    "Run turbostat beside the measurement, and compare package energy",
);
pub const COUNTERS: Key<Counters> = Key::one(
    "counters",
    "on|off",
    "Whether to open perf counters. The kernel saves them at each switch, inside the timed wakeup",
)
.or("on");

/// These say what to do with a run. They are not part of what is measured, so no stored plan has them.
pub const OUTPUT: &[AnyKey] = &[LABEL.any, OUT.any, RESUME.any, DRY_RUN.any, NO_ANALYZE.any];

pub const LABEL: Key<String> = Key::one(
    "label",
    "NAME",
    "The run's name in tables and figures [default: the microarchitecture]",
);
pub const OUT: Key<String> = Key::one(
    "out",
    "DIR",
    "The run folder [default: a new one under runs/]",
);
pub const RESUME: Key<bool> = Key::switch(
    "resume",
    "Go on with the run in --out, from its last whole round",
);
pub const DRY_RUN: Key<bool> = Key::switch(
    "dry-run",
    "Print the cells, their CPUs and the duration, and measure nothing",
);
pub const NO_ANALYZE: Key<bool> = Key::switch("no-analyze", "Measure only");

/// On the command line these are the words without a flag.
pub const EXPERIMENTS: Key<String> = Key::list("experiments", "EXPERIMENT", "What to measure");

choice!(Counters, "setting of the counters" { On = "on", Off = "off" });

#[derive(Clone)]
pub struct MeterName(pub &'static str);

impl Value for MeterName {
    fn parse(text: &str) -> Result<Self, String> {
        choose("meter", text, meter::NAMES).map(|index| MeterName(meter::NAMES[index]))
    }

    fn canonical(&self) -> toml::Value {
        self.0.into()
    }
}

#[derive(Clone)]
pub struct CpuId(pub usize);

impl Value for CpuId {
    fn parse(text: &str) -> Result<Self, String> {
        Self::parse_list(text).map(|cpus| cpus[0].clone())
    }

    fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        let cpus = host::parse_cpu_list(text).map_err(|error| format!("{error:#}"))?;
        Ok(cpus.into_iter().map(CpuId).collect())
    }

    fn canonical(&self) -> toml::Value {
        (self.0 as i64).into()
    }
}
