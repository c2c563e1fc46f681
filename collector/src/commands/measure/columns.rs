//! The header of `windows.csv`.

use itertools::{Itertools, chain};

use crate::experiment::Experiments;
use crate::plan::settings;

/// Programs may count on these positions, so any other column comes after them.
const FIXED: &str = "window_id,round,block,experiment,kind,loop,rate_hz,waiters,threads,task_ns,\
    timer,pinned,waker,arrival,placement,timer_slack_ns,idle_latency_us,governor,policy,core_type,\
    lead_cpu,cpus,sockets,started_s,duration_s,signals,wakeups,coalesced,waker_busy_ns,calls,\
    step_ns,requested_ns,chain_ghz,tasks,flags,waker_cpus,awake_cpus,attempt,retaken";

/// Every run has the columns of all experiments, whichever it runs.
pub fn of_windows(experiments: Experiments) -> Vec<&'static str> {
    let own_keys = experiments.declarations().flat_map(|own| own.keys);
    let keys = chain!(settings::OF_HOST, settings::OF_THREADS, own_keys);
    let results = experiments.declarations().flat_map(|own| own.columns);
    let declared = chain!(keys.filter_map(|key| key.column), results.map(|it| it.0));
    FIXED.split(',').chain(declared).unique().collect()
}
