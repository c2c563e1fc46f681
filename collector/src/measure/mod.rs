//! `spinwatt measure`: from a plan to a run folder and its analysis.

mod describe;
mod dry_run;
mod handoff;
mod progress;
mod resume;
mod session;
mod sudo;
mod target_host;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use crate::design::{Design, Seating};
use crate::host::{Host, Root};
use crate::meter::{self, Denied, Selection};
use crate::plan::{Flags, Handling, Plan, Source};
use crate::runner::RealTime;
use crate::settings::{HostLock, Settings};
use crate::store::{self, Manifest};
use crate::{bad_input, say};

#[derive(clap::Args)]
#[command(args_override_self = true, allow_negative_numbers = true)]
pub struct Args {
    /// quick, paper, classics, or a TOML file whose keys are these flags' names. Flags override it
    #[arg(long, value_name = "NAME|FILE")]
    plan: Option<String>,
    #[command(flatten)]
    flags: Flags,
    /// With --dry-run: lay the plan out on the host that `doctor --save` wrote to this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    host_root: Option<PathBuf>,
}

/// A plan that is known to fit this host.
struct Job {
    plan: Plan,
    plan_name: Option<String>,
    label: Option<String>,
    root: Root,
    seating: Seating,
    design: Design,
    out: PathBuf,
    /// The manifest of the run to go on with.
    earlier: Option<Manifest>,
}

pub fn run(args: Args) -> Result<()> {
    let mut sources = Vec::from_iter(args.plan.as_deref().map(Source::from_plan).transpose()?);
    sources.push(Source::from_flags(&args.flags));
    let handling = Handling::read(&sources)?;
    let earlier = match (&handling.out, handling.resume) {
        (Some(out), true) => Some(resume::stack_stored_plan(out, &mut sources)?),
        (None, true) => {
            return Err(bad_input!(
                "--resume needs --out RUN, the run to go on with"
            ));
        }
        (out, false) => out
            .as_deref()
            .map_or(Ok(()), store::check_free)
            .map(|()| None)?,
    };
    let plan = Plan::read(&sources)?;
    let (root, host) = target_host::read(args.host_root.as_deref(), handling.dry_run)?;
    let usable = target_host::usable_cpus(&root, &host, plan.cpus.as_deref())?;
    let seating = Seating::new(&host.topology, &usable, &host.isolated)?;
    let design = Design::new(&plan, &seating, Duration::ZERO)?;
    let out = handling.out.unwrap_or_else(new_folder_name);
    let mut job = Job {
        plan,
        plan_name: args.plan,
        label: handling.label,
        root,
        seating,
        design,
        out,
        earlier,
    };
    if handling.dry_run {
        // The meter decides how long windows are. That it is locked stops no dry run.
        let warnings = job
            .choose_meter(&host)
            .map_or_else(|error| vec![format!("{error:#}")], |chosen| chosen.warnings);
        warnings
            .iter()
            .chain(&job.warnings(&host))
            .for_each(|warning| say!("warning: {warning}"));
        return dry_run::print(&job);
    }
    let out = job.out.clone();
    match job.collect() {
        Err(failure) if failure.is::<Denied>() && sudo::can_ask() => sudo::offer(&failure, &out)?,
        outcome => outcome?,
    }
    handoff::finish(&out, !handling.no_analyze)
}

impl Job {
    /// Checks all that can be checked before anything is written, then measures.
    fn collect(mut self) -> Result<()> {
        // The lock puts back a killed run's settings, so the host is read again under it.
        let lock = HostLock::acquire(&self.out)?;
        let root = Root::live();
        let host = Host::read(&root)?;
        let tunings = || self.design.blocks.iter().map(|block| &block.tuning);
        let governors = tunings()
            .filter_map(|tuning| tuning.governor.clone())
            .unique()
            .collect_vec();
        Settings::check(
            &root,
            &governors,
            tunings().any(|tuning| tuning.idle_latency.is_some()),
        )?;
        if self.design.blocks.iter().any(|block| block.is_real_time()) {
            RealTime::check_permitted()?;
        }
        let chosen = self.choose_meter(&host)?;
        let mut manifest = describe::manifest(&self, &host, &chosen)?;
        if let Some(earlier) = self.earlier.take() {
            manifest = resume::continued(earlier, manifest, self.label.as_deref(), &self.out)?;
        }
        let mut settings = Settings::new(&root, &lock);
        settings.load_governors(&governors)?;
        session::run(&self, manifest, host, chosen.meter, settings)
    }

    fn choose_meter(&mut self, host: &Host) -> Result<Selection> {
        let plan = &self.plan;
        let request = meter::Request {
            name: plan.meter,
            required: plan.require_meter,
            sensor: plan.sensor.as_deref(),
            lead_cpu: self.seating.lead.id,
            seed: plan.seed,
        };
        let chosen = meter::select(&self.root, host, &request)?;
        self.design = Design::new(plan, &self.seating, chosen.meter.update_period())?;
        Ok(chosen)
    }

    fn warnings(&self, host: &Host) -> Vec<String> {
        let mut warnings = [&self.plan.warnings[..], &self.design.warnings].concat();
        warnings.extend(describe::host_warnings(&self.design, &self.root, host));
        warnings
    }
}

/// `runs/` and the time, with a number if that is taken.
fn new_folder_name() -> PathBuf {
    let stamp = jiff::Timestamp::now()
        .strftime("%Y-%m-%d-%H%M%S")
        .to_string();
    let mut path = Path::new("runs").join(&stamp);
    for number in 2.. {
        if !path.exists() {
            break;
        }
        path.set_file_name(format!("{stamp}-{number}"));
    }
    path
}

/// A path as a shell would take it back.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    shlex::try_quote(&text).map_or(text.clone(), Into::into)
}
