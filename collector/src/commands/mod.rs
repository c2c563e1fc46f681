//! The subcommands. Only they may know the list of experiments.

mod cli;
mod doctor;
mod import;
mod loops;
mod measure;
mod python;
mod restore;

pub use cli::main;
