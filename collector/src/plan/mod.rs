//! A plan: what the user asked for, before it meets a host.

mod flags;
mod loop_choice;
mod reader;
mod source;
mod study;
mod text_file;
mod trace;
mod trace_table;
mod trace_time;
mod value;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

pub use flags::Flags;
pub use loop_choice::LoopChoice;
use reader::Reader;
pub use source::Source;
pub use study::{MAX_WINDOW_NS, Study};
pub use trace::Trace;
pub use value::{Arrival, Pace, Placement, Policy, ProfilingTimer, Rate, choose};
use value::{Counters, Value, Whole};

use crate::{bad_input, experiment, host, meter, store};

/// The keys that say what to do with a run. They are not part of what is measured.
pub struct Handling {
    pub label: Option<String>,
    pub out: Option<PathBuf>,
    pub resume: bool,
    pub dry_run: bool,
    pub no_analyze: bool,
}

impl Handling {
    pub fn read(sources: &[Source]) -> Result<Handling> {
        let mut reader = Reader::new(sources, None);
        Ok(Handling {
            label: reader.one("label")?,
            out: reader.one::<String>("out")?.map(PathBuf::from),
            resume: reader.one_or("resume", false)?,
            dry_run: reader.one_or("dry-run", false)?,
            no_analyze: reader.one_or("no-analyze", false)?,
        })
    }
}

pub struct Plan {
    pub studies: Vec<Study>,
    pub rounds: u64,
    pub seed: u64,
    pub cpus: Option<Vec<usize>>,
    pub meter: &'static str,
    pub sensor: Option<String>,
    pub require_meter: bool,
    pub turbostat: bool,
    pub has_counters: bool,
    pub trace: Option<Arc<Trace>>,
    pub warnings: Vec<String>,
    canonical: toml::Table,
}

impl Plan {
    /// Later sources override earlier ones.
    pub fn read(sources: &[Source]) -> Result<Plan> {
        let mut reader = Reader::new(sources, None);
        let chosen: Vec<ExperimentName> = reader.list_or("experiments", "wake")?;
        let mut studies = Vec::new();
        for ExperimentName(name) in &chosen {
            studies.push(Study::read(
                sources,
                experiment::named(name).map_err(anyhow::Error::msg)?,
            )?);
        }
        // A wrong value is an error even in the table of an experiment that does not run.
        for experiment in experiment::ALL {
            Study::read(sources, experiment)?;
        }
        let mut warnings = unused_flags(&reader, &studies);
        let trace = read_trace(sources, &mut studies, &mut warnings)?;
        if trace.is_some() {
            reader
                .canonical
                .insert("trace".to_owned(), store::TRACE_FILE.into());
        }
        Ok(Plan {
            studies,
            rounds: reader.one_or("rounds", Whole::<1, 10_000>(6))?.0,
            seed: reader
                .one_or(
                    "seed",
                    Whole::<0, { u64::MAX }>(rand::random::<u32>().into()),
                )?
                .0,
            cpus: reader
                .list::<CpuId>("cpus")?
                .map(|cpus| cpus.iter().map(|cpu| cpu.0).collect()),
            meter: reader.one_or("meter", MeterName("auto"))?.0,
            sensor: reader.one("sensor")?,
            require_meter: reader.one_or("require-meter", false)?,
            turbostat: reader.one_or("turbostat", false)?,
            has_counters: reader.one_or("counters", Counters::On)? == Counters::On,
            trace,
            warnings,
            canonical: reader.canonical,
        })
    }

    /// The whole plan as a plan file, defaults included. What depends on the host stays open.
    pub fn to_toml(&self) -> String {
        self.table_with(|study| study.canonical.clone()).to_string()
    }

