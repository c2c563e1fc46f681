"""`measure program` beside hyperfine, and what the rig itself uses while a program runs."""

import json
import shlex
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

from bench.programs import SPINWATT, Programs, output, rows
from bench.result import Result, Target, interleave, of_pairs, under_limit

RUNS, PAIRS = 5, 7
CHATTER = "while :; do echo 1 line; echo 1 line >&2; sleep 0.001; done & sleep 3; kill $!"


def _measure(programs: Programs, *words: object) -> Path:
    run = programs.new_path()
    flags = ("--settle", "0ms", "--min-window", "1ms", "--meter", "none", "--retakes", 0, "--no-analyze")
    output(SPINWATT, "measure", "program", *flags, "--out", run, *words)
    return run


def _ours_ms(programs: Programs, command: list[str]) -> float:
    run = _measure(programs, "--rounds", RUNS, "--", *command)
    return 1e3 * median(float(row["wall_s"]) for row in rows(run, kind="cell"))


def _hyperfines_ms(programs: Programs, command: list[str]) -> float:
    path = programs.new_path()
    output(
        "hyperfine",
        "--shell=none",
        "--warmup=1",
        f"--runs={RUNS}",
        "--export-json",
        path,
        shlex.join(command),
    )
    return 1e3 * float(json.loads(path.read_text())["results"][0]["median"])


def hyperfine(programs: Programs) -> Iterator[Result]:
    for command in (["sleep", "0.01"], ["sleep", "0.2"]):
        ours, theirs = (partial(side, programs, command) for side in (_ours_ms, _hyperfines_ms))
        pairs = interleave(ours, theirs, PAIRS)
        # 1% or 1 ms, whichever is more.
        share = round(max(0.01, 1 / median(time_ms for _, time_ms in pairs)), 3)
        what = f"wall time of `{shlex.join(command)}`, to hyperfine"
        yield of_pairs(what, "ms", pairs, Target(round(1 - share, 3), round(1 + share, 3)))


def supervision(programs: Programs) -> Iterator[Result]:
    run = _measure(programs, "--rounds", 3, "--units", r"(\d+) line", "--", "sh", "-c", CHATTER)
    shares = []
    for cell in rows(run, kind="cell"):
        (lead,) = rows(run, "counters", window_id=cell["window_id"], role="lead", event="cpu_time_ns")
        shares.append((float(lead["value"]) / 1e9 + float(cell["supervisor_cpu_s"])) / float(cell["wall_s"]))
    yield under_limit("rig's share of a CPU while a program prints, worst of 3", "%", 100 * max(shares), 0.5)
