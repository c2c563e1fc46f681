"""The `measure` command that would settle what a run leaves open, and how long it takes."""

import hashlib
import math
import os
import platform
import shlex
import shutil
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from spinwatt.model.columns import key
from spinwatt.model.experiment import Experiment
from spinwatt.model.run import Run
from spinwatt.model.words import cpu_ranges, key_text
from spinwatt.run.schema import FORMAT_VERSION
from spinwatt.stats.quantiles import samples_needed

LEAST_ROUNDS, MOST_ROUNDS = 6, 10_000
"""Those of the default plan, and the limit of `--rounds`."""
SPARE_SAMPLES = 1.25
"""Arrivals are random, so a window that is just long enough would often fall short."""


@dataclass(frozen=True)
class FollowUp:
    command: str
    duration_s: float
    resumes: bool
    """Whether it adds to this run. If not, it makes a new one."""

    @property
    def duration(self) -> str:
        return about(self.duration_s)


def about(seconds: float) -> str:
    if seconds < 90:
        return f"about {math.ceil(seconds)} s"
    return f"about {seconds / 60:.0f} min" if seconds < 5400 else f"about {seconds / 3600:.1f} h"


def follow_up(run: Run, experiment: Experiment, in_doubt: pl.DataFrame, times: float = 2) -> FollowUp:
    """`times` the rounds. `in_doubt` holds rows of the experiment's table, to which a new run is narrowed."""
    done = run.windows["round"].n_unique()
    rounds = min(max(math.ceil(times * done), run.manifest["rounds"], LEAST_ROUNDS), MOST_ROUNDS)
    if rounds <= done or not can_resume(run):
        return new_run(run, experiment, in_doubt, rounds)
    words = ["--resume", "--rounds", str(rounds), "--out", path_word(run.path)]
    spent_s = float(run.windows["duration_s"].sum()) + len(run.windows) * between_windows_s(run)
    round_s = spent_s / max(done, 1)
    return FollowUp(shlex.join(["spinwatt", "measure", *words]), (rounds - done) * round_s, resumes=True)


def new_run(
    run: Run, experiment: Experiment, cells: pl.DataFrame, rounds: int, rate_hz: float | None = None
) -> FollowUp:
    """The run's own plan, for the loops and settings of `cells`, and at `rate_hz` in place of their rates."""
    plan = run.path / "plan.toml"
    words = [experiment.name, *(["--plan", path_word(plan)] if plan.exists() else [])]
    own = run.windows.filter(experiment=experiment.name)
    narrowed = [name for name in experiment.keys if key(name).option]
    if is_trace := "arrival" in cells and "trace" in cells["arrival"]:
        words += ["--trace", path_word(run.path / "arrivals.txt")]
    for name in narrowed:
        values = [rate_hz] if rate_hz and name == "rate_hz" else cells[name].unique().sort().to_list()
        is_implied = own[name].n_unique() == 1 and values[0] in (None, *key(name).implied)
        if not is_implied and not (is_trace and name == "rate_hz"):
            words += [str(key(name).option), ",".join(_spelt(name, value) for value in values)]
    # The plan holds the variants, each of which is a block of one cell.
    has_loops = experiment.subject == "loop"
    loops = cells["loop"].unique(maintain_order=True).to_list() if has_loops else [None]
    words += [word for loop in loops if loop for word in ("--loop", loop)]

    windows = own.join(cells, on=narrowed, how="semi", nulls_equal=True)
    blocks = windows.group_by("block").agg(pl.col("duration_s").median())["duration_s"].to_list()
    if rate_hz:
        # The collector gives each rate's windows room for a p99 over all rounds.
        streams = cells["waiters"][0] if "waiters" in cells else 1
        needed_s = SPARE_SAMPLES * samples_needed(0.99) / (rounds * streams * rate_hz)
        shortest_s = min(own.group_by("block").agg(pl.col("duration_s").median())["duration_s"])
        blocks = [max(shortest_s, needed_s)]
        if _fixes_window(run, experiment) and (needed_s > shortest_s):
            words += ["--window", _window(needed_s)]
    elif has_loops and not _fixes_window(run, experiment):
        # Over more rounds the collector would spread the same few samples, in shorter windows.
        blocks = [max(blocks)] * len(blocks)
        words += ["--min-window", _window(blocks[0])]
    words += ["--rounds", str(rounds), *_outside_the_plan(run, plan.exists())]

    controls = len(windows.filter(kind="control")) / len(windows.select("block", "round").unique())
    lengths_s = [min(blocks), *(length for length in blocks for _ in range(len(loops) + round(controls)))]
    round_s = sum(lengths_s) + len(lengths_s) * between_windows_s(run)
    return FollowUp(shlex.join(["spinwatt", "measure", *words]), rounds * round_s, resumes=False)


def can_resume(run: Run) -> bool:
    """The collector goes on only with its own run, on the same host, kernel and CPUs."""
    manifest, host = run.manifest, run.manifest["host"]
    binary = os.environ.get("SPINWATT_BINARY") or shutil.which("spinwatt", path=sysconfig.get_path("scripts"))
    here = (FORMAT_VERSION, platform.node(), platform.release())
    if not binary or (manifest["format_version"], host.get("hostname"), host.get("kernel")) != here:
        return False
    # Virtual machines often share a name and a kernel. Only x86 spells its CPU out.
    cpuinfo = Path("/proc/cpuinfo").read_text(errors="replace").split()
    is_same_cpu = platform.machine() != "x86_64" or set(host["cpu_model"].split()) <= set(cpuinfo)
    has_its_cpus = "cpus" in manifest["plan"] or manifest.get("allowed_cpus") == sorted(
        os.sched_getaffinity(0)
    )
    is_same_binary = manifest.get("binary_sha256") == hashlib.sha256(Path(binary).read_bytes()).hexdigest()
    return is_same_cpu and has_its_cpus and is_same_binary


def _outside_the_plan(run: Run, has_plan: bool) -> list[str]:
    """What a plan file does not hold: the affinity mask and the label."""
    manifest, host = run.manifest, run.manifest["host"]
    words = (
        [] if has_plan or manifest["meter"] not in ("simulated", "none") else ["--meter", manifest["meter"]]
    )
    if "cpus" not in manifest["plan"] and 0 < len(cpus := manifest.get("allowed_cpus", ())) < host["cpus"]:
        words += ["--cpus", cpu_ranges(cpus)]
    if manifest["label"] != (host.get("microarchitecture") or host["cpu_model"]):
        words += ["--label", manifest["label"]]
    return words


def _fixes_window(run: Run, experiment: Experiment) -> bool:
    """Whether the plan has a `window`. One without it has a `min-window`."""
    plan = run.manifest["plan"]
    return "min-window" not in plan | plan.get(experiment.name, {})


def between_windows_s(run: Run) -> float:
    """Settling and starting threads. The median leaves out the pause before a resume."""
    idle_s = pl.col("started_s").diff().shift(-1) - pl.col("duration_s")
    return max(float(run.windows.sort("window_id").select(idle_s.median()).item() or 0), 0)


def _spelt(name: str, value: object) -> str:
    """A sweep holds an empty value only as `--idle-latency any`."""
    unit = key(name).unit.removesuffix("Hz")
    return (
        "any" if value is None else (f"{value:.10g}" if isinstance(value, float) else key_text(value)) + unit
    )


def _window(length_s: float) -> str:
    return f"{max(float(f'{length_s:.2g}') * 1000, 1):.10g}ms"


def path_word(path: Path) -> str:
    """As a word of a command line, where it must not be taken for a flag."""
    return f"./{path}" if str(path).startswith("-") else str(path)