    /// The plan's keys. One on which the experiments differ goes in a table for each.
    pub fn table_with(&self, keys_of: impl Fn(&Study) -> toml::Table) -> toml::Table {
        let own: Vec<_> = self
            .studies
            .iter()
            .map(|study| (study.experiment, keys_of(study)))
            .collect();
        let mut table = self.canonical.clone();
        for (experiment, keys) in &own {
            let mut differing = toml::Table::new();
            for (key, value) in keys {
                let mut readers = own.iter().filter(|(other, _)| study::reads(*other, key));
                let shared = readers.all(|(_, theirs)| theirs.get(key) == Some(value));
                if shared { &mut table } else { &mut differing }.insert(key.clone(), value.clone());
            }
            if !differing.is_empty() {
                table.insert(experiment.name().to_owned(), differing.into());
            }
        }
        table
    }
}

fn unused_flags(reader: &Reader, studies: &[Study]) -> Vec<String> {
    let is_flag = |key: &str| {
        reader
            .given(key)
            .is_some_and(|given| given[0].origin.starts_with("--"))
    };
    let is_read = |key: &str| {
        studies
            .iter()
            .any(|study| study::reads(study.experiment, key))
    };
    let unused = study::KEYS
        .iter()
        .chain(&["trace"])
        .filter(|key| is_flag(key) && !is_read(key));
    unused
        .map(|key| format!("--{key} has no effect: none of the chosen experiments uses it"))
        .collect()
}

/// Reads the trace, which then takes the place of the rates and arrivals.
fn read_trace(
    sources: &[Source],
    studies: &mut [Study],
    warnings: &mut Vec<String>,
) -> Result<Option<Arc<Trace>>> {
    let mut reader = Reader::new(sources, None);
    let Some(study) = studies
        .iter_mut()
        .find(|study| study::reads(study.experiment, "trace"))
    else {
        return Ok(None);
    };
    let Some(path) = reader.one::<String>("trace")? else {
        if study.arrivals.contains(&Arrival::Trace) {
            return Err(bad_input!("the arrival `trace` needs --trace FILE"));
        }
        return Ok(None);
    };
    if reader
        .given("rate")
        .is_some_and(|given| given[0].origin == "--rate")
    {
        return Err(bad_input!(
            "--rate does not go with the plan's trace, which sets its own rate"
        ));
    }
    study.arrivals = vec![Arrival::Trace];
    study.canonical.remove("rate");
    study
        .canonical
        .insert("arrival".to_owned(), vec!["trace"].into());
    let column = reader.one::<String>("trace-column")?;
    let trace = Trace::read(
        Path::new(&path),
        column.as_deref(),
        reader.one("trace-unit")?,
        warnings,
    )?;
    Ok(Some(Arc::new(trace)))
}

#[derive(PartialEq)]
struct ExperimentName(&'static str);

impl Value for ExperimentName {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(ExperimentName(experiment::named(text)?.name()))
    }

    fn canonical(&self) -> toml::Value {
        self.0.into()
    }
}

#[derive(PartialEq)]
struct MeterName(&'static str);

impl Value for MeterName {
    fn parse(text: &str) -> Result<Self, String> {
        Ok(MeterName(
            meter::NAMES[choose("meter", text, meter::NAMES)?],
        ))
    }

    fn canonical(&self) -> toml::Value {
        self.0.into()
    }
}

#[derive(PartialEq)]
struct CpuId(usize);

impl Value for CpuId {
    fn parse(text: &str) -> Result<Self, String> {
        text.parse()
            .map(CpuId)
            .map_err(|_| format!("`{text}` is not a CPU's number"))
    }

    fn parse_list(text: &str) -> Result<Vec<Self>, String> {
        match host::parse_cpu_list(text) {
            Ok(cpus) if cpus.is_empty() => Err("the list of CPUs is empty".to_owned()),
            Ok(cpus) => Ok(cpus.into_iter().map(CpuId).collect()),
            Err(error) => Err(format!("{error:#}")),
        }
    }

    fn canonical(&self) -> toml::Value {
        (self.0 as i64).into()
    }
}
