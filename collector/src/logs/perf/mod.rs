//! `perf stat`'s reports, as text, separated values or JSON.

mod json;
mod parser;
mod position;
mod record;
mod report;
mod series;
mod text;

pub use parser::Parser;
