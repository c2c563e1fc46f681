"""The wakeup latencies that count, round by round. `windows` is from `cell_windows`."""

import polars as pl

from spinwatt.derive.cells import histograms
from spinwatt.derive.windows import KEPT
from spinwatt.experiments.wake.columns import SPOILS_LATENCY
from spinwatt.model.flags import has_flag
from spinwatt.model.run import Run


def wakeup_buckets(run: Run, windows: pl.DataFrame) -> pl.DataFrame:
    return histograms(run, windows.filter(KEPT, ~has_flag(*SPOILS_LATENCY)), "wakeup")


def wakeups_under(run: Run, windows: pl.DataFrame, limit_ns: float) -> pl.DataFrame:
    """`cell, round, under, over`. The bucket that holds the limit is split in proportion."""
    low, high, count = pl.col("low_ns"), pl.col("high_ns"), pl.col("count")
    under = (count * ((limit_ns - low) / (high - low)).clip(0, 1)).round().cast(pl.Int64)
    rounds = wakeup_buckets(run, windows).group_by("cell", "round")
    return rounds.agg(under=under.sum(), over=(count - under).sum()).sort("cell", "round")
