//! The flags of `measure` that a plan file can set too. They stay text here, so that flags and
//! files share one parser.

use serde::Serialize;

#[derive(clap::Args, Serialize, Default)]
#[serde(rename_all = "kebab-case")]
pub struct Flags {
    /// wake (default), cost, neighbor, storm, pool, idle
    #[arg(value_name = "EXPERIMENT")]
    experiments: Vec<String>,

    /// A way of waiting, such as pause:{2,20}us+futex; repeatable. `default` is the default set
    #[arg(long, value_name = "SPEC", help_heading = "What to run")]
    r#loop: Vec<String>,
    /// wake: signals a second to each waiter [default: 100,1k,10k,100k]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    rate: Vec<String>,
    /// wake: waiting threads [default: as many as fit, up to 4]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    waiters: Vec<String>,
    /// wake: how the waker passes its time: spin (default), sleep
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    waker: Vec<String>,
    /// wake: poisson (default), periodic
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    arrival: Vec<String>,
    /// wake: replay these arrival times, one a line or a CSV column
    #[arg(long, value_name = "FILE", help_heading = "What to run", conflicts_with_all = ["rate", "arrival"])]
    trace: Option<String>,
    /// The trace's column of times, by name or by number from 1
    #[arg(long, value_name = "COLUMN", help_heading = "What to run")]
    trace_column: Option<String>,
    /// The unit of the trace's bare numbers: s, ms, us, ns
    #[arg(long, value_name = "UNIT", help_heading = "What to run")]
    trace_unit: Option<String>,
    /// storm, pool: threads [default: storm 1,2,4 and up to 16; pool 1,2,8,32]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    threads: Vec<String>,
    /// storm: profiling timers [default: none,process,thread]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    timer: Vec<String>,
    /// storm: whether each thread is pinned [default: true,false]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    pinned: Vec<String>,
    /// pool: work in one task [default: 100ns,1us,10us]
    #[arg(long, value_name = "LIST", help_heading = "What to run")]
    task: Vec<String>,

    /// The length of every window [default: --min-window, more for slow rates and meters]
    #[arg(long, value_name = "TIME", help_heading = "For how long")]
    window: Option<String>,
    /// The shortest window, where --window is not given [default: 200ms]
    #[arg(long, value_name = "TIME", help_heading = "For how long")]
    min_window: Option<String>,
    /// How long the load runs before each window [default: 150ms, more for slow meters]
    #[arg(long, value_name = "TIME", help_heading = "For how long")]
    settle: Option<String>,
    /// How often every cell runs [default: 6]
    #[arg(long, value_name = "N", help_heading = "For how long")]
    rounds: Option<String>,
    /// Fixes the order of windows and the arrival times [default: random]
    #[arg(long, value_name = "N", help_heading = "For how long")]
    seed: Option<String>,

    /// The CPUs to choose from, such as 2-5,8 [default: all that are allowed]
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    cpus: Vec<String>,
    /// wake, neighbor: same-cpu, smt, same-l3, other-l3, other-socket
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    placement: Vec<String>,
    /// The waiting threads' timer slack, such as 1ns,50us [default: as found]
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    timer_slack: Vec<String>,
    /// Keep CPUs out of idle states that wake slower, such as 0us,any (needs root)
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    idle_latency: Vec<String>,
    /// cpufreq governors, such as performance,powersave (needs root)
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    governor: Vec<String>,
    /// The waiting threads' scheduling policy: other (default), fifo (needs root)
    #[arg(long, value_name = "LIST", help_heading = "Where and how")]
    policy: Vec<String>,

    /// auto (default), powercap, perf, hwmon, simulated, none
    #[arg(long, value_name = "NAME", help_heading = "Energy")]
    meter: Option<String>,
    /// The hwmon sensor that measures the CPU, as `spinwatt doctor` lists it
    #[arg(long, value_name = "NAME", help_heading = "Energy")]
    sensor: Option<String>,
    /// Stop if there is no energy meter
    #[arg(long, help_heading = "Energy")]
    require_meter: bool,
    /// Run turbostat beside the measurement, and compare package energy
    #[arg(long, help_heading = "Energy")]
    turbostat: bool,
    /// on (default), off. The kernel saves perf counters at each switch, inside the timed wakeup
    #[arg(long, value_name = "on|off", help_heading = "Energy")]
    counters: Option<String>,

    /// The run's name in tables and figures [default: the microarchitecture]
    #[arg(
        long,
        value_name = "NAME",
        help_heading = "Output",
        allow_hyphen_values = true
    )]
    label: Option<String>,
    /// The run folder [default: a new one under runs/]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<String>,
    /// Go on with the run in --out, from its last whole round
    #[arg(long, help_heading = "Output")]
    resume: bool,
    /// Print the cells and the duration, and measure nothing
    #[arg(long, help_heading = "Output")]
    dry_run: bool,
    /// Measure only
    #[arg(long, help_heading = "Output")]
    no_analyze: bool,
}

impl Flags {
    /// Every key, with the values given for it: none if the flag is absent.
    pub(super) fn values(&self) -> Vec<(String, Vec<String>)> {
        use serde_json::Value;
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else {
            unreachable!("a struct of text and switches is a JSON object");
        };
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let given = |value: Value| match value {
            Value::Array(items) => items.iter().filter_map(text).collect(),
            Value::String(one) => vec![one],
            Value::Bool(true) => vec!["true".to_owned()],
            _ => Vec::new(),
        };
        fields
            .into_iter()
            .map(|(key, value)| (key, given(value)))
            .collect()
    }
}
