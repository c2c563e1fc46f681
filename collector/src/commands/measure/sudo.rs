//! Where the meter needs root: asks, and runs the collector alone under `sudo`.

use std::env;
use std::ffi::OsString;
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

/// Returns the command that starts this program as root, if the user agrees.
pub fn ask(denial: &anyhow::Error) -> Result<Vec<OsString>> {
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

    let mut words = vec!["sudo".into()];
    if env::var_os("SPINWATT_LOCK").is_some() {
        words.push("--preserve-env=SPINWATT_LOCK".into());
    }
    words.extend(["--".into(), env::current_exe()?.into()]);
    Ok(words)
}

pub fn offer(denial: &anyhow::Error, out: &Path) -> Result<()> {
    let words = ask(denial)?;
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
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
