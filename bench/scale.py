"""`import`, `analyze` and `compare` on large inputs."""

from collections.abc import Iterator
from pathlib import Path

from bench.programs import SPINWATT, Programs
from bench.result import Result, Target, against, under_limit

LOG_FORMS = ("turbostat", "turbostat-summary", "perf-csv", "perf-json", "perf-reports")


def logs(programs: Programs) -> Iterator[Result]:
    log, usages = programs.new_path(), []
    for form in LOG_FORMS:
        programs.generate("large_log.py", form, 100, log)
        usages.append(programs.usage(SPINWATT, "import", log))
    log.unlink()
    seconds, megabytes = map(max, zip(*usages, strict=True))
    yield under_limit("`import` of 100 MB, slowest form", "s", seconds, 5)
    yield under_limit("`import` of 100 MB, memory", "MB", megabytes, 50)


def _paper_run(programs: Programs, rounds: int, seed: int) -> Path:
    run = programs.new_path()
    programs.generate("made_up_run.py", run, "paper", rounds, seed, f"host {seed}")
    return run


def compare(programs: Programs) -> Iterator[Result]:
    runs = [_paper_run(programs, 10, seed) for seed in range(1, 21)]
    seconds, megabytes = programs.usage(SPINWATT, "compare", *runs, "--out", programs.new_path())
    yield under_limit("`compare` of 20 paper-sized runs", "s", seconds, 60)
    yield under_limit("`compare` of 20 paper-sized runs, memory", "MB", megabytes, 1000)


def growth(programs: Programs) -> Iterator[Result]:
    small, large = (
        programs.usage(SPINWATT, "analyze", _paper_run(programs, rounds, 1)) for rounds in (10, 100)
    )
    for index, (what, unit) in enumerate([("time", "s"), ("memory", "MB")]):
        yield against(
            f"`analyze` of ten times the windows, {what}", unit, large[index], small[index], Target(high=10)
        )
