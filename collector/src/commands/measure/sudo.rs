//! Where the meter needs root: asks, and runs the collector alone under `sudo`.

use std::env;
use std::io::{IsTerminal, Write, stderr, stdin};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::runner::Stop;
use crate::say;
use crate::vocabulary::Reported;

pub fn can_ask() -> bool {
    stdin().is_terminal() && stderr().is_terminal() && !rustix::process::geteuid().is_root()
}

pub fn offer(denial: &anyhow::Error, out: &Path) -> Result<()> {
    say!("{denial:#}");
    write!(
        stderr(),
        "Run the collector under sudo now? Its files will be yours. [y/N] "
    )?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    anyhow::ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was measured"
    );

    let mut command = Command::new("sudo");
    if env::var_os("SPINWATT_LOCK").is_some() {
        command.arg("--preserve-env=SPINWATT_LOCK");
    }
    command
        .arg("--")
        .arg(env::current_exe()?)
        .args(["measure", "--no-analyze", "--out"])
        .arg(out);
    command.args(env::args_os().skip(2));
    let status = Stop::on_signals()?
        .run(&mut command)
        .context("cannot run sudo")?;
    match status.code().or(status.signal().map(|signal| 128 + signal)) {
        Some(0) => Ok(()),
        code => Err(Reported(code.unwrap_or(1) as u8).into()),
    }
}
