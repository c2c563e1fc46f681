//! What a user can set in `wake`.

use anyhow::Result;

use super::trace::{Trace, Unit};
use crate::experiments::shared::placed::{PLACEMENT, WAITERS};
use crate::plan::ExperimentPlan;
use crate::vocabulary::{AnyKey, Key, Pace, Rate};
use crate::{bad_input, choice};

pub const ALL: &[AnyKey] = &[
    RATE.any,
    WAITERS.any,
    WAKER.any,
    ARRIVAL.any,
    PLACEMENT.any,
    TRACE.any,
    TRACE_COLUMN.any,
    TRACE_UNIT.any,
];

pub const RATE: Key<Rate> =
    Key::sweep("rate", "rate_hz", "signals a second to each waiter").or("100,1k,10k,100k");
pub const WAKER: Key<Pace> =
    Key::sweep("waker", "waker", "how a waker passes its time: spin, sleep").or("spin");
pub const ARRIVAL: Key<Arrival> =
    Key::sweep("arrival", "arrival", "poisson, periodic").or("poisson");
const TRACE: Key<String> = Key::file(
    "trace",
    "replay these arrival times, one a line or a CSV column",
);
const TRACE_COLUMN: Key<String> = Key::one(
    "trace-column",
    "COLUMN",
    "the trace's column of times, by name or by number from 1",
);
const TRACE_UNIT: Key<Unit> = Key::one(
    "trace-unit",
    "UNIT",
    "the unit of the trace's bare numbers: s, ms, us, ns",
);

choice!(Arrival, "arrival" { Poisson = "poisson", Periodic = "periodic", Trace = "trace" });

/// Reads the trace, which then takes the place of the rates and arrivals.
pub fn read_trace(plan: &mut ExperimentPlan) -> Result<()> {
    let (column, unit) = (plan.values.one(&TRACE_COLUMN), plan.values.one(&TRACE_UNIT));
    // The run's copy of the trace is one column, with its units.
    plan.values.remove(&TRACE_COLUMN.any);
    plan.values.remove(&TRACE_UNIT.any);
    let arrivals = plan.values.list(&ARRIVAL);
    let Some(path) = plan.values.one(&TRACE) else {
        if arrivals.contains(&Arrival::Trace) {
            return Err(bad_input!("the arrival `trace` needs --trace FILE"));
        }
        return Ok(());
    };
    if plan.is_flag(&RATE) {
        return Err(bad_input!(
            "--rate cannot be used with a trace, which sets its own rate"
        ));
    }
    if plan.is_flag(&TRACE) && plan.is_flag(&ARRIVAL) && arrivals != [Arrival::Trace] {
        return Err(bad_input!(
            "--arrival cannot be used with --trace, which gives the arrivals"
        ));
    }
    plan.values.remove(&RATE.any);
    plan.values.set(&ARRIVAL, Arrival::Trace);
    let trace = Trace::read(path.as_ref(), column.as_deref(), unit, &mut plan.warnings)?;
    plan.keep(&TRACE, trace);
    Ok(())
}
