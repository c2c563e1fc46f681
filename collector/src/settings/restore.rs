//! `spinwatt restore`: puts back the settings that a killed run left changed.

use std::io::{self, Write};

use super::lock::{HostLock, configured_path};
use crate::host::Root;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    // The lock keeps this from pulling the governor from under a live run.
    let lock = HostLock::at(&configured_path(), "spinwatt restore")?;
    let changes = lock.journal.put_back(&Root::live())?;
    let outcome = changes.unwrap_or_else(|| "nothing to restore".to_owned());
    // The work is done, whether or not anyone reads this.
    let _ = writeln!(io::stdout(), "{outcome}");
    Ok(())
}
