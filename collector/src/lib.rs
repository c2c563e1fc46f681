//! The collector: it runs wait loops for fixed windows and records what the host reports.

pub mod cli;
pub mod conditions;
pub mod counters;
pub mod design;
pub mod doctor;
pub mod error;
pub mod experiment;
pub mod host;
pub mod import;
pub mod list_loops;
pub mod measure;
pub mod meter;
pub mod plan;
pub mod python;
pub mod runner;
pub mod settings;
pub mod store;
pub mod turbostat;
