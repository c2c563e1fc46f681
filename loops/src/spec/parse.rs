//! From text to stages, with the limits on each part.

use std::time::Duration;

use super::error::{SpecError, shown};
use super::stage::{Argument, Budget, MAX_BURST, StageSpec};
use crate::catalog::{Entry, Name, Takes, catalog};
use crate::duration::{DurationError, format_duration, parse_duration};

pub(super) const PLUGIN_PREFIX: &str = "plugin=";

const MAX_TEXT_BYTES: usize = 4096;
const MAX_STAGES: usize = 16;
const MAX_CHECKS: u64 = 1_000_000_000_000;
const MAX_STEP: Duration = Duration::from_secs(1);
const MAX_BUDGET: Duration = Duration::from_secs(60);

/// The slice of the text that is wrong, and why.
type Fault<'a> = (&'a str, String);

pub(super) fn check_length(text: &str) -> Result<(), SpecError> {
    if text.len() > MAX_TEXT_BYTES {
        let cause = format!("a loop is at most {MAX_TEXT_BYTES} bytes long");
        return Err(SpecError::new(text, text, cause));
    }
    Ok(())
}

pub(super) fn stages(text: &str) -> Result<Vec<StageSpec>, SpecError> {
    check_length(text)?;
    chain(text).map_err(|(part, cause)| SpecError::new(text, part, cause))
}

fn chain(mut rest: &str) -> Result<Vec<StageSpec>, Fault<'_>> {
    let mut stages = Vec::new();
    while stages.len() < MAX_STAGES {
        // A path runs to the end of the text, so that it may hold `+` and `:`.
        if let Some(path) = rest.strip_prefix(PLUGIN_PREFIX) {
            let argument = argument(Name::Plugin.entry(), path)?;
            stages.push(StageSpec {
                name: Name::Plugin,
                argument,
                budget: None,
            });
            return Ok(stages);
        }
        let (text, following) = split(rest, '+');
        let stage = stage(text)?;
        let Some(following) = following else {
            stages.push(stage);
            return Ok(stages);
        };
        if stage.name.entry().is_final() {
            return Err((
                text,
                format!("`{stage}` waits until the end, so it must be the last stage"),
            ));
        }
        if stage.budget.is_none() {
            return Err((
                text,
                format!("every stage but the last needs a budget, as in `{stage}:2us`"),
            ));
        }
        stages.push(stage);
        rest = following;
    }
    Err((rest, format!("a loop has at most {MAX_STAGES} stages")))
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator)
        .map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn stage(text: &str) -> Result<StageSpec, Fault<'_>> {
    if let Some(space) = text.matches(char::is_whitespace).next() {
        return Err((space, "a loop has no spaces".into()));
    }
    if let Some(comma) = text.matches(',').next() {
        return Err((
            comma,
            "a list of choices goes in braces, as in `{spin,futex}`".into(),
        ));
    }
    let (head, budget_text) = split(text, ':');
    let (name, argument_text) = split(head, '=');
    let entry = look_up(name)?;
    let argument = match (argument_text, entry.takes) {
        (Some(text), _) => argument(entry, text)?,
        (None, Takes::Nothing | Takes::Burst) => Argument::None,
        (None, _) => {
            return Err((
                name,
                format!("`{name}` needs an argument, as in `{}`", entry.example),
            ));
        }
    };
    let budget = budget_text.map(|text| budget(entry, text)).transpose()?;
    Ok(StageSpec {
        name: entry.id,
        argument,
        budget,
    })
}

fn look_up(name: &str) -> Result<&'static Entry, Fault<'_>> {
    if name.is_empty() {
        return Err((
            name,
            "expected the name of a loop, such as `spin` or `futex`".into(),
        ));
    }
    if let Some(entry) = catalog().iter().find(|entry| entry.name() == name) {
        return Ok(entry);
    }
    let advice = match nearest(&name.to_lowercase()) {
        Some(entry) => format!("did you mean `{}`?", entry.example),
        None => "`spinwatt loops` lists them".to_owned(),
    };
    Err((name, format!("unknown loop `{}`; {advice}", shown(name))))
}

fn nearest(misspelt: &str) -> Option<&'static Entry> {
    // To Linux programmers "yield" is the system call, though `arm_yield` is spelt more like it.
    if misspelt == "yield" {
        return Some(Name::SchedYield.entry());
    }
    // `tpause` is nearer to `tpause.c01` than to `pause`.
    let similarity = |entry: &Entry| {
        let family = split(entry.name(), '.').0;
        strsim::jaro_winkler(misspelt, entry.name()).max(if family == misspelt { 1.0 } else { 0.0 })
    };
    // Reversed, so that the first listed wins a tie.
    let candidates = catalog()
        .iter()
        .rev()
        .filter(|entry| similarity(entry) > 0.7);
    candidates.max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
}

fn argument<'a>(entry: &Entry, text: &'a str) -> Result<Argument, Fault<'a>> {
    match entry.takes {
        Takes::Nothing => Err((text, format!("`{}` takes no argument", entry.name()))),
        Takes::Burst => burst(text),
        Takes::TimeOrZero if text == "0" || parse_duration(text) == Ok(Duration::ZERO) => {
            Ok(Argument::Time(Duration::ZERO))
        }
        Takes::Time | Takes::TimeOrZero => time(text, MAX_STEP).map(Argument::Time),
        Takes::Count => count(text, MAX_CHECKS).map(Argument::Count),
        Takes::Path if text.is_empty() => {
            Err((text, "expected the path of a shared library".into()))
        }
        Takes::Path => match text.matches(char::is_control).next() {
            Some(control) => Err((
                control,
                "a plugin's path cannot hold a control character".into(),
            )),
            None => Ok(Argument::Path(text.to_owned())),
        },
    }
}

fn burst(text: &str) -> Result<Argument, Fault<'_>> {
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    match (count(first, MAX_BURST)?, count(last, MAX_BURST)?) {
        (1, 1) => Ok(Argument::None),
        (first, last) if first > last => {
            Err((text, "a doubling range must rise, as in `1..64`".into()))
        }
        (first, last) => Ok(Argument::Burst { first, last }),
    }
}

fn budget<'a>(entry: &Entry, text: &'a str) -> Result<Budget, Fault<'a>> {
    if entry.is_final() {
        return Err((
            text,
            format!(
                "`{}` waits until the end, so it takes no budget",
                entry.name()
            ),
        ));
    }
    match text.strip_suffix('x') {
        Some(_) if entry.id == Name::Futex => Err((
            text,
            "`futex` makes no checks while it sleeps, so its budget must be a time".into(),
        )),
        Some(checks) => count(checks, MAX_CHECKS).map(Budget::Checks),
        None if matches!(
            parse_duration(text),
            Err(DurationError::MissingUnit | DurationError::Malformed)
        ) =>
        {
            Err((
                text,
                "a budget is a time with its unit (2us) or a number of checks (100x)".into(),
            ))
        }
        None => time(text, MAX_BUDGET).map(Budget::Time),
    }
}

fn count(text: &str, max: u64) -> Result<u64, Fault<'_>> {
    text.parse()
        .ok()
        .filter(|count| (1..=max).contains(count))
        .ok_or_else(|| (text, format!("expected a whole number from 1 to {max}")))
}

fn time(text: &str, max: Duration) -> Result<Duration, Fault<'_>> {
    let time = parse_duration(text).map_err(|cause| (text, cause.to_string()))?;
    if time.is_zero() || time > max {
        return Err((
            text,
            format!("expected a time from 1ns to {}", format_duration(max)),
        ));
    }
    Ok(time)
}
