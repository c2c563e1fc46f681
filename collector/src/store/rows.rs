//! The rows of the raw tables. docs/files.md defines every column.

use serde::Serialize;

use crate::plan::{Arrival, Pace, Placement, Policy, ProfilingTimer};
use crate::runner::Role;

/// All that one window leaves behind.
#[derive(Default)]
pub struct Record {
    pub window: WindowRow,
    pub energy: Vec<EnergyRow>,
    pub counters: Vec<CounterRow>,
    pub latency: Vec<BucketRow>,
    pub conditions: Vec<ConditionRow>,
}

#[derive(Default, Serialize)]
pub struct WindowRow {
    pub window_id: u64,
    pub round: u64,
    pub block: usize,
    pub experiment: &'static str,
    pub kind: &'static str,
    pub r#loop: Option<String>,
    pub rate_hz: Option<f64>,
    pub waiters: Option<usize>,
    pub threads: Option<usize>,
    pub task_ns: Option<u64>,
    pub timer: Option<ProfilingTimer>,
    pub pinned: Option<bool>,
    pub waker: Option<Pace>,
    pub arrival: Option<Arrival>,
    pub placement: Option<Placement>,
    pub timer_slack_ns: Option<u64>,
    pub idle_latency_us: Option<u64>,
    pub governor: Option<String>,
    pub policy: Option<Policy>,
    pub core_type: Option<String>,
    pub lead_cpu: usize,
    pub cpus: String,
    pub sockets: String,
    pub started_s: f64,
    pub duration_s: f64,
    pub signals: Option<u64>,
    pub wakeups: Option<u64>,
    pub coalesced: Option<u64>,
    pub waker_busy_ns: Option<u64>,
    pub calls: Option<u64>,
    pub step_ns: Option<f64>,
    pub requested_ns: Option<u64>,
    pub chain_ghz: Option<f64>,
    pub tasks: Option<u64>,
    pub flags: String,
    pub waker_cpus: String,
    pub awake_cpus: String,
}

#[derive(Default, Serialize)]
pub struct EnergyRow {
    pub window_id: u64,
    pub meter: &'static str,
    pub socket: Option<u32>,
    pub domain: &'static str,
    pub joules: Option<f64>,
    pub duration_s: f64,
    pub flags: String,
}

#[derive(Default, Serialize)]
pub struct CounterRow {
    pub window_id: u64,
    pub role: Role,
    pub event: &'static str,
    pub threads: usize,
    pub value: Option<f64>,
    pub time_enabled_ns: Option<u64>,
    pub time_running_ns: Option<u64>,
    pub flags: String,
}

#[derive(Default, Serialize)]
pub struct BucketRow {
    pub window_id: u64,
    pub series: &'static str,
    pub low_ns: u64,
    pub high_ns: u64,
    pub count: u64,
}

#[derive(Default, Serialize)]
pub struct ConditionRow {
    pub window_id: u64,
    pub quantity: String,
    pub value: f64,
}
