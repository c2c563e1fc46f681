"""Runs `spinwatt measure` for one step, and shows the progress of the whole search."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from spinwatt.model.errors import BadInput, Failure
from spinwatt.model.words import counted
from spinwatt.present.follow_up import about, path_word
from spinwatt.tune.journal import PLAN_FILE, Step
from spinwatt.tune.schedule import STAGES

_PR_SET_PDEATHSIG = 1
_ROUND = re.compile(r"round (\d+) of \d+, .* left")
_NUMBER = re.compile(r"[\d.]+")
_OWN_ADVICE = re.compile(r"\n\d+ of \d+ windows are kept in ")
"""The collector's advice on resuming, which is not how a search goes on."""
_PAST_TIME = (
    "the search will pass its --time, since runs take longer than was planned and the fewest that confirm "
    "an answer take {}. For a program, --timeout or a narrower range keeps slow settings short"
)
# With a size of its own, the bar also shows on a terminal that reports none.
_LOOK: dict[str, Any] = {"bar_format": "[{bar:24}] {desc}", "ascii": " >=", "ncols": 79, "nrows": 2}


class _Bar(tqdm):  # type: ignore[type-arg]
    # It has no thread and no process of its own, which would wake up in the middle of a window.
    monitor_interval = 0
    _lock = threading.RLock()


@dataclass
class Collector:
    command: Sequence[str]
    folder: Path
    said: list[str]
    """The warnings that the user has seen."""
    began_s: float

    def __call__(self, step: Step, deadline_s: float, later_s: float) -> None:
        what = f"{step.folder}: {counted(len(step.words), 'setting')} in {step.rounds} rounds"
        if step.planned_s > deadline_s:
            self._warn(step, _PAST_TIME.format(about(step.planned_s)))
        with _Bar(total=1, leave=False, disable=None, **_LOOK) as bar:

            def show(rounds_done: int) -> None:
                left_s = later_s + step.planned_s * (1 - rounds_done / step.rounds)
                spent_s = time.monotonic() - self.began_s
                bar.n = spent_s / (spent_s + left_s)
                bar.set_description_str(f"{about(left_s)} left; {what}")

            show(0)
            if bar.disable:
                print(f"{what}; {about(later_s + step.planned_s)} left", file=sys.stderr)
            self._run(step, deadline_s, show)

    def _run(self, step: Step, deadline_s: float, show: Callable[[int], None]) -> None:
        began_s, is_cut_short, failure = time.monotonic(), False, list[str]()
        with self._start(step) as child:
            try:
                assert child.stderr
                for line in map(str.rstrip, child.stderr):
                    if failure or line.startswith("error: "):
                        failure.append(line.removeprefix("error: "))
                    elif line.startswith("warning: "):
                        self._warn(step, line.removeprefix("warning: "))
                    elif found := _ROUND.fullmatch(line):
                        show(done := int(found[1]) - 1)
                        # The next round would end after the deadline, and there are enough without it.
                        is_late = done and (time.monotonic() - began_s) * (1 + 1 / done) > deadline_s
                        if is_late and done >= STAGES[step.stage].least_rounds:
                            is_cut_short = True
                            _stop(child)
            except BaseException:
                # The collector must put the host's settings back before this process ends.
                _stop(child)
                child.communicate()
                raise
        status = child.returncode
        if status == 0 or (is_cut_short and status == 128 + signal.SIGTERM):
            return
        if status - 128 in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            raise SystemExit(status)
        cause = _OWN_ADVICE.split("\n".join(failure))[0]
        cause = cause or f"the collector ended with status {status} in {step.folder}"
        raise (BadInput if status == 2 else Failure)(cause)

    def _start(self, step: Step) -> "subprocess.Popen[str]":
        run = self.folder / step.folder
        is_begun = (run / "manifest.json").exists()
        flags = ["--resume"] if is_begun else ["--plan", path_word(self.folder / PLAN_FILE), *step.flags]
        # Python has changed its own environment, and a measured program must get the user's.
        pairs = (each.partition(b"=") for each in Path("/proc/self/environ").read_bytes().split(b"\0"))
        return subprocess.Popen(
            [*self.command, "measure", *flags, "--no-analyze", "--out", path_word(run)],
            env={os.fsdecode(name): os.fsdecode(value) for name, _, value in pairs if name},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            errors="backslashreplace",
            # If this process is killed, the collector must not go on and keep the host locked.
            preexec_fn=partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, signal.SIGTERM),
        )

    def _warn(self, step: Step, warning: str) -> None:
        # Each step would give the same warnings, with other counts.
        if all(_NUMBER.sub("", warning) != _NUMBER.sub("", each) for each in self.said):
            self.said.append(warning)
            _Bar.write(f"warning: {step.folder}: {warning}", sys.stderr)


def _stop(child: "subprocess.Popen[str]") -> None:
    # Under sudo only the terminal may signal it.
    with suppress(PermissionError):
        child.terminate()
