//! Opens a layout and proves, by reading, that it works.

use std::io;

use super::Meter;
use super::cadence::{self, Cadence};
use super::channel::Channel;
use super::gauge::Gauge;
use super::hardware::Hardware;
use super::layout::{Layout, Part, Quantity, Unusable, attribute};
use super::source::{Origin, Source};

/// In a recorded host, the text of a file that its recorder was not allowed to read.
pub const RECORDED_DENIAL: &str = "(permission denied)";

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
        match try_package(package, &layout) {
            Ok(cadence) => package.cadence = cadence,
            Err(trouble) => package.trouble = Some(trouble),
        }
    }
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
    Ok((meter, layout.warnings))
}

/// A recorded host has no running counters: its package files only have to hold possible values.
pub fn check_recorded(layout: &Layout) -> Result<(), Unusable> {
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
    Ok(())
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

fn try_package(
    Opened { part, source, .. }: &mut Opened,
    layout: &Layout,
) -> Result<Option<Cadence>, String> {
    check_value(part, source)?;
    // Steady power is possible; steady energy is not.
    let may_be_steady = part.quantity == Quantity::Microwatts;
    if may_be_steady && layout.stated_period.is_some() {
        return Ok(None);
    }
    match cadence::watch(source, layout.patience).map_err(|error| unreadable(part, &error))? {
        None if !may_be_steady => Err(format!(
            "{} is frozen: it did not move in {} ms",
            part.origin,
            layout.patience.as_millis()
        )),
        cadence => Ok(cadence),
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
