"""The `idle` table, for a run that measured nothing else."""

import polars as pl

from spinwatt.flags import joined_flags
from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, estimate
from spinwatt.tables.cells import COUNTS, KEPT, identity, tallies
from spinwatt.tables.windows import idle_windows

_KEYS = ["idle_latency_us", "governor"]
_MEANS = {"package_watts": Mean(pl.col("package_watts")), "dram_watts": Mean(pl.col("dram_watts"))}


def idle_table(run: Run, strict: bool) -> pl.DataFrame:
    windows = idle_windows(run, strict)
    power = estimate(windows.filter(KEPT), _KEYS, _MEANS)
    table = (
        windows.group_by(_KEYS)
        .agg(tallies(["meter_fault"]))
        .join(power, on=_KEYS, how="left", nulls_equal=True)
    )
    flags = joined_flags(pl.col("flags"), one_round=pl.col("rounds") == 1, all_dropped=pl.col("rounds") == 0)
    return table.sort(_KEYS).select(*identity(run), *power.columns, *COUNTS, flags)
