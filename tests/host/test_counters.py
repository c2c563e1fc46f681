"""Per-thread counters through the real binary, with and without rights."""

import os
from pathlib import Path

from support.command import require

PERF_ONLY = ["migrations", "cycles", "instructions", "ref_cycles"]


def waiter_counters(run):
    window = run.cell()["window_id"]
    rows = [row for row in run.rows("counters") if (row["window_id"], row["role"]) == (window, "waiter")]
    return {row["event"]: row for row in rows}


def check_a_futex_waiter(run):
    """It sleeps at most once for each wakeup, and for a small part of the window."""
    cell, counters = run.cell(), waiter_counters(run)
    assert 1 <= float(counters["context_switches"]["value"]) <= 2 * int(cell["wakeups"]) + 10
    assert 0 < float(counters["cpu_time_ns"]["value"]) < 0.5e9 * float(cell["duration_s"])
    return counters


def test_with_rights_switches_come_from_perf(spinwatt, run):
    require(os.geteuid() == 0, "needs root, to count in kernel mode")
    spinwatt(*run.args(window="200ms"), env=run.env)
    counters = check_a_futex_waiter(run)
    assert int(counters["context_switches"]["time_running_ns"]) > 0
    assert float(counters["migrations"]["value"]) == 0
    assert all(row["value"] or row["flags"] for row in counters.values())


def test_without_rights_time_and_switches_remain_and_the_rest_is_empty(as_nobody, run):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    require(paranoid >= 2, "needs kernel.perf_event_paranoid at its default of 2, or higher")
    as_nobody(*run.args(window="200ms"))
    counters = check_a_futex_waiter(run)
    assert counters["context_switches"]["time_running_ns"] == ""
    assert {(counters[event]["value"], counters[event]["flags"]) for event in PERF_ONLY} == {
        ("", "not_permitted")
    }
