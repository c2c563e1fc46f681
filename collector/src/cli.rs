//! The command line: one line for each subcommand, and the exit status.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{doctor, error, import, list_loops, settings};

/// Measures what waiting costs, in joules and in latency.
#[derive(Parser)]
#[command(name = "spinwatt", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Say what this host can measure, what will disturb it, and how to fix each
    Doctor(doctor::Args),
    /// List the ways of waiting, and why any is unavailable here
    Loops(list_loops::Args),
    /// Print a turbostat or `perf stat` log as tidy CSV
    Import(import::Args),
    /// Put back the host settings that a killed run left changed
    Restore(settings::restore::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Doctor(args) => doctor::run(args),
        Command::Loops(args) => list_loops::run(args),
        Command::Import(args) => import::run(args),
        Command::Restore(args) => settings::restore::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            eprintln!("error: {failure:#}");
            ExitCode::from(error::exit_status(&failure))
        }
    }
}
