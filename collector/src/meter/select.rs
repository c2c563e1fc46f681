//! Chooses the meter, and says why the others were not chosen.

use anyhow::{Result, anyhow, bail};

use super::layout::{Layout, Unusable};
use super::none::NoMeter;
use super::simulated::Simulated;
use super::{Meter, hwmon, layout, perf, powercap, probe};
use crate::host::{Host, Root};
use crate::{bad_input, vocabulary::suggest};

pub const NAMES: &[&str] = &["auto", "powercap", "perf", "hwmon", "simulated", "none"];

type Discover = fn(&Root, &Host) -> Result<Layout, Unusable>;

/// In the order in which `auto` tries them.
const HARDWARE: [(&str, Discover); 3] = [
    ("powercap", powercap::discover),
    ("perf", perf::discover),
    (HWMON, hwmon::discover),
];
const HWMON: &str = "hwmon";

pub struct Request<'a> {
    /// One of [`NAMES`].
    pub name: &'a str,
    /// Fail rather than go on without energy.
    pub required: bool,
    /// The hwmon sensor to take as the package.
    pub sensor: Option<&'a str>,
    pub lead_cpu: usize,
    pub seed: u64,
}

pub struct Selection {
    pub meter: Box<dyn Meter>,
    /// The hardware meters that were tried.
    pub statuses: Vec<Status>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Status {
    pub name: &'static str,
    pub usable: bool,
    /// Why it is not usable, or what it covers.
    pub reason: String,
}

/// The host has a meter that root could read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

/// The outcome of trying one hardware meter.
pub struct Trial {
    pub status: Status,
    /// `None` if it is not usable. A recorded host's gives no readings.
    pub meter: Option<Box<dyn Meter>>,
    /// As [`Meter::describe`], if the host has this meter at all.
    pub description: Option<serde_json::Value>,
    pub warnings: Vec<String>,
    /// The command that grants access, if that is what it lacks.
    pub access_command: Option<String>,
}

/// On a recorded host this reads files only, and the meter gives its name and period but no readings.
pub fn select(root: &Root, host: &Host, request: &Request) -> Result<Selection> {
    let plain = |meter: Box<dyn Meter>, warnings| {
        Ok(Selection {
            meter,
            statuses: Vec::new(),
            warnings,
        })
    };
    match request.name {
        name if !NAMES.contains(&name) => Err(bad_input!(
            "unknown meter `{name}`: {}",
            suggest(name, NAMES)
        )),
        name if request.sensor.is_some() && !["auto", HWMON].contains(&name) => Err(bad_input!(
            "--sensor names an hwmon sensor, so it contradicts --meter {name}"
        )),
        "none" if request.required => Err(bad_input!("--require-meter contradicts --meter none")),
        "none" => plain(Box::<NoMeter>::default(), Vec::new()),
        "simulated" => plain(
            Box::new(Simulated::new(host, request.lead_cpu, request.seed)),
            vec!["energy is simulated: it comes from a power model, not from this host".to_owned()],
        ),
        _ => select_hardware(root, host, request),
    }
}

/// Tries every hardware meter, and not just until one works.
pub fn try_all(root: &Root, host: &Host, sensor: Option<&str>) -> Result<Vec<Trial>> {
    HARDWARE
        .into_iter()
        .map(|(name, discover)| Trial::of(name, discover, root, host, sensor))
        .collect()
}

fn select_hardware(root: &Root, host: &Host, request: &Request) -> Result<Selection> {
    let mut statuses = Vec::new();
    let mut denial = None;
    let only = if request.sensor.is_some() {
        HWMON
    } else {
        request.name
    };
    for (name, discover) in HARDWARE
        .into_iter()
        .filter(|(name, _)| ["auto", name].contains(&only))
    {
        let mut trial = Trial::of(name, discover, root, host, request.sensor)?;
        statuses.push(trial.status.clone());
        if let Some(meter) = trial.meter {
            trial.warnings.extend(super::polling_notice(&*meter));
            return Ok(Selection {
                meter,
                statuses,
                warnings: trial.warnings,
            });
        }
        denial = denial.or(trial
            .access_command
            .map(|command| (trial.status.reason, command)));
    }
    // A batch job has nobody to ask for rights, so to it a locked meter is a missing one.
    let is_unattended = std::env::var_os("SPINWATT_UNATTENDED").is_some();
    if let Some((reason, command)) = denial.filter(|_| !is_unattended) {
        return Err(denied(root, &reason, &command));
    }
    let reasons: Vec<_> = statuses
        .iter()
        .map(|status| format!("{}: {}", status.name, status.reason))
        .collect();
    let message = format!("no energy meter: {}", reasons.join("; "));
    if request.required || only != "auto" {
        bail!(
            "{message}\n`spinwatt doctor` says more; `--meter none` measures latency against CPU time"
        );
    }
    Ok(Selection {
        meter: Box::new(NoMeter::default()),
        statuses,
        warnings: vec![message],
    })
}

fn denied(root: &Root, reason: &str, command: &str) -> anyhow::Error {
    let without = "To go on without energy, add `--meter none`.";
    if root.is_live() && rustix::process::geteuid().is_root() {
        return anyhow!(
            "{reason}\nEven root is refused, so a container or a security policy hides the meter. {without}"
        );
    }
    anyhow::Error::new(Denied(format!(
        "{reason}\nRun under sudo, or allow all users until the next boot with:\n    {command}\n\
         `spinwatt doctor` shows a lasting fix. {without}"
    )))
}

impl Trial {
    fn of(
        name: &'static str,
        discover: Discover,
        root: &Root,
        host: &Host,
        sensor: Option<&str>,
    ) -> Result<Trial> {
        let found = match sensor {
            Some(sensor) if name == HWMON => Ok(hwmon::named(root, sensor)?),
            _ => discover(root, host),
        };
        let status = Status {
            name,
            usable: false,
            reason: String::new(),
        };
        let mut trial = Trial {
            status,
            meter: None,
            description: None,
            warnings: Vec::new(),
            access_command: None,
        };
        match found.and_then(|layout| trial.open(layout, root, host)) {
            Ok(()) => trial.status.usable = true,
            Err(Unusable::Missing(reason)) => trial.status.reason = reason,
            Err(Unusable::Denied { reason, command }) => {
                trial.status.reason = reason;
                trial.access_command = Some(command);
            }
        }
        Ok(trial)
    }

