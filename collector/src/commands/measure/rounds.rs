//! The rounds of one call, from the first file written to the final manifest.

use anyhow::{Result, anyhow};

use super::columns;
use super::describe::now_utc;
use super::measurement::{Measurement, quoted};
use super::progress::{Progress, spoken};
use crate::host::Host;
use crate::logs::live_turbostat::Turbostat;
use crate::meter::Meter;
use crate::plan::keys::TURBOSTAT;
use crate::plan::settings::GOVERNOR;
use crate::runner::{RunState, Stop, measure_window};
use crate::say;
use crate::settings::Settings;
use crate::store::{Folder, Manifest, PLAN_FILE, Status, TURBOSTAT_FILE, Tables, owner};
use crate::vocabulary::Stopped;

pub fn run(
    measurement: &Measurement,
    mut manifest: Manifest,
    host: Host,
    meter: Box<dyn Meter>,
    mut settings: Settings,
) -> Result<()> {
    if manifest.status == Status::Complete {
        say!(
            "{} is complete: there is nothing left to measure",
            measurement.out.display()
        );
        return Ok(());
    }
    let stop = Stop::on_signals()?;
    let (folder, mut tables) = open_folder(measurement, &manifest)?;
    let turbostat = start_turbostat(measurement, &mut manifest);
    manifest
        .warnings
        .iter()
        .for_each(|warning| say!("warning: {warning}"));
    measurement
        .design
        .skipped_lines()
        .for_each(|line| say!("{line}"));

    let mut state = RunState::new(
        &measurement.plan,
        host,
        meter,
        measurement.target.cpus.lead.id,
        stop.clone(),
    )?;
    state.turbostat = turbostat;
    state.calibration = manifest.calibration.clone();
    if !manifest.resumed_utc.is_empty() {
        let since_start = jiff::Timestamp::now().duration_since(manifest.started_utc.parse()?);
        state.earlier = since_start.try_into().unwrap_or_default();
    }
    let measured = measure_rounds(measurement, &mut state, &mut tables, &mut settings);
    let restored = settings.restore();
    if let Some(agreement) = state.turbostat.take().map(Turbostat::finish) {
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
    let run = quoted(&measurement.out);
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
fn open_folder(measurement: &Measurement, manifest: &Manifest) -> Result<(Folder, Tables)> {
    let is_new = manifest.resumed_utc.is_empty();
    let folder = if is_new {
        Folder::create(&measurement.out, &measurement.plan.input_names())?
    } else {
        Folder::lock(&measurement.out)?
    };
    if is_new {
        folder.save_manifest(manifest)?;
    }
    let inputs = measurement
        .plan
        .inputs()
        .map(|(_, it)| (it.file_name(), it.to_text()));
    for (name, text) in inputs.chain([(PLAN_FILE, manifest.plan_toml.clone())]) {
        if !folder.path.join(name).exists() {
            folder.replace(name, &text)?;
        }
    }
    // Cutting the partial round may free the space that the manifest needs.
    let tables = Tables::open(
        &folder.path,
        columns::of_windows(measurement.experiments),
        manifest.windows_per_round,
    )?;
    if !is_new {
        folder.save_manifest(manifest)?;
    }
    Ok((folder, tables))
}

fn start_turbostat(measurement: &Measurement, manifest: &mut Manifest) -> Option<Turbostat> {
    let log = measurement.out.join(TURBOSTAT_FILE);
    let started = measurement
        .plan
        .values
        .get(&TURBOSTAT)
        .then(|| Turbostat::start(&log))?;
    owner::give(&log);
    started
        .map_err(|failure| manifest.warn(format!("going on without turbostat: {failure:#}")))
        .ok()
}

/// Ends early, and well, if a signal asks for that.
fn measure_rounds(
    measurement: &Measurement,
    state: &mut RunState,
    tables: &mut Tables,
    settings: &mut Settings,
) -> Result<()> {
    let (plan, design) = (&measurement.plan, &measurement.design);
    let rounds = tables.committed / design.windows_per_round() as u64..plan.rounds();
    let time_left = design.time_per_round() * (rounds.end - rounds.start) as u32;
    say!(
        "Measuring into {}, for about {}",
        measurement.out.display(),
        spoken(time_left)
    );
    let mut progress = Progress::new(time_left, plan.rounds());
    for planned in rounds.flat_map(|round| design.round(plan.seed(), round)) {
        progress.show(&planned);
        let (block, id) = (planned.block, tables.committed);
        settings.apply(
            block.settings.one(&GOVERNOR).as_deref(),
            block.idle_latency(),
        )?;
        let experiment = measurement.experiments.named(block.experiment);
        let Some(record) = measure_window(state, &planned, id, |it| experiment.run(it))? else {
            break;
        };
        tables.commit(record)?;
    }
    Ok(())
}
