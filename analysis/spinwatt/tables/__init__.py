"""From a run's raw frames to each experiment's tables."""

import polars as pl

from spinwatt.results import Run
from spinwatt.tables.break_even import break_even_table
from spinwatt.tables.cost import cost_tables
from spinwatt.tables.idle import idle_table
from spinwatt.tables.neighbor import neighbor_tables
from spinwatt.tables.pool import pool_tables
from spinwatt.tables.storm import storm_tables
from spinwatt.tables.wake import wake_tables
from spinwatt.tables.windows import cell_windows

_EXPERIMENTS = {
    "wake": wake_tables,
    "cost": cost_tables,
    "neighbor": neighbor_tables,
    "storm": storm_tables,
    "pool": pool_tables,
}


def derive_tables(run: Run, strict: bool) -> dict[str, pl.DataFrame]:
    windows = cell_windows(run, strict)
    tables: dict[str, pl.DataFrame] = {}
    for experiment, make_tables in _EXPERIMENTS.items():
        if not (own := windows.filter(experiment=experiment)).is_empty():
            tables |= make_tables(run, own)
    if "wake" in tables:
        tables["break_even"] = break_even_table(windows.filter(experiment="wake"), tables["wake"])
    return tables or {"idle": idle_table(run, strict)}