    fn open(&mut self, mut layout: Layout, root: &Root, host: &Host) -> Result<(), Unusable> {
        layout.warn_of_unmetered_sockets(host);
        self.description = Some(layout::describe(layout.parts.iter(), &layout.coverage));
        self.status.reason = layout.coverage.clone();
        if root.is_live() {
            let (meter, warnings) = probe::open(self.status.name, layout)?;
            self.description = Some(meter.describe());
            self.meter = Some(Box::new(meter));
            self.warnings = warnings;
        } else {
            self.meter = Some(Box::new(probe::recorded(self.status.name, &layout, root)?));
            self.warnings = layout.warnings;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::host::made_up::{Tree, x86};

    #[test]
    fn a_recorded_hosts_meter_is_named_without_being_opened() {
        let tree = Tree::new();
        tree.cpuinfo([x86("GenuineIntel", 6, 85, 4)]);
        // No kernel has a PMU of this type.
        let files = [
            ("cpumask", "0"),
            ("events/energy-pkg", "event=0x02"),
            ("events/energy-pkg.scale", "1e-9"),
            ("events/energy-pkg.unit", "Joules"),
        ];
        tree.pmu("power", 99_999, &files);
        let request = Request {
            name: "auto",
            required: true,
            sensor: None,
            lead_cpu: 0,
            seed: 0,
        };
        let chosen = || select(&tree.root, &tree.host(), &request).unwrap().meter;
        assert_eq!(
            (chosen().name(), chosen().update_period()),
            ("perf", Duration::ZERO)
        );

        let mut description = chosen().describe();
        description["update_period_s"] = 0.25.into();
        let report = serde_json::json!({ "meters": [{ "name": "perf", "usable": true, "description": description }] });
        tree.write(probe::RECORDED_REPORT, report);
        assert_eq!(chosen().update_period(), Duration::from_millis(250));
    }
}
