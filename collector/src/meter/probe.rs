//! Opens a layout and proves, by reading, that it works.

use std::io;
use std::time::Duration;

use super::Meter;
use super::cadence::{self, Cadence};
use super::channel::Channel;
use super::gauge::Gauge;
use super::hardware::Hardware;
use super::layout::{Layout, Part, Quantity, Unusable, attribute, describe};
use super::none::NoMeter;
use super::source::{Origin, Source};
use crate::host::Root;

/// In a recorded host, the text of a file that its recorder was not allowed to read.
pub const RECORDED_DENIAL: &str = "(permission denied)";
/// In a recorded host, what `doctor --json` said on the live one.
pub const RECORDED_REPORT: &str = "doctor.json";

/// What became of one part: its source, and why it gives nothing now, if so.
struct Opened {
    part: Part,
    source: Source,
    cadence: Option<Cadence>,
    trouble: Option<String>,
}

/// A meter works if one package does. The other packages stay in, so that their windows are flagged.
pub fn open(name: &'static str, mut layout: Layout) -> Result<(Hardware, Vec<String>), Unusable> {
    let mut opened = Vec::new();
    for part in std::mem::take(&mut layout.parts) {
        match open_part(&part) {
            Ok(source) => opened.push(Opened {
                part,
                source,
                cadence: None,
                trouble: None,
            }),
            Err(error) if part.is_package() => return Err(refusal(&part, &error, &layout)),
            Err(error) => layout.warnings.push(format!(
                "{} is left out: {}",
                part.title(),
                unreadable(&part, &error)
            )),
        }
    }
    let mut packages: Vec<_> = opened
        .iter_mut()
        .filter(|opened| opened.part.is_package())
        .collect();
    for package in &mut packages {
        package.trouble = check_value(&package.part, &mut package.source).err();
    }
    time_updates(&mut packages, &layout);
    if let Some(troubles) = packages
        .iter()
        .map(|package| package.trouble.clone())
        .collect::<Option<Vec<_>>>()
    {
        return Err(Unusable::Missing(
            troubles.into_iter().next().unwrap_or_default(),
        ));
    }
    let troubled = packages
        .iter()
        .filter_map(|package| Some((package.part.title(), package.trouble.as_ref()?)));
    layout
        .warnings
        .extend(troubled.map(|(title, trouble)| format!("{title} gives no energy: {trouble}")));

    let cadences = || packages.iter().filter_map(|package| package.cadence);
    let round_s = cadences().map(|cadence| cadence.read_s).sum();
    let periods_s = cadences()
        .map(|cadence| cadence.period_s)
        .chain(layout.stated_period.map(|period| period.as_secs_f64()));
    let period_s = periods_s.reduce(f64::max).unwrap_or_else(|| {
        let assumed_s = layout.patience.as_secs_f64();
        layout.warnings.push(format!(
            "the power sensor did not change in {assumed_s} s: that is taken as its update period"
        ));
        assumed_s
    });
    let channels = opened
        .into_iter()
        .map(|opened| Channel::new(opened.part, opened.source, period_s, opened.cadence));
    let mut meter = Hardware::new(name, layout.coverage, channels.collect(), round_s);
    // A frozen package costs its one wait here, and not in the first window.
    meter.begin();
    meter.end();
    meter.finish();
    Ok((meter, layout.warnings))
}

/// A recorded host has no running counters: its package files only have to hold possible values.
/// What only the live host could show comes from the report that was saved with it, if there is one.
pub fn recorded(name: &'static str, layout: &Layout, root: &Root) -> Result<NoMeter, Unusable> {
    for part in layout.parts.iter().filter(|part| part.is_package()) {
        let Origin::Files(files) = &part.origin else {
            continue;
        };
        if attribute(&files[0]).is_some_and(|text| text == RECORDED_DENIAL) {
            return Err(refusal(
                part,
                &io::ErrorKind::PermissionDenied.into(),
                layout,
            ));
        }
        let mut source = open_part(part).map_err(|error| refusal(part, &error, layout))?;
        check_value(part, &mut source).map_err(Unusable::Missing)?;
    }
    let report: serde_json::Value = root.value(RECORDED_REPORT).unwrap_or_default();
    let mut meters = report["meters"].as_array().into_iter().flatten();
    // With `--sensor`, hwmon may be another meter than the saved one. The coverage names the sensor.
    let live = meters
        .find(|meter| meter["name"] == name && meter["description"]["coverage"] == layout.coverage);
    if let Some(live) = live.filter(|live| live["usable"] == false) {
        let reason = live["reason"]
            .as_str()
            .unwrap_or_default()
            .replace(char::is_control, " ");
        return Err(if reason.contains("Permission denied") {
            let command = layout.access_command.clone();
            Unusable::Denied { reason, command }
        } else {
            Unusable::Missing(reason)
        });
    }
    let period_s = live.and_then(|live| live["description"]["update_period_s"].as_f64());
    // hwmon states periods as 32 bits of milliseconds, so a longer one is damage.
    let period =
        period_s.map(|period_s| Duration::from_millis(((period_s * 1e3).round() as u32).into()));
    Ok(NoMeter {
        name,
        update_period: period.or(layout.stated_period).unwrap_or_default(),
        description: describe(layout.parts.iter(), &layout.coverage),
    })
}

/// Some drivers refuse the read and not the open. Any other failed read of a package may pass.
fn open_part(part: &Part) -> io::Result<Source> {
    let mut source = part.origin.open()?;
    match source.read() {
        Err(error) if !part.is_package() || error.kind() == io::ErrorKind::PermissionDenied => {
            Err(error)
        }
        _ => Ok(source),
    }
}

fn check_value(part: &Part, source: &mut Source) -> Result<(), String> {
    let sample = source.read().map_err(|error| unreadable(part, &error))?;
    if part.quantity == Quantity::Microwatts && Gauge::new(part.max_watts).observe(sample).is_err()
    {
        return Err(format!(
            "{} reads {} W, which cannot be",
            part.origin,
            sample.count as f64 / 1e6
        ));
    }
    Ok(())
}

fn time_updates(packages: &mut [&mut Opened], layout: &Layout) {
    // Steady power is possible; steady energy is not.
    let may_be_steady = |package: &Opened| package.part.quantity == Quantity::Microwatts;
    let mut watched: Vec<_> = packages
        .iter_mut()
        .filter(|package| package.trouble.is_none())
        .filter(|package| !may_be_steady(package) || layout.stated_period.is_none())
        .collect();
    let sources = watched.iter_mut().map(|package| &mut package.source);
    let outcomes = cadence::watch(sources.collect(), layout.patience);
    for (package, outcome) in watched.into_iter().zip(outcomes) {
        match outcome {
            Err(error) => package.trouble = Some(unreadable(&package.part, &error)),
            Ok(None) if !may_be_steady(package) => {
                package.trouble = Some(format!(
                    "{} is frozen: it did not move in {} ms",
                    package.part.origin,
                    layout.patience.as_millis()
                ));
            }
            Ok(cadence) => package.cadence = cadence,
        }
    }
}

fn unreadable(part: &Part, error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::InvalidData => format!("{} does not hold a number", part.origin),
        _ => format!("cannot read {}: {error}", part.origin),
    }
}

fn refusal(part: &Part, error: &io::Error, layout: &Layout) -> Unusable {
    let reason = unreadable(part, error);
    match error.kind() {
        io::ErrorKind::PermissionDenied => Unusable::Denied {
            reason,
            command: layout.access_command.clone(),
        },
        _ => Unusable::Missing(reason),
    }
}
