"""The command that `advise` gives for an undecided answer is run, as a shell reads it."""

import json
import os
import shutil
import subprocess

import pytest
from pytest import approx
from support.command import BINARY, REPOSITORY, environment
from support.made_up_run import make_run
from support.measured import SHORT, manifest, rows

LOOPS = ("futex", "pause:2us+futex")


def ask(spinwatt, run, *flags, **options):
    return json.loads(spinwatt("advise", run, "--p99=1s", "--json", *flags, **options).stdout)


def in_a_shell(command, folder):
    path = f"{BINARY.parent}:{os.environ['PATH']}"
    options = {"cwd": folder, "env": environment(PATH=path), "stdin": subprocess.DEVNULL, "timeout": 180}
    done = subprocess.run(command, shell=True, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def one_round(spinwatt, tmp_path):
    """Of a trace that is gone, in a folder whose name a shell would misread."""
    run, trace = tmp_path / "it's $(a run); *", tmp_path / "trace.csv"
    trace.write_text("id,at\n" + "".join(f"{index},{index * 200}\n" for index in range(2000)))
    workload = ["--trace", trace, "--trace-column=at", "--trace-unit=us", "--timer-slack=1us", "--waiters=1"]
    loops = [f"--loop={loop}" for loop in LOOPS]
    spinwatt("measure", *SHORT, "--rounds=1", "--label=my 'host'", *workload, *loops, "--out", run)
    trace.unlink()
    return run


def assert_same_workload(run, rounds):
    cells = rows(run, kind="cell")
    assert sorted(row["loop"] for row in cells) == sorted(LOOPS * rounds)
    assert {(row["arrival"], row["timer_slack_ns"], row["waiters"]) for row in cells} == {
        ("trace", "1000", "1")
    }
    assert [float(row["rate_hz"]) for row in cells] == approx([5000] * len(cells), rel=0.02)
    assert (manifest(run)["label"], manifest(run)["meter"]) == ("my 'host'", "simulated")


@pytest.mark.slow
def test_a_run_of_this_host_gets_more_rounds(spinwatt, one_round, tmp_path):
    advice = ask(spinwatt, one_round)
    assert advice["verdict"] == "undecided" and "--resume --rounds 6" in advice["next_command"]
    assert advice["next_duration_s"] > 5 * 5 * 0.02
    in_a_shell(advice["next_command"] + " --no-analyze", tmp_path)
    assert_same_workload(one_round, 6)
    assert len(ask(spinwatt, one_round)["candidates"]) == 2


@pytest.mark.slow
def test_a_run_of_another_binary_is_measured_afresh(spinwatt, one_round, tmp_path):
    (one_round / "manifest.json").write_text(json.dumps(manifest(one_round) | {"binary_sha256": "0" * 64}))
    command = ask(spinwatt, one_round)["next_command"]
    assert "--resume" not in command
    in_a_shell(command + " --no-analyze", tmp_path)
    (fresh,) = (tmp_path / "runs").iterdir()
    assert_same_workload(fresh, 6)


def test_a_format_1_run_of_many_experiments_is_narrowed_to_the_question(spinwatt, tmp_path):
    run = shutil.copytree(REPOSITORY / "fixtures/runs/format-1", tmp_path / "run")
    command = spinwatt("advise", run, "--p99=1s", "--rate=7", status=2).stderr.splitlines()[-1]
    planned = in_a_shell(command + " --dry-run", tmp_path)
    assert "futex" in planned and "storm" not in planned and "--rate 7 " in command


def test_too_few_samples_get_enough_rounds_for_a_yes(spinwatt, tmp_path):
    run = make_run(tmp_path / "run", rates=(50,), waiters=(1,), loops=LOOPS)
    # Ten samples a round, where a p99 needs 368.
    assert "--rounds 46" in ask(spinwatt, run)["next_command"]
