//! The experiments that have something to tune, and the load of each where the user names none.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;

use crate::experiment::{Experiment, Experiments};
use crate::plan::{Source, read_plan_text};

pub struct Tunable {
    pub name: &'static str,
    pub has_latency: bool,
    pub has_throughput: bool,
    /// The keys that `measure` sweeps by default, each with the one value that a search takes.
    usual_load: &'static [(&'static str, &'static str)],
}

const ONE_FOR_EACH_CPU: &str = "";
#[rustfmt::skip]
pub const ALL: &[Tunable] = &[
    Tunable { name: "wake",    has_latency: true,  has_throughput: false, usual_load: &[("rate", "10k")] },
    Tunable { name: "queue",   has_latency: true,  has_throughput: false, usual_load: &[("rate", "10k")] },
    Tunable { name: "barrier", has_latency: true,  has_throughput: true,  usual_load: &[("threads", ONE_FOR_EACH_CPU), ("lag", "100us")] },
    Tunable { name: "pool",    has_latency: false, has_throughput: true,  usual_load: &[("threads", ONE_FOR_EACH_CPU), ("task", "1us")] },
    Tunable { name: "program", has_latency: false, has_throughput: true,  usual_load: &[] },
];

pub fn among(experiments: Experiments<'_>) -> Vec<&dyn Experiment> {
    ALL.iter().map(|own| experiments.named(own.name)).collect()
}

/// For a name that came from this list.
pub fn named(name: &str) -> &'static Tunable {
    let found = ALL.iter().find(|own| own.name == name);
    found.expect("the experiment is listed")
}

impl Tunable {
    pub fn usual_load(&self, cpus: usize) -> impl Iterator<Item = (&'static str, String)> {
        self.usual_load
            .iter()
            .map(move |&(key, value)| match value {
                ONE_FOR_EACH_CPU => (key, cpus.max(2).to_string()),
                value => (key, value.to_owned()),
            })
    }
}

/// A plan to put under the flags.
pub fn usual_loads(experiments: Experiments, cpus: usize) -> Result<Source> {
    let line = |own: &Tunable, (key, value)| format!("{}.{key} = '{value}'", own.name);
    let lines = ALL
        .iter()
        .flat_map(|own| own.usual_load(cpus).map(move |entry| line(own, entry)));
    read_plan_text(
        &{ lines }.join("\n"),
        Path::new("tune"),
        &experiments.keys(),
    )
}
