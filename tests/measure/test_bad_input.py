"""A wrong call is exit 2 at once, names its cause, and writes nothing."""

import os

import pytest
from support.measured import ONE_CELL

FIRST_CPU = min(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ("--loop futx", "futex"),
        ("--loop spin+futex", "budget"),
        ("--meter powrcap", "did you mean `powercap`"),
        ("wak", "did you mean `wake`"),
        ("--rate 0", "from 0.1 to 50M"),
        ("--rate -5", "from 0.1 to 50M"),
        ("--rate 1G", "from 0.1 to 50M"),
        ("--rate nan", "from 0.1 to 50M"),
        ("--rate 1k,,2k", "not a rate"),
        ("--rate 1 --window 100ms", "holds no signal"),
        ("--window 200", "unit"),
        ("--window 0ms", "from 1ms"),
        ("--settle 5", "unit"),
        ("--retakes -1", "--retakes: `-1` is not a whole number from 0 to 100"),
        ("--rounds 0", "from 1 to 10000"),
        ("--seed 1.5", "whole number"),
        ("--waiters 0", "whole number"),
        ("--waiters 5000", "more waiters than free cores"),
        ("--cpus 0,8000", "CPU 8000 is not allowed here: it does not exist"),
        ("--counters of", "did you mean `off`"),
        ("--cpus 3-1", "--cpus"),
        (f"--cpus {FIRST_CPU}", "only one CPU"),
        ("--rate 10M --window 60s", "the limit is 1 GiB"),
        ("--waker slep", "did you mean `sleep`"),
        ("--arrival trace", "needs --trace"),
        ("--placement nearby", "same-cpu"),
        ("--timer-slack 0ns", "from 1ns"),
        ("--idle-latency 5", "unit"),
        ("--policy rr", "fifo"),
        ("--policy fifo --placement same-cpu", "a CPU of its own"),
        ("--trace absent.txt", "absent.txt"),
        ("--plan papr", "did you mean `paper`"),
        ("--plan absent.toml", "absent.toml"),
        ("--plan /dev/null", "is empty"),
        ("--resume", "--out"),
        ("--resume --out absent", "holds no run"),
        ("cost --loop futex", "no single step"),
        ("cost --loop spin --loop futex", "no single step"),
        ("storm --loop spin", "system calls"),
        ("storm --threads 60000", "4 threads per CPU"),
        ("pool --loop std-park", "one named thread"),
        ("--loop like=libgmop", "did you mean `like=libgomp`?"),
        ("--loop (spin:1x+futex", "this `(` is never closed"),
        ("pool --threads 60000", "at most"),
        ("pool --task 100", "unit"),
        ("pool barrier --task 0us", "from 10ns to 10ms"),
        ("queue --loop std-park", "several share the word"),
        ("queue --threads 60000", "at most"),
        ("queue --rate 1 --window 10ms", "holds no signal"),
        ("queue --rate 50M --window 10s", "1 GiB"),
        ("barrier --loop std-park", "several share the word"),
        ("barrier --threads 1", "nobody to wait for"),
        ("barrier --threads 60000", "at most"),
        ("barrier --lag 2s", "to 1s"),
        ("barrier --lag 100ms --window 200ms", "lengthen --window"),
        ("--loop spin:{1,2,3,4,5,6,7,8,9}x+futex --rate " + ",".join(map(str, range(100, 2200))), "limit"),
    ],
    ids=lambda text: text[:40],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(spinwatt, tmp_path, args, cause):
    done = spinwatt("measure", *args.split(), status=2, cwd=tmp_path)
    assert cause in done.stderr
    assert done.stdout == ""
    assert list(tmp_path.iterdir()) == []


def test_a_process_that_is_allowed_one_cpu_is_told_so(spinwatt, tmp_path):
    done = spinwatt("measure", status=2, wrapper=("taskset", "-c", FIRST_CPU), cwd=tmp_path)
    assert "only one CPU" in done.stderr


def test_no_run_is_overwritten(spinwatt, measure):
    run = measure(*ONE_CELL)
    before = {path: path.read_bytes() for path in run.iterdir()}
    assert "already holds a run" in spinwatt("measure", "--out", run, status=2).stderr
    assert {path: path.read_bytes() for path in run.iterdir()} == before


@pytest.mark.parametrize(("name", "out"), [("energy.csv", "."), ("notes", "notes"), ("notes", "notes/run")])
def test_no_file_of_the_users_is_overwritten(spinwatt, tmp_path, name, out):
    (tmp_path / name).write_text("mine")
    assert name in spinwatt("measure", "--out", out, status=2, cwd=tmp_path).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
