"""`measure --turbostat`, against stand-in scripts that answer a newline as turbostat does."""

import csv
import io
import os
import signal
from pathlib import Path

import pytest
from support.testbed import zone

PREAMBLE = r"""
echo 'turbostat version 2024.07.26' >&2
echo '8 * 100.0 = 800.0 MHz max efficiency frequency' >&2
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


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_its_log_is_kept_with_two_samples_a_window(spinwatt, run, stand_in):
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
        (PREAMBLE + "exec sleep 600", "no sample"),
        ("exec yes", "without end"),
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
def test_it_is_apart_from_the_terminal_and_never_outlives_the_run(run, start, stand_in, tmp_path, stop):
    # Like turbostat, this goes on when its input closes; like a wrapper, it has a child.
    stubborn = f"trap '' INT TERM HUP PIPE; sleep 600 & echo $$ $! > {tmp_path}/pids"
    process = start(run, "--turbostat", env=stand_in(f"{stubborn}{PREAMBLE}{ANSWER_FOREVER}; wait"))
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert os.getpgid(pids[0]) != os.getpgid(process.pid)
    ours = {Path(f"/proc/{process.pid}/fd/{fd}").readlink() for fd in range(3)}
    assert not ours & {Path(f"/proc/{pids[0]}/fd/{fd}").readlink() for fd in range(3)}
    assert all(map(is_alive, pids))
    process.send_signal(stop)
    run.wait_until(lambda: not any(map(is_alive, pids)))
