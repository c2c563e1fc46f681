"""Conditions through the real binary. In the made-up PMUs, software events stand in for hardware:
event 0 is the CPU clock, which counts nanoseconds, event 3 counts context switches,
and event 9 never counts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.command import require
from support.host_tree import CPU, mounted, write_tree
from support.testbed import zone

CLOCK, SWITCHES, STILL = "event=0x00", "event=0x03", "event=0x09"


def cell_conditions(run):
    window = run.cell()["window_id"]
    return {
        row["quantity"]: float(row["value"]) for row in run.rows("conditions") if row["window_id"] == window
    }


def with_pmus(folder, events):
    require(os.uname().machine == "x86_64", "needs x86-64, which alone has these PMUs")
    for pmu, named in events.items():
        files = {f"events/{name}": code for name, code in named.items()}
        write_tree(folder / pmu, {"type": 1, "format/event": "config:0-63", **files})
    return mounted({"/sys/bus/event_source/devices": folder})


def switches_since_boot():
    return int(Path("/proc/stat").read_text().partition("\nctxt ")[2].split()[0])


def test_frequency_is_aperf_over_mperf(spinwatt, run, tmp_path):
    """With nanoseconds as APERF, the frequency gives away MPERF: the switches on the waiter's CPU."""
    wrapper = with_pmus(tmp_path, {"msr": {"aperf": CLOCK, "mperf": SWITCHES}})
    before = switches_since_boot()
    spinwatt(*run.args(experiment="cost", loop="sleep=1ms", window="300ms"), env=run.env, wrapper=wrapper)
    on_the_host = switches_since_boot() - before
    tsc_mhz = run.manifest()["clock"]["ticks_per_second"] / 1e6
    mperf = float(run.cell()["duration_s"]) * 1e9 * tsc_mhz / cell_conditions(run)["effective_mhz"]
    assert int(run.cell()["calls"]) / 2 <= mperf <= on_the_host


@pytest.mark.parametrize(
    ("events", "stalled"), [({"smi": SWITCHES}, True), ({"smi": STILL}, False), ({"tsc": CLOCK}, None)]
)
def test_firmware_stalls_are_counted_where_the_host_offers_them(spinwatt, run, tmp_path, events, stalled):
    # On the waker's own CPU, the waiter is sure to cause switches.
    args = run.args("--placement", "same-cpu", window="100ms")
    spinwatt(*args, env=run.env, wrapper=with_pmus(tmp_path, {"msr": events}))
    count = cell_conditions(run).get("smi_count")
    assert (None if count is None else count > 0) == stalled
    assert ("firmware_stall" in run.cell()["flags"].split(";")) == bool(stalled)


def test_the_affinity_mask_overrules_a_containers_online_file(spinwatt, run, tmp_path):
    write_tree(tmp_path, {"one-cpu": 0})
    wrapper = mounted({f"/{CPU}/{file}": tmp_path / "one-cpu" for file in ("online", "present")})
    spinwatt(*run.args(), env=run.env, wrapper=wrapper)
    assert {cpu["id"] for cpu in run.manifest()["host"]["topology"]["cpus"]} == {0} | os.sched_getaffinity(0)


def test_frequency_and_residency_are_scaled_by_the_tsc(spinwatt, run, tmp_path):
    events = {
        "msr": {"aperf": CLOCK, "mperf": CLOCK},
        "cstate_core": {"c1-residency": CLOCK, "c6-residency": CLOCK, "c7-residency": STILL},
        "cstate_pkg": {"c2-residency": CLOCK, "c10-residency": STILL},
    }
    spinwatt(*run.args(window="300ms"), env=run.env, wrapper=with_pmus(tmp_path, events))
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
    conditions = {row["quantity"]: float(row["value"]) for row in bed.rows("conditions")}
    assert (conditions["power_limit_watts"], conditions["temperature_c"]) == (limit_watts, 61)
    assert ("power_capped" in bed.rows("windows")[0]["flags"]) == is_capped
