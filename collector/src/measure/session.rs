//! The rounds of one sitting, from the first file written to the final manifest.

use anyhow::{Result, anyhow};

use super::describe::now_utc;
use super::progress::{Progress, spoken};
use super::{Job, quoted};
use crate::error::Stopped;
use crate::host::Host;
use crate::meter::Meter;
use crate::runner::{Rig, Stop};
use crate::say;
use crate::settings::Settings;
use crate::store::{
    Folder, Manifest, PLAN_FILE, Status, TRACE_FILE, TURBOSTAT_FILE, Tables, owner,
};
use crate::turbostat::Turbostat;

pub fn run(
    job: &Job,
    mut manifest: Manifest,
    host: Host,
    meter: Box<dyn Meter>,
    mut settings: Settings,
) -> Result<()> {
    if manifest.status == Status::Complete {
        say!(
            "{} is complete: there is nothing left to measure",
            job.out.display()
        );
        return Ok(());
    }
    let stop = Stop::on_signals()?;
    let (folder, mut tables) = open_folder(job, &manifest)?;
    let turbostat = start_turbostat(job, &mut manifest);
    manifest
        .warnings
        .iter()
        .for_each(|warning| say!("warning: {warning}"));
    job.design.skipped_lines().for_each(|line| say!("{line}"));

    let mut rig = Rig::new(&job.plan, host, meter, job.seating.lead.id, stop.clone())?;
    rig.turbostat = turbostat;
    rig.calibration = manifest.calibration.clone();
    if !manifest.resumed_utc.is_empty() {
        rig.earlier_s = jiff::Timestamp::now()
            .duration_since(manifest.started_utc.parse()?)
            .as_secs_f64();
    }
    let measured = measure_rounds(job, &mut rig, &mut tables, &mut settings);
    let restored = settings.restore();
    if let Some(agreement) = rig.turbostat.take().map(Turbostat::finish) {
        say!("{agreement}");
        manifest.turbostat = serde_json::to_value(agreement)?;
    }

    let planned = manifest.rounds * manifest.windows_per_round;
    let is_complete = tables.committed == planned;
    manifest.status = if is_complete {
        Status::Complete
    } else {
        Status::Interrupted
    };
    manifest.finished_utc = is_complete.then(now_utc);
    let saved = tables.sync().and_then(|()| folder.save_manifest(&manifest));
    let run = quoted(&job.out);
    let kept = format!(
        "{} of {planned} windows are kept in {run}.\n  Go on:   spinwatt measure --resume --out {run}\n  Analyse: spinwatt analyze {run}",
        tables.committed
    );
    measured
        .and(restored)
        .and(saved)
        .map_err(|failure| anyhow!("{failure:#}\n{kept}"))?;
    match stop.signal() {
        Some(signal) => Err(Stopped {
            signal,
            message: kept,
        }
        .into()),
        None => Ok(()),
    }
}

/// The manifest comes first: once it exists, `--resume` can make the rest.
fn open_folder(job: &Job, manifest: &Manifest) -> Result<(Folder, Tables)> {
    let is_new = manifest.resumed_utc.is_empty();
    let folder = if is_new {
        Folder::create(&job.out)?
    } else {
        Folder::lock(&job.out)?
    };
    if is_new {
        folder.save_manifest(manifest)?;
    }
    let trace = job
        .plan
        .trace
        .as_ref()
        .map(|trace| (TRACE_FILE, trace.to_text()));
    for (name, text) in trace
        .into_iter()
        .chain([(PLAN_FILE, manifest.plan_toml.clone())])
    {
        if !folder.path.join(name).exists() {
            folder.replace(name, &text)?;
        }
    }
    // Cutting the partial round may free the space that the manifest needs.
    let tables = Tables::open(&folder, manifest.windows_per_round)?;
    if !is_new {
        folder.save_manifest(manifest)?;
    }
    Ok((folder, tables))
}

fn start_turbostat(job: &Job, manifest: &mut Manifest) -> Option<Turbostat> {
    let log = job.out.join(TURBOSTAT_FILE);
    let started = job.plan.turbostat.then(|| Turbostat::start(&log))?;
    owner::give(&log);
    started
        .map_err(|failure| manifest.warn(format!("going on without turbostat: {failure:#}")))
        .ok()
}

/// Ends early, and well, if a signal asks for that.
fn measure_rounds(
    job: &Job,
    rig: &mut Rig,
    tables: &mut Tables,
    settings: &mut Settings,
) -> Result<()> {
    let (plan, design) = (&job.plan, &job.design);
    let rounds = tables.committed / design.windows_per_round() as u64..plan.rounds;
    let time_left = design.time_per_round() * (rounds.end - rounds.start) as u32;
    say!(
        "Measuring into {}, for about {}",
        job.out.display(),
        spoken(time_left)
    );
    let mut progress = Progress::new(time_left, plan.rounds);
    for slot in rounds.flat_map(|round| design.round(plan.seed, round)) {
        progress.show(&slot);
        settings.apply(
            slot.block.tuning.governor.as_deref(),
            slot.block.tuning.idle_latency,
        )?;
        let Some(record) = rig.measure(&slot, tables.committed)? else {
            break;
        };
        tables.commit(record)?;
    }
    Ok(())
}
