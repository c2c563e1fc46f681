//! Energy meters. A kind of hardware meter only describes its counters, as a `Layout`; one engine reads them all.

mod attempt;
mod cadence;
mod channel;
mod counter;
mod edge;
mod gauge;
mod hardware;
mod interface;
mod kind;
mod kinds;
mod layout;
mod none;
mod probe;
mod rapl;
mod reading;
mod recorded;
mod select;
mod simulated;
mod source;

pub use attempt::{Attempt, Status};
pub use interface::{Meter, polling_notice};
pub use kinds::KINDS;
pub use kinds::perf::{ALLOW_PERF_FOR_GOOD, perfmon_caveat};
pub use reading::{Domain, Reading, package_watts};
pub use recorded::{RECORDED_DENIAL, RECORDED_REPORT};
pub use select::{CHOICES, Denied, NAMES, Request, Selection, select};
