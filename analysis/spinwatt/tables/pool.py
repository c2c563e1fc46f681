"""The `pool` table: workers that back off from one queue's lock."""

import polars as pl

from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, effect
from spinwatt.tables.cells import CPUS_BUSY, finish, summarise

_MEANS = {
    "tasks_per_s": Mean(pl.col("tasks_per_s")),
    "joules_per_task": effect(pl.col("net_watts"), pl.col("tasks_per_s")),
    "cpus_busy": Mean(CPUS_BUSY),
    "net_watts": effect(pl.col("net_watts")),
}


def pool_tables(run: Run, windows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    return {"pool": finish(summarise(windows, _MEANS), run, "pool", no_progress=pl.col("tasks_per_s") == 0)}
