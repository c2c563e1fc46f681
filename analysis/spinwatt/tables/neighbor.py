"""The `neighbor` table: what a waiter costs the worker that it waits for."""

import polars as pl

from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, effect, is_unresolved
from spinwatt.tables.cells import CALLS_PER_S, KEPT, WAITER_CPU_SHARE, finish, histograms, summarise

_TASKS_PER_S = pl.col("tasks_per_s")
_MEANS = {
    "slowdown_ratio": Mean(pl.col("control_tasks_per_s"), _TASKS_PER_S),
    "tasks_per_s": Mean(_TASKS_PER_S),
    "waiter_cpu_share": WAITER_CPU_SHARE,
    "joules_per_task": effect(pl.col("net_watts"), _TASKS_PER_S),
    "net_watts": effect(pl.col("net_watts")),
    "calls_per_s": Mean(CALLS_PER_S),
    "yield_mean_ns": Mean(pl.col("yield_total_ns"), pl.col("yields")),
}


def neighbor_tables(run: Run, windows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    buckets = histograms(run, windows.filter(KEPT), "yield").filter(pl.col("count") > 0)
    # Times are whole nanoseconds, so the last that a bucket can hold is one below its upper edge.
    shortest, longest = pl.col("low_ns").cast(pl.Float64), pl.col("high_ns").cast(pl.Float64) - 1
    totals = buckets.group_by("window_id").agg(
        yields=pl.col("count").sum(), yield_total_ns=((shortest + longest) / 2 * pl.col("count")).sum()
    )
    extremes = buckets.group_by("cell").agg(yield_min_ns=shortest.min(), yield_max_ns=longest.max())
    cells = summarise(windows.join(totals, on="window_id", how="left"), _MEANS)
    neighbor = finish(
        cells.join(extremes, on="cell", how="left"),
        run,
        "neighbor",
        slowdown_unresolved=is_unresolved("slowdown_ratio", 1),
        no_progress=_TASKS_PER_S == 0,
    )
    return {"neighbor": neighbor}
