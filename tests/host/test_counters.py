"""Per-thread counters through the real binary, with and without rights."""

import os
from pathlib import Path

import pytest
from support.command import require
from support.host_tree import mounted, write_tree

PMUS = "/sys/bus/event_source/devices"
PERF_ONLY = ["migrations", "cycles", "instructions", "ref_cycles"]


def waiter_counters(run):
    window = run.cell()["window_id"]
    rows = [row for row in run.rows("counters") if (row["window_id"], row["role"]) == (window, "waiter")]
    return {row["event"]: row for row in rows}


def sleeper(run):
    return run.args(experiment="cost", window="200ms", loop="sleep=1ms")


def check_the_sleeper(run):
    """Each call is one switch. A busy host adds some, and the window's edges may cut a call."""
    cell, counters = run.cell(), waiter_counters(run)
    calls = int(cell["calls"])
    assert 0 < 0.9 * calls - 2 <= float(counters["context_switches"]["value"]) <= 1.5 * calls + 5
    assert 0 < float(counters["cpu_time_ns"]["value"]) < 0.5e9 * float(cell["duration_s"])
    return counters


def test_with_rights_switches_come_from_perf(spinwatt, run):
    require(os.geteuid() == 0, "needs root, to count in kernel mode")
    spinwatt(*sleeper(run), env=run.env)
    counters = check_the_sleeper(run)
    assert int(counters["context_switches"]["time_running_ns"]) > 0
    assert float(counters["migrations"]["value"]) == 0
    has_pmu = any(pmu.name.startswith(("cpu", "armv", "apple")) for pmu in Path(PMUS).iterdir())
    for row in (counters["cycles"], counters["instructions"]):
        if has_pmu:
            # No system call takes fewer than this.
            assert float(row["value"]) > 100 * int(run.cell()["calls"])
        else:
            assert (row["value"], row["flags"]) == ("", "not_supported")


def test_each_hardware_event_reaches_its_own_row(spinwatt, run, tmp_path):
    """In this made-up PMU, cycles are the thread's nanoseconds and instructions are its switches."""
    events = {"events/cpu_cycles": "event=0x00", "events/inst_retired": "event=0x03"}
    formats = {"format/event": "config:0-15", "format/long": "config1:0", "format/threshold": "config1:5-16"}
    write_tree(tmp_path / "armv8_cortex_a76", {"type": 1, "cpus": "0-8190", **formats, **events})
    write_tree(tmp_path / "armv8_cortex_a55", {"type": 4_000_000, "cpus": 8191})
    spinwatt(*sleeper(run), env=run.env, wrapper=mounted({PMUS: tmp_path}))
    counters = waiter_counters(run)
    cycles, switches = counters["cycles"], float(counters["context_switches"]["value"])
    assert float(cycles["value"]) == pytest.approx(int(cycles["time_running_ns"]), rel=0.3)
    assert float(counters["instructions"]["value"]) == pytest.approx(switches, rel=0.2)
    assert (counters["ref_cycles"]["value"], counters["ref_cycles"]["flags"]) == ("", "not_supported")


def test_without_rights_time_and_switches_remain_and_the_rest_is_empty(as_nobody, run):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    require(paranoid >= 2, "needs kernel.perf_event_paranoid at its default of 2, or higher")
    as_nobody(*sleeper(run))
    counters = check_the_sleeper(run)
    assert counters["context_switches"]["time_running_ns"] == ""
    assert {(counters[event]["value"], counters[event]["flags"]) for event in PERF_ONLY} == {
        ("", "not_permitted")
    }
