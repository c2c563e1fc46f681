"""The `idle` table, for a run that measured nothing else."""

import polars as pl

from spinwatt.flags import joined_flags
from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, estimate
from spinwatt.tables.cells import COUNTS, KEPT, identity, tallies
from spinwatt.tables.sockets import table_sockets
from spinwatt.tables.windows import WATTS, idle_windows

_KEYS = ["idle_latency_us", "governor"]
_MEANS = {"package_watts": Mean(pl.col("package_watts")), "dram_watts": Mean(pl.col("dram_watts"))}


def idle_table(run: Run, strict: bool) -> pl.DataFrame:
    windows = idle_windows(run, strict)
    means = dict(_MEANS)
    packages = run.energy.filter(pl.col("socket").is_not_null(), domain="package").sort("socket")
    for (socket,), readings in packages.group_by("socket", maintain_order=True):
        name = f"socket_{socket}_package_watts"
        windows = windows.join(readings.select("window_id", WATTS.alias(name)), on="window_id", how="left")
        means[name] = Mean(pl.col(name))
    power = estimate(windows.filter(KEPT), _KEYS, means)
    table = (
        windows.group_by(_KEYS)
        .agg(tallies(["meter_fault"]))
        .join(power, on=_KEYS, how="left", nulls_equal=True)
    )
    flags = joined_flags(pl.col("flags"), one_round=pl.col("rounds") == 1, all_dropped=pl.col("rounds") == 0)
    sockets = table_sockets(run, "idle").column
    shares = pl.col("^socket_.*$")
    totals = power.drop(shares).columns
    return table.sort(_KEYS).select(*identity(run), *totals, *COUNTS, flags, sockets, shares)
