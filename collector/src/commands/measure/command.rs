//! The steps of `measure`, in their order.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ArgMatches;

use super::measurement::Measurement;
use super::plugin_guard::PluginGuard;
use super::{analysis, describe, dry_run, flags, resume, rounds, sudo, target_host};
use crate::commands::request::Shown;
use crate::experiment::Experiments;
use crate::host::Host;
use crate::meter::Denied;
use crate::plan::keys::{ALL, DRY_RUN, LABEL, NO_ANALYZE, NO_FIGURES, OUT, OUTPUT, RESUME, ROUNDS};
use crate::plan::{read_named_plan, read_values};
use crate::settings::{HostLock, Settings};
use crate::store::{self, Manifest};
use crate::{bad_input, say};

const BUILT_IN_PLANS: &[(&str, &str)] = &[
    ("quick", include_str!("plans/quick.toml")),
    ("paper", include_str!("plans/paper.toml")),
    ("classics", include_str!("plans/classics.toml")),
    ("runtimes", include_str!("plans/runtimes.toml")),
];

pub fn run(matches: &ArgMatches, experiments: Experiments) -> Result<()> {
    let plan_name = matches.get_one::<String>(flags::PLAN).cloned();
    let read_plan = |name| read_named_plan(name, BUILT_IN_PLANS, &experiments.keys());
    let mut sources = Vec::from_iter(plan_name.as_deref().map(read_plan).transpose()?);
    sources.push(flags::source(matches, experiments));
    let output = read_values(&sources, None, OUTPUT)?;
    let out = output.one(&OUT).map(PathBuf::from);
    let earlier = match (output.get(&RESUME), &out) {
        (false, _) => None,
        (true, Some(out)) => Some(resume::stack_stored_plan(out, experiments, &mut sources)?),
        (true, None) => {
            return Err(bad_input!(
                "--resume needs --out RUN, the run to go on with"
            ));
        }
    };
    let mut rounds = None;
    if let (Some(earlier), Some(flags)) = (&earlier, sources.last_mut()) {
        rounds = Some(resume::rounds(earlier, flags.take(&ROUNDS.any))?);
    }
    let plan = experiments.read_plan(&sources)?;
    let out = out.unwrap_or_else(new_folder_name);
    if earlier.is_none() {
        store::check_free(&out, &plan.input_names())?;
    }

    let saved_host = matches.get_one::<PathBuf>(flags::HOST_ROOT);
    let saved_host = saved_host.map(PathBuf::as_path);
    let (target, host) = target_host::find(&plan, saved_host, output.get(&DRY_RUN))?;
    let guard = PluginGuard::start(&plan, &out)?;
    let mut measurement = Measurement {
        rounds: rounds.unwrap_or(plan.rounds()),
        // A plan that does not fit is refused at once, before the host is locked or a meter tried.
        design: experiments.lay_out(&plan, &target)?,
        experiments,
        plan,
        plan_name,
        label: output.one(&LABEL),
        target,
        out: out.clone(),
    };
    measurement.check_samples()?;
    if output.get(&DRY_RUN) {
        // That the meter is locked stops no dry run.
        let chosen = measurement.choose_meter(&host);
        let of_meter = chosen.map_or_else(|error| vec![format!("{error:#}")], |it| it.warnings);
        for warning in [of_meter, measurement.warnings(&host)].concat() {
            say!("warning: {warning}");
        }
        return dry_run::print(&measurement);
    }
    match collect(measurement, earlier, &guard) {
        Err(failure) if failure.is::<Denied>() && sudo::can_ask() => sudo::offer(&failure, &out)?,
        outcome => outcome?,
    }
    drop(guard);
    let shown = Shown {
        no_figures: output.get(&NO_FIGURES),
        show_all: output.get(&ALL),
    };
    analysis::finish(&out, (!output.get(&NO_ANALYZE)).then_some(shown))
}

/// Checks all that can be checked before anything is written, then measures.
fn collect(
    mut measurement: Measurement,
    earlier: Option<Manifest>,
    guard: &PluginGuard,
) -> Result<()> {
    // The lock puts back a killed run's settings, so the host is read again under it.
    let lock = HostLock::acquire(&measurement.out)?;
    let root = measurement.target.root.clone();
    let host = Host::read(&root)?;
    let governors = measurement.check_settings()?;
    let chosen = measurement.choose_meter(&host)?;
    let mut manifest = describe::manifest(&measurement, &host, &chosen)?;
    if let Some(earlier) = earlier {
        manifest = resume::continued(earlier, manifest, &measurement)?;
    }
    let mut settings = Settings::new(&root, &lock);
    settings.load_governors(&governors)?;
    rounds::run(&measurement, manifest, host, chosen.meter, settings, guard)
}

/// `runs/` and the time, with a number if that is taken.
pub fn new_folder_name() -> PathBuf {
    let stamp = jiff::Timestamp::now().strftime("%Y-%m-%d-%H%M%S");
    let numbered = (2..).map(|number| format!("{stamp}-{number}"));
    let names = [stamp.to_string()].into_iter().chain(numbered);
    let mut paths = names.map(|name| Path::new("runs").join(name));
    paths.find(|path| !path.exists()).unwrap_or_default()
}
