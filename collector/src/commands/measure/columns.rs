//! The header of `windows.csv`.

use itertools::{Itertools, chain};

use crate::experiment::Experiments;
use crate::plan::settings;

/// Programs may count on these positions, so any other column comes after them.
const FIXED: &str = "window_id,round,block,experiment,kind,loop,rate_hz,waiters,threads,task_ns,\
    timer,pinned,waker,arrival,placement,timer_slack_ns,idle_latency_us,governor,policy,core_type,\
    lead_cpu,cpus,sockets,started_s,duration_s,signals,wakeups,coalesced,waker_busy_ns,calls,\
    step_ns,requested_ns,chain_ghz,tasks,flags,waker_cpus,awake_cpus,attempt,retaken";

/// Every run has the columns of all experiments, whichever it runs. Those of an experiment stand
/// together, so that one added at the end of the list moves no other column.
pub fn of_windows(experiments: Experiments) -> Vec<&'static str> {
    let settings = chain!(settings::OF_HOST, settings::OF_THREADS).filter_map(|key| key.column);
    let declared = experiments.declarations().flat_map(|own| {
        let keys = own.keys.iter().filter_map(|key| key.column);
        keys.chain(own.columns.iter().map(|column| column.0))
    });
    chain!(FIXED.split(','), settings, declared)
        .unique()
        .collect()
}
