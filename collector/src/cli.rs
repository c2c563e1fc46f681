//! The command line: one line for each subcommand, and the exit status.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::{doctor, error, import, list_loops, measure, python, settings};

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
    /// Run experiments into a run folder, and analyse it
    Measure(Box<measure::Args>),
    /// Make a run's tables, figures and report
    Analyze(python::Args),
    /// Set runs side by side
    Compare(python::Args),
    /// Name the cheapest measured loop that meets a latency target
    Advise(python::Args),
    /// Measure on many Slurm nodes, and compare them
    Campaign(python::Args),
    /// Print a turbostat or `perf stat` log as tidy CSV
    Import(import::Args),
    /// Put back the host settings that a killed run left changed
    Restore(settings::restore::Args),
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Doctor(args) => doctor::run(args),
        Command::Loops(args) => list_loops::run(args),
        Command::Measure(args) => measure::run(*args),
        Command::Analyze(args) => python::hand_over("analyze", args),
        Command::Compare(args) => python::hand_over("compare", args),
        Command::Advise(args) => python::hand_over("advise", args),
        Command::Campaign(args) => python::hand_over("campaign", args),
        Command::Import(args) => import::run(args),
        Command::Restore(args) => settings::restore::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => ExitCode::from(error::report(&failure)),
    }
}
