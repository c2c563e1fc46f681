//! turbostat's tables. An interval is a summary row; CPUs' rows count only where that is missing.

mod cells;
mod header;
mod parser;
mod row;
mod run;
mod stamp;
mod table;
mod unmarked;

pub use parser::Parser;
