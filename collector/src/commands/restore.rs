//! `spinwatt restore`: puts back the settings that a killed run left changed.

use std::io::{self, Write};

use crate::settings::restore_killed_run;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> anyhow::Result<()> {
    let changes = restore_killed_run()?;
    let outcome = changes.unwrap_or_else(|| "nothing to restore".to_owned());
    // The work is done, whether or not anyone reads this.
    let _ = writeln!(io::stdout(), "{outcome}");
    Ok(())
}
