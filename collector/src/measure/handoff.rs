//! What follows a finished measurement: its analysis, or the command that makes it.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use anyhow::Result;

use super::quoted;
use crate::error::Stopped;
use crate::store::{RESULTS_FOLDER, owner};
use crate::{python, say};

pub fn finish(out: &Path, analyze: bool) -> Result<()> {
    let run = quoted(out);
    if !analyze {
        say!("The measurement is in {run}.");
        return Ok(());
    }
    let Ok(mut command) = python::command("analyze") else {
        say!("The measurement is in {run}. This host lacks spinwatt's Python package, so copy");
        say!("the folder to one that has it, and finish there with:\n  spinwatt analyze {run}");
        return Ok(());
    };
    say!("Analysing {run}");
    let status = command.arg("--").arg(out).status();
    owner::give(&out.join(RESULTS_FOLDER));
    let message =
        format!("The measurement is safe in {run}. Retry with:\n  spinwatt analyze {run}");
    match status.map(|status| (status.code(), status.signal())) {
        Ok((Some(0), _)) => Ok(()),
        Ok((Some(130), _) | (_, Some(libc::SIGINT))) => Err(Stopped {
            signal: libc::SIGINT as u8,
            message,
        }
        .into()),
        _ => anyhow::bail!("the analysis failed. {message}"),
    }
}
