//! `spinwatt doctor`: what a host can measure, what will disturb it, and the command that fixes each.

mod abilities;
mod check;
mod clocks;
mod disturbances;
mod load_test;
mod meter_access;
mod save;
mod self_test;
mod text;
mod tuning;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use crate::host::{Host, Root};
use crate::meter::{self, Status};
use crate::settings::HostLock;
use crate::{bad_input, say};
use check::{Check, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Examine a recorded host: read DIR/sys and DIR/proc, and skip the self-test
    #[arg(long, value_name = "DIR")]
    host_root: Option<PathBuf>,
    /// Also record this host in DIR for a bug report, without its name or serial numbers
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Take this hwmon sensor as the package, as `measure --sensor` would
    #[arg(long, value_name = "CHIP/LABEL")]
    sensor: Option<String>,
}

#[derive(Serialize)]
struct Report {
    host: Host,
    /// The meter that `measure` would use.
    meter: Option<&'static str>,
    meters: Vec<MeterReport>,
    checks: Vec<Check>,
    self_test: Option<self_test::Figures>,
}

#[derive(Serialize)]
struct MeterReport {
    #[serde(flatten)]
    status: Status,
    description: Option<serde_json::Value>,
}

pub fn run(args: Args) -> Result<()> {
    let root = match &args.host_root {
        Some(folder) if !folder.is_dir() => {
            return Err(bad_input!(
                "--host-root {} is not a folder",
                folder.display()
            ));
        }
        Some(folder) => Root::at(folder),
        None => Root::live(),
    };
    if let Some(folder) = &args.save {
        save::check_unused(folder)?;
    }
    let mut report = examine(&root, args.sensor.as_deref())?;
    let output = if args.json {
        report.json()?
    } else {
        text::render(&report, &root)
    };
    if let Some(folder) = &args.save {
        report.host.hostname = None;
        save::record(&root, folder, &report.json()?)?;
        say!("recorded this host in {}", folder.display());
    }
    Ok(io::stdout().write_all(output.as_bytes())?)
}

fn examine(root: &Root, sensor: Option<&str>) -> Result<Report> {
    let mut host = Host::read(root)?;
    if !root.is_live() {
        host.idle_limit_us = host.idle_limit_us.or(save::recorded_idle_limit_us(root));
    }
    let mut trials = meter::try_all(root, &host, sensor)?;
    let meters = trials.iter().map(|trial| MeterReport {
        status: trial.status.clone(),
        description: trial.description.clone(),
    });
    let meters = meters.collect();
    if sensor.is_some() {
        trials.retain(|trial| trial.status.name == "hwmon");
    }
    let meter = trials
        .iter()
        .find(|trial| trial.status.usable)
        .map(|trial| trial.status.name);

    let mut checks = meter_access::checks(root, &host, &trials);
    checks.extend(abilities::checks(root, &host)?);
    checks.extend(tuning::checks(root, &host));
    checks.extend(disturbances::checks(root, &host));
    let mut self_test = None;
    if let Some(run) = root.is_live().then(HostLock::owner).flatten() {
        let finding = format!(
            "The self-test is skipped, since it would spoil a measurement in progress: {run}."
        );
        checks.push(Verdict::Warn.of("measurement", finding));
    } else if root.is_live() {
        let working = trials.into_iter().filter_map(|trial| trial.meter).collect();
        self_test = Some(self_test::run(&host, working, &mut checks)?);
    }
    Ok(Report {
        host,
        meter,
        meters,
        checks,
        self_test,
    })
}

impl Report {
    fn json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }
}
