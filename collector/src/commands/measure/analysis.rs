//! What follows a finished measurement: its analysis, or the command that makes it.

use std::path::Path;

use anyhow::Result;

use super::measurement::quoted;
use crate::commands::python;
use crate::commands::request::{Request, Shown, Windows};
use crate::runner::Stop;
use crate::say;
use crate::vocabulary::Stopped;

/// `shown` is `None` with `--no-analyze`.
pub fn finish(out: &Path, shown: Option<Shown>) -> Result<()> {
    let run = quoted(out);
    let Some(shown) = shown else {
        say!("The measurement is in {run}.");
        return Ok(());
    };
    let request = Request::Analyze {
        run: out.as_os_str().to_owned().into(),
        windows: Windows { strict: false },
        shown,
    };
    let Ok(mut command) = python::command(&request) else {
        say!("The measurement is in {run}. This host lacks spinwatt's Python package, so copy");
        say!("the folder to one that has it, and finish there with:\n  spinwatt analyze {run}");
        return Ok(());
    };
    let stop = Stop::on_signals()?;
    say!("Analysing {run}");
    let status = stop.run(&mut command);
    let message =
        format!("The measurement is safe in {run}. Retry with:\n  spinwatt analyze {run}");
    match (status.is_ok_and(|status| status.success()), stop.signal()) {
        (_, Some(signal)) => Err(Stopped { signal, message }.into()),
        (true, None) => Ok(()),
        (false, None) => anyhow::bail!("the analysis failed. {message}"),
    }
}
