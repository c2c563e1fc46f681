"""The joules of `queue` and `barrier` on a meter whose power the test knows."""

import polars as pl
import pytest
import spinwatt
from spinwatt.derive.disturbed import judged_windows
from support.testbed import zone

IDLE_WATTS, CPU_WATTS = 20, 8
TIMING = ("--rounds", 4, "--window", "300ms", "--settle", "50ms", "--retakes", 0, "--no-analyze")


def measure(bed, experiment, flags):
    """The cell's row, and the windows that count, each with its true watts."""
    tree = zone("0", "package-0", IDLE_WATTS, watts_per_busy_cpu=CPU_WATTS)
    bed.run(tree, "measure", experiment, *flags.split(), *TIMING, "--out", bed.out)
    results = spinwatt.load(bed.out)
    (cell,) = results.tables[experiment].to_dicts()
    run = results.raw
    windows = judged_windows(run, strict=False).filter(~pl.col("dropped"))
    windows = windows.join(run.energy.drop_nulls("joules"), on="window_id", how="semi")
    # The threads' own clocks say how much of their CPUs a busy host left them.
    cpu_ns = run.counters.filter(event="cpu_time_ns").group_by("window_id").agg(pl.col("value").sum())
    watts = IDLE_WATTS + CPU_WATTS * pl.col("value") / 1e9 / pl.col("duration_s")
    return cell, windows.join(cpu_ns, on="window_id").with_columns(watts=watts)


def true_joules(windows, count, baseline=None):
    cells = windows.filter(kind="cell").with_columns(less=0)
    if baseline:
        less = windows.filter(kind=baseline).group_by("round").agg(less=pl.col("watts").mean())
        cells = cells.drop("less").join(less, on="round")
    return (cells["watts"] - cells["less"]).sum() / (cells[count] / cells["duration_s"]).sum()


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["hint", "futex"])
def test_joules_per_task(bed, loop):
    cell, windows = measure(bed, "queue", f"--loop {loop} --threads 1 --rate 500 --task 600us")
    assert cell["joules_per_task"] == pytest.approx(true_joules(windows, "tasks", "control"), rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize(("loop", "threads"), [("hint", 2), ("futex", 6)])
def test_joules_per_episode(bed, loop, threads):
    cell, windows = measure(bed, "barrier", f"--loop {loop} --threads {threads} --task 200us --lag 300us")
    assert cell["joules_per_episode"] == pytest.approx(true_joules(windows, "episodes", "idle"), rel=0.05)
    assert cell["gross_joules_per_episode"] == pytest.approx(true_joules(windows, "episodes"), rel=0.05)
