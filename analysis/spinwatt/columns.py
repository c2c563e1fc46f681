"""Each derived column's label, unit and meaning, stated once."""

import re
from typing import NamedTuple


class Column(NamedTuple):
    label: str
    unit: str
    """Empty for text, counts, shares and ratios."""
    meaning: str


# fmt: off
_DEFINITIONS = {
    # Which run
    "run_id": ("Run", "", "The run's identifier; for pooled repeats, all of theirs joined by `;`."),
    "label": ("Label", "", "The run's `--label`."),
    "group": ("Group", "", "The label, with whatever tells it from another of the same name."),
    "cpu_model": ("CPU", "", "The CPU's marketing name."),
    "cpu_id": ("CPU id", "", "Vendor, family, model and stepping, or the MIDR on Arm64."),
    "microarchitecture": ("Microarchitecture", "", "The name of the CPU's generation."),
    "host_sockets": ("Sockets", "", "How many sockets the host has."),
    "meter": ("Meter", "", "Where the energy comes from."),
    "kernel": ("Kernel", "", "The kernel's release."),
    "hostname": ("Host", "", "The host's name."),
    "status": ("Status", "", "`complete`, `interrupted` or `running`."),
    "path": ("Folder", "", "The run folder, as given on the command line."),
    # Which cell
    "loop": ("Loop", "", "The way of waiting, in its canonical spelling."),
    "core_type": ("Core type", "", "The kind of core that waited; empty where all cores are alike."),
    "rate_hz": ("Wakeup rate", "Hz", "Signals a second for each waiter."),
    "waiters": ("Waiters", "", "Waiting threads."),
    "waker": ("Waker", "", "How the waker passes the time between signals: `spin` or `sleep`."),
    "arrival": ("Arrival", "", "The signals' schedule: `poisson`, `periodic` or `trace`."),
    "placement": ("Placement", "", "Where the waiter runs, relative to the waker or the worker."),
    "threads": ("Threads", "", "Threads that yield, or that take tasks."),
    "timer": ("Profiling timer", "", "`none`, one for the `process`, or one for each `thread`."),
    "pinned": ("Pinned", "", "Whether each thread is bound to one CPU."),
    "task_ns": ("Task size", "ns", "Calibrated work in one task."),
    "timer_slack_ns": ("Timer slack", "ns", "The waiters' timer slack; empty if left as found."),
    "idle_latency_us": ("Idle latency limit", "us", "The limit on idle states; empty if left as found."),
    "governor": ("Governor", "", "The frequency governor; empty if left as found."),
    "policy": ("Policy", "", "The scheduling policy: `other` or `fifo`."),
    "loop_family": ("Loop family", "", "The loop with `*` for its first budget; empty without one."),
    "budget_ns": ("Spin budget", "ns", "The first stage's budget, if it is a time."),
    "budget_checks": ("Spin budget", "checks", "The first stage's budget, if it is a count."),
    # How much stands behind the row
    "runs": ("Runs", "", "Runs pooled into the row."),
    "rounds": ("Rounds", "", "Rounds whose window was not dropped whole."),
    "windows": ("Windows", "", "Committed windows."),
    "windows_excluded": ("Windows excluded", "", "Those left out of at least one metric."),
    "windows_noisy": ("Noisy windows", "", "Those that were flagged as noisy and kept."),
    "flags": ("Flags", "", "What to know before using the row, joined by `;`."),
    # Power and conditions
    "sockets": ("Sockets summed", "", "The sockets that the row's power is summed over; empty if unknown."),
    "idle_watts": ("Idle power", "W", "Package power of `sockets` at rest; in `neighbor`, with any keeper."),
    "control_watts": ("Control power", "W", "The same in the block's controls, where nobody waits."),
    "package_watts": ("Package power", "W", "The same while the cell runs, with its wakers and keeper."),
    "dram_watts": ("DRAM power", "W", "Memory power of those sockets while the cell runs."),
    "net_watts": ("Net power", "W", "Package power less control power in `cost`, else less idle power."),
    "net_watts_per_waiter": ("Net power per waiter", "W", "Package less control power, over the waiters."),
    "effective_mhz": ("Effective frequency", "MHz", "The mean clock of the busy CPUs."),
    "deep_idle_share": ("Deep idle share", "", "Share of the time that the waiters' CPUs idled deeply."),
    "package_deep_idle_share": ("Package deep idle share", "", "The same for the package."),
    "waiter_cpu_share": ("Waiter CPU share", "", "One waiter's CPU time over wall time, 0 to 1."),
    # wake
    "wakeups": ("Wakeups", "", "Signals seen, summed over windows and waiters."),
    "coalesced": ("Coalesced", "", "Those that had piled up behind another when they were seen."),
    "latency_p50_ns": ("Median latency", "ns", "From just before a signal's store to the waiter's return."),
    "latency_p99_ns": ("p99 latency", "ns", "Its 99th percentile; empty under 368 wakeups."),
    "latency_p999_ns": ("p99.9 latency", "ns", "Its 99.9th percentile; empty under 3688 wakeups."),
    "waker_ns_per_wakeup": ("Waker time per wakeup", "ns", "A waker's time inside one notify."),
    "waker_late_p99_ns": ("p99 waker lateness", "ns", "How far the wakers ran behind their schedules."),
    "joules_per_wakeup": ("Energy per wakeup", "J", "Net power per waiter over its wakeups a second."),
    "gross_joules_per_wakeup": ("Gross energy per wakeup", "J", "Package power over all wakeups a second."),
    "context_switches_per_wakeup": ("Context switches per wakeup", "", "The waiters' context switches."),
    "cycles_per_wakeup": ("Cycles per wakeup", "cycles", "The waiters' core cycles, from the PMU."),
    "instructions_per_wakeup": ("Instructions per wakeup", "", "The waiters' instructions, from the PMU."),
    "pareto": ("On the p99 front", "", "No loop of the block is both cheaper and quicker at p99."),
    "pareto_p50": ("On the median front", "", "The same at the median."),
    # latency_tails and break_even
    "quantile": ("Quantile", "", "The share of wakeups, 0 to 1, that were quicker than `latency_ns`."),
    "latency_ns": ("Latency", "ns", "Wakeup latency at that quantile."),
    "loop_a": ("Cheaper below", "", "The loop that is cheaper below `rate_hz`."),
    "loop_b": ("Cheaper above", "", "The loop that is cheaper above it."),
    "rate_below_hz": ("Measured below", "Hz", "The nearest measured rate below the crossing."),
    "rate_above_hz": ("Measured above", "Hz", "The nearest measured rate above it."),
    "ranked_by": ("Ranked by", "", "The column that stands for cost: net watts, or else CPU share."),
    # cost and pause_generations
    "ns_per_call": ("Time per call", "ns", "Wall time of one step, less the loop around it."),
    "ticks_per_call": ("Ticks per call", "ticks", "The same in ticks of the TSC or `cntvct_el0`."),
    "cycles_per_call": ("Cycles per call", "cycles", "Core cycles that one step spends on the CPU."),
    "published_cycles": ("Published cycles", "cycles", "One `pause` on these cores, from InstLatx64."),
    "requested_ns": ("Requested time", "ns", "What a timed step asks for."),
    "overshoot_ns": ("Overshoot", "ns", "Time per call less the time requested."),
    "joules_per_call": ("Energy per call", "J", "Net power times the time per call."),
    "source": ("Source", "", "Where a figure or a claim comes from."),
    "ns_per_1000_pauses": ("1000 pauses last", "ns", "At the core clock measured in this run."),
    # neighbor, storm and pool
    "tasks_per_s": ("Throughput", "tasks/s", "Tasks finished a second, by all workers."),
    "slowdown_ratio": ("Worker slowdown", "", "The worker's task rate alone, over that beside the waiter."),
    "joules_per_task": ("Energy per task", "J", "Power net of idle, over tasks a second."),
    "yield_min_ns": ("Shortest yield", "ns", "The shortest of the waiter's system calls."),
    "yield_mean_ns": ("Mean yield", "ns", "Their mean, with any time spent off the CPU."),
    "yield_max_ns": ("Longest yield", "ns", "The longest of them."),
    "calls_per_s": ("System calls", "calls/s", "System calls a second, by all threads under test."),
    "throughput_kept": ("Throughput kept", "", "Calls a second, over those of the same cell with no timer."),
    "cpus_busy": ("CPUs kept busy", "", "All threads' CPU time over wall time."),
    "migrations_per_s": ("Migrations", "1/s", "Moves from one CPU to another, by all threads."),
    # claims
    "claim_id": ("Claim id", "", "A fixed name for the claim."),
    "claim": ("Claim", "", "What the source says."),
    "rule": ("Rule", "", "How the measured interval decides."),
    "verdict": ("Verdict", "", "`holds`, `does not hold` or `cannot be tested here`."),
    "reason": ("Reason", "", "What was measured, or why there is no verdict."),
    "measured": ("Measured", "", "The quantity that the rule names."),
    "unit": ("Unit", "", "The unit of `measured`."),
    # generations
    "best_loop": ("Cheapest loop", "", "The quickest of the loops that tie for the least cost."),
    "best_net_watts_per_waiter": ("Its net power per waiter", "W", "That loop's `net_watts_per_waiter`."),
    "best_waiter_cpu_share": ("Its CPU share", "", "That loop's `waiter_cpu_share`."),
    "best_latency_p99_ns": ("Its p99 latency", "ns", "That loop's `latency_p99_ns`."),
}
# fmt: on

