//! The collector: it runs wait loops for fixed windows and records what the host reports.

pub mod cli;
pub mod conditions;
pub mod counters;
pub mod doctor;
pub mod error;
pub mod host;
pub mod import;
pub mod list_loops;
pub mod meter;
pub mod settings;
pub mod turbostat;
