//! The command line: one line for each subcommand, and the exit status.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{doctor, import, loops, measure, python, restore};
use crate::experiment::{Experiment, Experiments};
use crate::vocabulary::report;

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
    Loops(loops::Args),
    /// Run experiments into a run folder, and analyse it
    Measure,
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
    Restore(restore::Args),
}

/// The whole program, offering these experiments.
pub fn main(experiments: &[&dyn Experiment]) -> ExitCode {
    let experiments = Experiments(experiments);
    let declared =
        Cli::command().mut_subcommand("measure", |own| measure::declare(own, experiments));
    let matches = declared.get_matches();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (_, own_matches) = matches.subcommand().expect("clap demands a subcommand");
    let outcome = match cli.command {
        Command::Doctor(args) => doctor::run(args),
        Command::Loops(args) => loops::run(args),
        Command::Measure => measure::run(own_matches, experiments),
        Command::Analyze(args) => python::hand_over("analyze", args),
        Command::Compare(args) => python::hand_over("compare", args),
        Command::Advise(args) => python::hand_over("advise", args),
        Command::Campaign(args) => python::hand_over("campaign", args),
        Command::Import(args) => import::run(args),
        Command::Restore(args) => restore::run(args),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => ExitCode::from(report(&failure)),
    }
}
