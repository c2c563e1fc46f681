//! What a user can set in `wake`.

use anyhow::Result;

use super::trace::{Pattern, Request, Trace, Unit};
use crate::experiments::shared::placed;
use crate::plan::ExperimentPlan;
use crate::vocabulary::{Count, Key, Pace, Placement, Rate};
use crate::{bad_input, choice, keys};

keys! {
    pub const ALL;
    /// signals a second to each waiter
    pub RATE: Rate = Key::sweep("rate", "rate_hz").or("100,1k,10k,100k");
    /// waiting threads [default: as many as fit, up to 4]
    WAITERS: Count = placed::WAITERS;
    /// how a waker passes its time: spin, sleep
    pub WAKER: Pace = Key::sweep("waker", "waker").or("spin");
    /// poisson, periodic
    pub ARRIVAL: Arrival = Key::sweep("arrival", "arrival").or("poisson");
    /// same-cpu, smt, same-l3, other-l3, other-socket [default: the nearest other core]
    PLACEMENT: Placement = placed::PLACEMENT;
    /// replay these arrival times, from a list, a table or a log
    TRACE: String = Key::file("trace");
    /// the trace's column of times, by name or by number from 1
    TRACE_COLUMN: String = Key::one("trace-column", "COLUMN");
    /// what finds the time in each line of the trace: its group `time`, or else its first group
    TRACE_PATTERN: Pattern = Key::one("trace-pattern", "REGEX");
    /// the unit of the trace's bare numbers: s, ms, us, ns
    TRACE_UNIT: Unit = Key::one("trace-unit", "UNIT");
}

choice!(Arrival, "arrival" { Poisson = "poisson", Periodic = "periodic", Trace = "trace" });

/// Reads the trace, which then takes the place of the rates and arrivals.
pub fn read_trace(plan: &mut ExperimentPlan) -> Result<()> {
    let request = Request {
        column: plan.values.one(&TRACE_COLUMN),
        pattern: plan.values.one(&TRACE_PATTERN),
        unit: plan.values.one(&TRACE_UNIT),
    };
    // The run's copy of the trace is one column, with its units.
    for key in [TRACE_COLUMN.any, TRACE_PATTERN.any, TRACE_UNIT.any] {
        plan.values.remove(&key);
    }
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
    if request.column.is_some() && request.pattern.is_some() {
        return Err(bad_input!(
            "--trace-column cannot be used with --trace-pattern, which finds the time itself"
        ));
    }
    plan.values.remove(&RATE.any);
    plan.values.set(&ARRIVAL, Arrival::Trace);
    let trace = Trace::read(path.as_ref(), &request, &mut plan.warnings)?;
    plan.keep(&TRACE, trace);
    Ok(())
}
