"""Short measurements on the real binary, as root and as a user without rights."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from support.command import BINARY, environment, require
from support.measured import manifest, rows, wait_for
from support.testbed import NOBODY, bed  # noqa: F401


class Run:
    """One run folder, with a lock of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.env = {"SPINWATT_LOCK": folder.parent / "lock"}

    def args(self, *extra, rounds=1, window="20ms", meter="none", loop="futex", experiment="wake"):
        load = [] if experiment == "cost" else ["--rate", "1k", "--waiters", 1]
        timing = ["--settle", "5ms", "--window", window, "--rounds", rounds, "--retakes", 0]
        what = [experiment, "--loop", loop, *load, "--meter", meter]
        return ["measure", *what, *timing, "--no-analyze", "--out", self.folder, *extra]

    def rows(self, table):
        return rows(self.folder, table)

    def manifest(self):
        return manifest(self.folder)

    def cell(self):
        return next(row for row in self.rows("windows") if row["kind"] == "cell")

    def wait_for_a_window(self, process):
        windows = self.folder / "windows.csv"
        wait_for(lambda: process.poll() is not None or (windows.exists() and self.rows("windows")))
        assert process.poll() is None, process.stderr.read()


@pytest.fixture
def shared_folder():
    """Like /tmp: anyone may add a file, and only its owner may remove it."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o1777)
        yield Path(name)


@pytest.fixture
def run(shared_folder):
    return Run(shared_folder / "first")


@pytest.fixture
def second_run(shared_folder):
    return Run(shared_folder / "second")


@pytest.fixture
def start(spinwatt):
    """Starts a long measurement, returns once it has a window, and ends it with the test."""
    started = []

    def start(run, *extra, wrapper=(), env=None):
        args = run.args(*extra, rounds=1000)
        started.append(spinwatt.start(*args, env={**run.env, **(env or {})}, wrapper=wrapper))
        run.wait_for_a_window(started[-1])
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def as_nobody(shared_folder, run):
    """Runs a copy of the binary, since the checkout may be closed to that user."""
    require(os.geteuid() == 0, "needs root, to act as a second user")
    binary = shutil.copy(BINARY, shared_folder)

    def as_nobody(*args, status=0, wrapper=()):
        become = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        done = subprocess.run(
            [*wrapper, *become, binary, *map(str, args)],
            env=environment(**run.env),
            cwd=shared_folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert done.returncode == status, done.stderr
        return done

    return as_nobody
