"""The wakeup latencies that count, round by round. `windows` is from `cell_windows`."""

import polars as pl

from spinwatt.derive.cells import histograms
from spinwatt.derive.windows import KEPT
from spinwatt.experiments.wake.columns import SPOILS_LATENCY
from spinwatt.model.flags import has_flag
from spinwatt.model.run import Run


def wakeup_buckets(run: Run, windows: pl.DataFrame) -> pl.DataFrame:
    return histograms(run, windows.filter(KEPT, ~has_flag(*SPOILS_LATENCY)), "wakeup")
