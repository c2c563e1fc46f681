"""`measure --turbostat`, against the real program. That has no watts without RAPL and does not fail
on demand, so scripts stand in for it in those two cases."""

import csv
import io
import os
import shutil
import signal
from itertools import pairwise
from pathlib import Path

import pytest
from support.command import require
from support.measured import wait_for
from support.testbed import NOBODY, zone

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
BUILT = CACHE / "spinwatt" / "turbostat" / "turbostat"
PREAMBLE = r"""
echo 'turbostat version 2024.07.26' >&2
echo '8 * 100.0 = 800.0 MHz max efficiency frequency' >&2
trap : USR1
read -r line
printf 'Time_Of_Day_Seconds\tBusy%%\tBzy_MHz\tPkgWatt\n'
row() { printf '%s\t50.00\t2900\t%s\n' "$(date +%s.%6N)" "$1"; }
row 1.00
"""
# Gaps between windows draw 7 W and windows 42 W, so a row out of step shows.
ANSWER_FOREVER = "while read -r line; do row 7.00; read -r line; row 42.00; done"


@pytest.fixture
def stand_in(tmp_path, run):
    """Returns the environment in which `turbostat` is the given shell script."""

    def install(script):
        program = tmp_path / "turbostat"
        program.write_text(f"#!/bin/sh\n{script}\n")
        program.chmod(0o755)
        return {**run.env, "PATH": f"{tmp_path}:{os.environ['PATH']}"}

    return install


@pytest.fixture
def turbostat(shared_folder):
    """The command for the real program. As root it would leave its cgroup, so it runs as nobody."""
    require(BUILT.exists(), "needs turbostat: run scripts/build-turbostat.sh on x86-64")
    become = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups" if os.geteuid() == 0 else ""
    return f'{become} {shutil.copy(BUILT, shared_folder)} "$@"'


def sample_times_s(run):
    lines = [line.split("\t") for line in (run.folder / "turbostat.log").read_text().splitlines()]
    return [float(line[0]) for line in lines if len(line) > 1 and line[0][:1].isdigit()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.parametrize(
    "launch",
    ["exec {}", pytest.param("sleep 0.2; {}; exit", marks=pytest.mark.slow)],
    ids=["itself", "slow wrapper"],
)
def test_it_survives_every_start_and_samples_around_each_window(spinwatt, run, stand_in, turbostat, launch):
    env = stand_in(launch.format(turbostat))
    # A start that asks too early is fatal only most of the time.
    for attempt in range(5):
        run.folder = run.folder.with_name(f"attempt-{attempt}")
        assert "turbostat stopped" not in spinwatt(*run.args("--turbostat"), env=env).stderr
        assert (run.folder / "turbostat.log").read_text().startswith("turbostat version")
        times_s, windows = sample_times_s(run), run.rows("windows")
        assert len(times_s) == 1 + 2 * len(windows)
        for began_s, ended_s, window in zip(times_s[1::2], times_s[2::2], windows, strict=True):
            assert ended_s - began_s >= float(window["duration_s"])


@pytest.mark.slow
def test_it_survives_windows_with_no_gap_between_them(spinwatt, run, stand_in, turbostat):
    timing = ["--settle", "0ms", "--window", "1ms", "--rounds", 100, "--retakes", 0]
    args = ["measure", "idle", *timing, "--meter", "none", "--no-analyze", "--out", run.folder]
    done = spinwatt(*args, "--turbostat", env=stand_in(f"exec {turbostat}"))
    assert "turbostat stopped" not in done.stderr
    times_s = sample_times_s(run)
    assert len(times_s) == 1 + 2 * len(run.rows("windows"))
    # Whether a shorter interval is fatal depends on the TSC's rate.
    assert min(later - earlier for earlier, later in pairwise(times_s)) >= 0.002


def test_its_log_is_imported_with_each_windows_watts(spinwatt, run, stand_in):
    spinwatt(*run.args("--turbostat"), env=stand_in(PREAMBLE + ANSWER_FOREVER))
    log = run.folder / "turbostat.log"
    assert log.read_text().startswith("turbostat version")
    imported = csv.DictReader(io.StringIO(spinwatt("import", log).stdout))
    assert [float(row["watts"]) for row in imported] == [1] + [7, 42] * len(run.rows("windows"))
    assert run.manifest()["turbostat"]["relative_difference"] is None


def test_its_distance_from_a_meter_of_known_power_is_reported(bed, stand_in, monkeypatch):
    monkeypatch.setenv("PATH", stand_in(PREAMBLE + ANSWER_FOREVER)["PATH"])
    done = bed.idle(zone("0", "package-0", 20) | zone("1", "package-1", 15), "--turbostat")
    agreement = bed.manifest()["turbostat"]
    assert (agreement["windows"], agreement["problem"]) == (3, None)
    assert agreement["relative_difference"] == pytest.approx(42 / 35 - 1, abs=0.06)
    assert f"{agreement['relative_difference']:+.2%} from ours" in done.stderr


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'turbostat: no /dev/cpu/0/msr' >&2; exit 255", "no /dev/cpu/0/msr"),
        (PREAMBLE + "read -r line; row 7.00; printf 'turbostat: msr read failed' >&2", "msr read failed"),
        pytest.param(PREAMBLE + "exec sleep 600", "no sample", marks=pytest.mark.slow),
        ("exec yes " + "y" * 200, "without end"),
    ],
    ids=["at once", "midway", "hangs", "floods"],
)
def test_a_failing_turbostat_is_reported_and_the_run_goes_on(spinwatt, run, stand_in, script, cause):
    assert cause in spinwatt(*run.args("--turbostat"), env=stand_in(script)).stderr
    assert run.manifest()["status"] == "complete"


def test_a_missing_turbostat_is_reported_and_the_run_goes_on(spinwatt, run, tmp_path):
    done = spinwatt(*run.args("--turbostat"), env={**run.env, "PATH": tmp_path})
    assert "turbostat is not on PATH" in done.stderr
    assert run.manifest()["status"] == "complete"
    assert not (run.folder / "turbostat.log").exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_it_is_apart_from_the_terminal_and_never_outlives_the_run(
    run, start, stand_in, turbostat, tmp_path, stop
):
    # turbostat goes on when its input closes. Here it is also a stubborn wrapper's child.
    wrapper = f"trap '' INT TERM HUP PIPE; exec 3<&0; {turbostat} <&3 & echo $$ $! > {tmp_path}/pids; wait"
    process = start(run, "--turbostat", env=stand_in(wrapper))
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert os.getpgid(pids[0]) != os.getpgid(process.pid)
    ours = {Path(f"/proc/{process.pid}/fd/{fd}").readlink() for fd in range(3)}
    assert not ours & {Path(f"/proc/{pids[0]}/fd/{fd}").readlink() for fd in range(3)}
    assert all(map(is_alive, pids))
    process.send_signal(stop)
    wait_for(lambda: not any(map(is_alive, pids)))
