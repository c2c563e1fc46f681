//! One run of one variant, as the lead takes it through a window.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::job::Job;
use super::protocol::{Count, Report};
use super::supervisor::Supervisor;
use super::variants::printable;
use super::watching::Duties;
use crate::runner::Window;
use crate::vocabulary::Ticks;

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Exit,
    Window,
    Timeout,
}

pub struct Measured {
    pub report: Report,
    pub ending: Ending,
    pub units: Option<f64>,
}

/// `None` if a signal has asked the run to stop.
pub fn measure(
    window: &mut Window,
    job: &Job,
    looks_for_runtimes: bool,
) -> Result<Option<Measured>> {
    let is_service = !window.block.is_open_ended;
    let duties = Duties {
        is_service,
        looks_for_runtimes,
        units: job.units.clone(),
    };
    let prepared = job
        .choice
        .prepare
        .as_ref()
        .map(|line| prepare(window, job, line));
    let prepared = prepared.transpose()?;
    if window.is_called_off() {
        return Ok(None);
    }
    let supervisor = Supervisor::new(window, job, &duties, || job.command())?;
    let started = window.start();
    let settled = started + Ticks::of(window.block.settle);
    if is_service {
        supervisor.start();
        supervisor.wait(window, settled);
        let is_running = supervisor.mark();
        let opened = window.open();
        supervisor.wait(
            window,
            opened + Ticks::of(window.block.window * u32::from(is_running)),
        );
    } else {
        if window.wait_until(started, settled) == Ticks::NEVER {
            return Ok(None);
        }
        window.open();
        supervisor.start();
        supervisor.wait(window, deadline(job));
    }
    window.close();
    let report = supervisor.finish()?;
    prepared
        .map(Supervisor::finish)
        .transpose()
        .context("--prepare")?;
    if window.is_called_off() {
        return Ok(None);
    }
    let ending = match (report.ended_itself, is_service) {
        (false, true) => Ending::Window,
        (false, false) => Ending::Timeout,
        (true, _) => Ending::Exit,
    };
    let command = format!("`{}`", job.command_line());
    check_status(&command, &report)?;
    if is_service && ending == Ending::Exit {
        let seconds = report.lifetime.as_secs_f64();
        bail!(
            "{command} ended after {seconds:.3} s, before its window did. --window is for a service that runs until it is stopped: leave it out for a program that ends{}",
            end_of("stderr", &report.end_of_stderr)
        );
    }
    let has_units = job.units.is_some() && ending != Ending::Timeout;
    let units = has_units
        .then(|| units(&report, ending))
        .transpose()
        .map_err(|cause| {
            let (stdout, stderr) = (&report.end_of_stdout, &report.end_of_stderr);
            anyhow!(
                "{command}: {cause}{}{}",
                end_of("stdout", stdout),
                end_of("stderr", stderr)
            )
        })?;
    Ok(Some(Measured {
        report,
        ending,
        units,
    }))
}

/// Runs the line to its end. What it leaves running, such as a server, lives as long as the result.
fn prepare(window: &mut Window, job: &Job, line: &str) -> Result<Supervisor> {
    let supervisor = Supervisor::new(window, job, &Duties::default(), || {
        Ok(job.shell_command(line))
    })?;
    supervisor.start();
    let has_ended = supervisor.wait(window, deadline(job));
    if (has_ended && supervisor.has_succeeded()) || window.is_called_off() {
        return Ok(supervisor);
    }
    let (report, what) = (
        supervisor.finish().context("--prepare")?,
        format!("--prepare `{}`", printable(line)),
    );
    check_status(&what, &report)?;
    bail!(
        "{what} did not end within --timeout, and was stopped{}",
        end_of("stderr", &report.end_of_stderr)
    )
}

fn deadline(job: &Job) -> Ticks {
    job.timeout
        .map_or(Ticks::NEVER, |time| Ticks::now() + Ticks::of(time))
}

fn check_status(what: &str, report: &Report) -> Result<()> {
    match report.status.map(ExitStatus::from_raw) {
        Some(status) if !status.success() => {
            bail!(
                "{what} failed ({status}){}",
                end_of("stderr", &report.end_of_stderr)
            )
        }
        _ => Ok(()),
    }
}

fn end_of(stream: &str, lines: &str) -> String {
    match lines {
        "" => String::new(),
        _ => format!("\nThe end of its {stream}:\n{lines}"),
    }
}

/// A service's count is a running total. Its pace from the last one before the window, or else from
/// the start, to the last one of all gives the window's share.
fn units(report: &Report, ending: Ending) -> Result<f64> {
    let [at_mark, Some(last)] = &report.counts else {
        bail!("no line of its output matches --units");
    };
    if ending == Ending::Exit {
        return number(last);
    }
    let (before, since) = match at_mark {
        Some(count) => (number(count)?, count.seen_after),
        None => (0.0, Duration::ZERO),
    };
    let rise = number(last)? - before;
    let span = last.seen_after.min(report.lifetime).saturating_sub(since);
    if span.is_zero() {
        bail!("it printed no count for --units once its window had opened");
    }
    if rise < 0.0 {
        bail!(
            "its count fell from {before} to {}. With --window, --units needs a running total",
            last.text
        );
    }
    Ok(rise * report.wall_time.div_duration_f64(span))
}

fn number(count: &Count) -> Result<f64> {
    let number = count.text.parse().ok();
    number.filter(|&it: &f64| it.is_finite() && it >= 0.0).with_context(|| {
        format!(
            "--units found `{}`, which is not a count such as 1500 or 1.5e3. Put parentheses around the number alone",
            printable(&count.text)
        )
    })
}
