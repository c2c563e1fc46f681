"""Conditions through the real binary. In the made-up PMUs, software events stand in for hardware:
event 0 is the CPU clock, which counts nanoseconds, and event 9 never counts."""

import os
import subprocess
import sys

import pytest
from support.command import require
from support.host_tree import mounted, write_tree
from support.testbed import zone

CLOCK, STILL = "event=0x00", "event=0x09"


def cell_conditions(run):
    window = run.cell()["window_id"]
    return {
        row["quantity"]: float(row["value"]) for row in run.rows("conditions") if row["window_id"] == window
    }


def test_frequency_and_residency_come_from_the_pmus(spinwatt, run, tmp_path):
    require(os.uname().machine == "x86_64", "needs x86-64, which alone has these PMUs")
    events = {
        "msr": {"aperf": CLOCK, "mperf": CLOCK},
        "cstate_core": {"c1-residency": CLOCK, "c6-residency": CLOCK, "c7-residency": STILL},
        "cstate_pkg": {"c2-residency": CLOCK, "c10-residency": STILL},
    }
    for pmu, named in events.items():
        write_tree(tmp_path / pmu, {"type": 1, **{f"events/{name}": code for name, code in named.items()}})
    wrapper = mounted({"/sys/bus/event_source/devices": tmp_path})
    spinwatt(*run.args(window="300ms"), env=run.env, wrapper=wrapper)
    tsc_hz = run.manifest()["clock"]["ticks_per_second"]
    clock_share = pytest.approx(min(1, 1e9 / tsc_hz), rel=0.02)
    expected = {
        # The two counters are read one after the other, and a loaded host can pause between them.
        "effective_mhz": pytest.approx(tsc_hz / 1e6, rel=0.3),
        "core_c1_share": clock_share,
        "core_c6_share": clock_share,
        "core_c7_share": 0,
        "deep_idle_share": clock_share,
        "package_c2_share": clock_share,
        "package_c10_share": 0,
        "package_deep_idle_share": 0,
    }
    conditions = cell_conditions(run)
    assert {quantity: conditions[quantity] for quantity in expected} == expected


def test_a_busy_neighbour_is_flagged_as_foreign_load(spinwatt, run):
    loop = "import time; print(flush=True); end = time.time() + 60\nwhile time.time() < end: pass"
    with subprocess.Popen([sys.executable, "-c", loop], stdout=subprocess.PIPE) as neighbour:
        try:
            # Only a socket in use counts, so keep both to the same CPUs.
            cpus = sorted(os.sched_getaffinity(0))[:2]
            os.sched_setaffinity(neighbour.pid, cpus)
            neighbour.stdout.readline()
            spinwatt(*run.args("--cpus", ",".join(map(str, cpus)), window="400ms"), env=run.env)
        finally:
            neighbour.kill()
    assert cell_conditions(run)["foreign_cpus_busy"] > 0.25
    assert "foreign_load" in run.cell()["flags"].split(";")


@pytest.mark.parametrize(("limit_watts", "is_capped"), [(80, True), (150, False)])
def test_a_package_at_its_limit_is_flagged(bed, limit_watts, is_capped):
    constraint = "powercap/intel-rapl:0/constraint_0"
    files = {
        f"{constraint}_name": "long_term",
        f"{constraint}_power_limit_uw": f"{limit_watts}000000",
        "hwmon/hwmon0/name": "coretemp",
        "hwmon/hwmon0/temp1_input": "61000",
    }
    bed.idle(zone("0", "package-0", 100) | {path: {"text": text} for path, text in files.items()}, rounds=1)
    conditions = {row["quantity"]: float(row["value"]) for row in bed.rows("conditions.csv")}
    assert (conditions["power_limit_watts"], conditions["temperature_c"]) == (limit_watts, 61)
    assert ("power_capped" in bed.rows("windows.csv")[0]["flags"]) == is_capped
