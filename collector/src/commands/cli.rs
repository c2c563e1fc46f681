//! The command line: one line for each subcommand, and the exit status.

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgMatches, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::campaign::Action;
use super::request::Request;
use super::{doctor, import, loops, measure, python, restore, shell_files, tune};
use crate::experiment::{Experiment, Experiments};
use crate::vocabulary::report;

/// Measures what waiting costs, in joules and in latency.
#[derive(Parser)]
#[command(name = "spinwatt", version, args_override_self = true)]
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
    /// Search for the spin budget, or the value of a program's knob, that uses the least energy
    Tune,
    #[command(flatten)]
    Python(Request),
    /// Print a turbostat or `perf stat` log as tidy CSV
    Import(import::Args),
    /// Put back the host settings that a killed run left changed
    Restore(restore::Args),
    /// Print the script that makes a shell complete these commands and flags
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the man page; read it with `spinwatt man | man -l -`
    Man,
}

/// The whole program, offering these experiments.
pub fn main(experiments: &[&dyn Experiment]) -> ExitCode {
    match run(Experiments(experiments)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => ExitCode::from(report(&failure)),
    }
}

fn run(experiments: Experiments) -> Result<()> {
    let program = allow_negative_numbers(Cli::command())
        .mut_subcommand("measure", |own| measure::declare(own, experiments))
        .mut_subcommand("tune", |own| tune::declare(own, experiments));
    let matches = parse(&program).unwrap_or_else(|error| error.exit());
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let (_, own_matches) = matches.subcommand().expect("clap demands a subcommand");
    match cli.command {
        Command::Doctor(args) => doctor::run(args),
        Command::Loops(args) => loops::run(args),
        Command::Measure => measure::run(own_matches, experiments),
        Command::Tune => tune::run(own_matches, experiments),
        Command::Python(request) => {
            if let Request::Campaign {
                action: Action::Start(start),
            } = &request
            {
                let measure = measure::declare(clap::Command::new("measure"), experiments);
                start.check_measure_options(measure)?;
            }
            python::hand_over(&request)
        }
        Command::Import(args) => import::run(args),
        Command::Restore(args) => restore::run(args),
        Command::Completions { shell } => shell_files::completions(shell, program),
        Command::Man => shell_files::man(program),
    }
}

/// No flag is a digit, so `-1` is always a value: a folder's name, or a number to refuse with a reason.
fn allow_negative_numbers(command: clap::Command) -> clap::Command {
    let allow = |arg: clap::Arg| {
        let takes_values = arg.get_action().takes_values();
        arg.allow_negative_numbers(takes_values)
    };
    command
        .mut_args(allow)
        .mut_subcommands(allow_negative_numbers)
}

/// Python's subcommands also take two spellings that clap has no setting for: a `--` right after
/// the subcommand that means nothing, and a bare path such as `-my run`, which its space tells from a flag.
fn parse(program: &clap::Command) -> clap::error::Result<ArgMatches> {
    let mut words: Vec<OsString> = env::args_os().collect();
    let refusal = match program.clone().try_get_matches_from(&words) {
        Err(refusal) if refusal.use_stderr() => refusal,
        outcome => return outcome,
    };
    if !words
        .get(1)
        .and_then(|name| name.to_str())
        .is_some_and(Request::has_subcommand)
    {
        return Err(refusal);
    }
    if words.get(2).is_some_and(|word| word == "--") {
        words.remove(2);
    }
    for index in 2..words.len() {
        let word = words[index].to_string_lossy();
        let flag = word.split('=').next().unwrap_or_default();
        let is_text = words[index - 1] == "--reference" || words[index - 1] == "--sbatch";
        if flag.starts_with('-') && flag.contains(' ') && !is_text {
            words[index] = Path::new(".").join(&words[index]).into();
        }
    }
    program.clone().try_get_matches_from(words).or(Err(refusal))
}