COLUMNS = {name: Column(*definition) for name, definition in _DEFINITIONS.items()}

HOST_SETTINGS = ("timer_slack_ns", "idle_latency_us", "governor", "policy")
SETTINGS = ("core_type", *HOST_SETTINGS)
KEYS = {
    "wake": ("rate_hz", "waiters", "waker", "arrival", "placement", *SETTINGS),
    "cost": SETTINGS,
    "neighbor": ("placement", *SETTINGS),
    "storm": ("threads", "timer", "pinned", *SETTINGS),
    "pool": ("threads", "task_ns", *SETTINGS),
}
"""For each experiment, the columns that name a block. With `loop`, they name a row of its table."""

SOCKET_WATTS = r"^socket_(\d+)_package_watts$"
"""The columns of `idle` that hold each socket's share."""


def column(name: str) -> Column:
    """Any derived column, with the suffixes that intervals and comparisons add. KeyError if unknown."""
    if name in COLUMNS:
        return COLUMNS[name]
    if socket := re.match(SOCKET_WATTS, name):
        return Column(f"Socket {socket[1]}", "W", "That socket's share of `package_watts`.")
    stem, _, suffix = name.rpartition("_")
    if suffix in ("lo", "hi"):
        of, end = column(stem), "lower" if suffix == "lo" else "upper"
        return Column(f"{of.label}, {end} bound", of.unit, f"The {end} end of the 95% interval of `{stem}`.")
    if suffix == "ratio":
        return Column(f"{column(stem).label}, ratio", "", f"`{stem}` over that of the reference group.")
    if suffix == "resolved":
        return Column(f"{column(stem).label}, resolved", "", f"Whether the interval of `{stem}` excludes 1.")
    raise KeyError(name)
