"""The `storm` table: threads that yield flat out, and what a profiling timer costs them."""

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, effect, is_unresolved
from spinwatt.tables.cells import CALLS_PER_S, CPUS_BUSY, KEPT, finish, summarise

_MEANS = {
    "calls_per_s": Mean(CALLS_PER_S),
    "throughput_kept": Mean(pl.when(pl.col("timer") != "none").then(CALLS_PER_S), pl.col("untimed_per_s")),
    "cpus_busy": Mean(CPUS_BUSY),
    "migrations_per_s": Mean(pl.col("migrations") / pl.col("duration_s")),
    "net_watts": effect(pl.col("net_watts")),
}


def storm_tables(run: Run, windows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    twin = ["round", "loop", *(key for key in KEYS["storm"] if key != "timer")]
    untimed = windows.filter(KEPT, timer="none").select(*twin, untimed_per_s=CALLS_PER_S).unique(twin)
    cells = summarise(windows.join(untimed, on=twin, how="left", nulls_equal=True), _MEANS)
    return {"storm": finish(cells, run, "storm", timer_unresolved=is_unresolved("throughput_kept", 1))}
