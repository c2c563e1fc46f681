//! What the manifest says of a run before its first window.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde_json::{json, to_value};
use sha2::{Digest, Sha256};
use spinwatt_loops::{clock, format_duration, library_versions, wait_facts};

use super::Job;
use crate::design::{Block, Design};
use crate::host::{Host, Root, allowed_cpus, set_affinity};
use crate::meter::Selection;
use crate::plan::Study;
use crate::runner::clocks_agree;
use crate::store::{FORMAT_VERSION, Manifest, Status};

pub fn manifest(job: &Job, host: &Host, chosen: &Selection) -> Result<Manifest> {
    let (plan, design) = (&job.plan, &job.design);
    let started = jiff::Timestamp::now();
    let default_label = host.microarchitecture.as_ref().unwrap_or(&host.cpu_model);
    Ok(Manifest {
        format_version: FORMAT_VERSION,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        binary_sha256: file_sha256(Path::new("/proc/self/exe"))?,
        run_id: format!(
            "{}-{:08x}",
            started.strftime("%Y%m%dT%H%M%SZ"),
            rand::random::<u32>()
        ),
        label: job.label.as_ref().unwrap_or(default_label).clone(),
        status: Status::Running,
        started_utc: now_utc(),
        resumed_utc: Vec::new(),
        finished_utc: None,
        command: std::env::args_os()
            .map(|word| word.to_string_lossy().into_owned())
            .collect(),
        seed: plan.seed,
        rounds: plan.rounds,
        windows_per_round: design.windows_per_round() as u64,
        plan_name: job.plan_name.clone(),
        plan: to_value(plan.table_with(|study| as_laid_out(study, design)))?,
        plan_toml: plan.to_toml(),
        trace_sha256: plan
            .trace
            .as_ref()
            .map(|trace| sha256(trace.to_text().as_bytes()))
            .transpose()?,
        allowed_cpus: job.seating.usable_ids(),
        host: to_value(host)?,
        clock: json!({
            "name": clock::NAME,
            "ticks_per_second": clock::ticks_per_second(),
            "resolution_ns": clock::resolution_ns(),
            "synchronised": clocks_agree(&Root::live()),
        }),
        calibration: calibrate(job)?,
        wait_facts: to_value(wait_facts())?,
        libraries: to_value(library_versions())?,
        plugins: plugin_hashes(design)?,
        meter: chosen.meter.name().to_owned(),
        meter_description: chosen.meter.describe(),
        meters: to_value(&chosen.statuses)?,
        skipped: design.skipped.clone(),
        warnings: [chosen.warnings.clone(), job.warnings(host)].concat(),
        turbostat: serde_json::Value::Null,
    })
}

/// On the lead's CPU, since the cores of a hybrid host differ.
fn calibrate(job: &Job) -> Result<BTreeMap<String, f64>> {
    let found_cpus = allowed_cpus()?;
    set_affinity(&[job.seating.lead.id])?;
    let experiments = job.plan.studies.iter().map(|study| study.experiment);
    let values = experiments.flat_map(|experiment| experiment.calibrate());
    let values = values
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    set_affinity(&found_cpus)?;
    Ok(values)
}

pub fn now_utc() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// What this host will do to these blocks.
pub fn host_warnings(design: &Design, root: &Root, host: &Host) -> Vec<String> {
    let any = |applies: fn(&Block) -> bool| design.blocks.iter().any(applies);
    let mut warnings = Vec::new();
    if any(|block| block.keys.rate.is_some()) && !clocks_agree(root) {
        warnings.push(
            "the kernel does not trust the TSC to agree between CPUs, so latencies will be empty"
                .to_owned(),
        );
    }
    if any(|block| block.tuning.idle_latency.is_some())
        && host
            .idle_driver
            .as_deref()
            .is_none_or(|driver| driver == "none")
    {
        warnings
            .push("--idle-latency changes nothing here: the host has no cpuidle driver".to_owned());
    }
    let limits = [
        (
            host.idle_limit_us,
            "another program, such as tuned, holds /dev/cpu_dma_latency at",
        ),
        (
            host.resume_latency_us,
            "a CPU's pm_qos_resume_latency_us is",
        ),
    ];
    for (limit_us, cause) in limits {
        warnings.extend(limit_us.map(|limit_us| format!(
            "{cause} {limit_us} us. Idle states that wake slower stay out of reach, under the idle latency `any` too"
        )));
    }
    if any(|block| block.flags.contains(&"spread_by_rig")) {
        warnings.push("the kernel moves no thread between isolated CPUs, so unpinned threads are pinned in turn: their rows are flagged spread_by_rig".to_owned());
    }
    if any(|block| block.is_real_time() && block.tuning.timer_slack.is_some()) {
        warnings.push(
            "--timer-slack changes nothing under --policy fifo: real-time threads have no slack"
                .to_owned(),
        );
    }
    let loops = design
        .blocks
        .iter()
        .flat_map(|block| &block.loops)
        .unique_by(|wait| wait.spec());
    for wait in loops.filter(|wait| wait.does_not_wait()) {
        warnings.push(format!(
            "`{}` is offered here, but returns at once: its rows are flagged does_not_wait",
            wait.spec()
        ));
    }
    warnings
}

/// A study's keys, with what it left to the host filled in.
fn as_laid_out(study: &Study, design: &Design) -> toml::Table {
    let blocks = || {
        design
            .blocks
            .iter()
            .filter(|block| block.experiment.name() == study.experiment.name())
    };
    let counts = |count: fn(&Block) -> Option<usize>| {
        blocks()
            .filter_map(count)
            .unique()
            .map(|n| n as i64)
            .collect_vec()
    };
    let loops = blocks()
        .flat_map(|block| &block.loops)
        .map(|wait| wait.spec().to_string());
    let placements = blocks().filter_map(|block| Some(block.keys.placement?.to_string()));
    let mut keys = study.canonical.clone();
    let mut fill = |key: &str, values: toml::Value| {
        if values.as_array().is_none_or(|values| !values.is_empty()) {
            keys.insert(key.to_owned(), values);
        }
    };
    fill("loop", loops.unique().collect_vec().into());
    fill("placement", placements.unique().collect_vec().into());
    fill("waiters", counts(|block| block.keys.waiters).into());
    fill("threads", counts(|block| block.keys.threads).into());
    if let Some(shortest) = blocks().min_by_key(|block| block.window) {
        fill("window", format_duration(shortest.window).into());
        fill("settle", format_duration(shortest.settle).into());
    }
    keys
}

fn plugin_hashes(design: &Design) -> Result<BTreeMap<String, String>> {
    let loops = design.blocks.iter().flat_map(|block| &block.loops);
    let paths = loops.filter_map(|wait| wait.spec().plugin_path()).unique();
    paths
        .map(|path| Ok((path.display().to_string(), file_sha256(path)?)))
        .collect()
}

fn file_sha256(path: &Path) -> Result<String> {
    File::open(path)
        .and_then(sha256)
        .with_context(|| format!("cannot read {}", path.display()))
}

fn sha256(mut content: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut content, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}
