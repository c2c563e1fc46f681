//! A service's own arrival times, read from a list or from one column of a table.

mod arrivals;
mod table;
mod time;

pub use arrivals::Trace;
pub use time::Unit;
