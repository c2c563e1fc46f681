"""`import`, `analyze` and `compare` on large inputs."""

from collections.abc import Iterator
from pathlib import Path

from bench.result import Result, Target, against, under_limit
from bench.workshop import SPINWATT, Workshop

LOG_FORMS = ("turbostat", "turbostat-summary", "perf-csv", "perf-json", "perf-reports")


def logs(shop: Workshop) -> Iterator[Result]:
    log, usages = shop.new_path(), []
    for form in LOG_FORMS:
        shop.generate("large_log.py", form, 100, log)
        usages.append(shop.usage(SPINWATT, "import", log))
    log.unlink()
    seconds, megabytes = map(max, zip(*usages, strict=True))
    yield under_limit("`import` of 100 MB, slowest form", "s", seconds, 5)
    yield under_limit("`import` of 100 MB, memory", "MB", megabytes, 50)


def _paper_run(shop: Workshop, rounds: int, seed: int) -> Path:
    run = shop.new_path()
    shop.generate("made_up_run.py", run, "paper", rounds, seed, f"host {seed}")
    return run


def compare(shop: Workshop) -> Iterator[Result]:
    runs = [_paper_run(shop, 10, seed) for seed in range(1, 21)]
    seconds, megabytes = shop.usage(SPINWATT, "compare", *runs, "--out", shop.new_path())
    yield under_limit("`compare` of 20 paper-sized runs", "s", seconds, 60)
    yield under_limit("`compare` of 20 paper-sized runs, memory", "MB", megabytes, 1000)


def growth(shop: Workshop) -> Iterator[Result]:
    small, large = (shop.usage(SPINWATT, "analyze", _paper_run(shop, rounds, 1)) for rounds in (10, 100))
    for index, (what, unit) in enumerate([("time", "s"), ("memory", "MB")]):
        yield against(
            f"`analyze` of ten times the windows, {what}", unit, large[index], small[index], Target(high=10)
        )
