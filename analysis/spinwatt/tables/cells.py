"""What every experiment's table shares: the run, the cell's keys, power, conditions, counts and flags."""

from collections.abc import Mapping

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.flags import INVALID, SPOILS_LATENCY, has_flag, joined_flags, only_flags
from spinwatt.loop_names import loop_order
from spinwatt.results import Run
from spinwatt.stats.intervals import Mean, estimate, is_unresolved
from spinwatt.tables.sockets import table_sockets
from spinwatt.tables.windows import CONDITIONS

KEPT = ~pl.col("dropped")
CPUS_BUSY = pl.col("cpu_time_ns") / 1e9 / pl.col("duration_s")
WAITER_CPU_SHARE = Mean(CPUS_BUSY / pl.col("waiters").fill_null(1), most=1.0)
CALLS_PER_S = pl.col("calls") / pl.col("duration_s")
COUNTS = ("rounds", "windows", "windows_excluded", "windows_noisy")


def summarise(windows: pl.DataFrame, means: Mapping[str, Mean]) -> pl.DataFrame:
    """One row for each cell of one experiment, with `means`, gross power and the conditions."""
    experiment = windows["experiment"][0]
    baselines = ["idle_watts"] if experiment in ("storm", "pool") else ["idle_watts", "control_watts"]
    plain = {name: Mean(pl.col(name)) for name in (*baselines, "package_watts", "dram_watts")}
    plain |= {name: Mean(pl.col(name), most=1.0 if name.endswith("share") else None) for name in CONDITIONS}

    spoilers = ["meter_fault", "no_baseline", *(SPOILS_LATENCY if experiment == "wake" else ())]
    cells = windows.group_by("cell").agg(
        pl.col("block", "loop", *KEYS[experiment]).first(),
        *tallies(spoilers),
    )
    return cells.join(estimate(windows.filter(KEPT), ["cell"], {**means, **plain}), on="cell", how="left")


def tallies(spoilers: list[str]) -> list[pl.Expr]:
    """In an aggregation of windows: their counts and flags. `spoilers` are flags that void a metric."""
    # A window that --strict dropped no longer taints its row. An invalid one says why it is missing.
    flags = pl.when(KEPT).then("flags").otherwise(only_flags(*INVALID))
    return [
        KEPT.sum().cast(pl.Int64).alias("rounds"),
        pl.len().cast(pl.Int64).alias("windows"),
        (~KEPT | has_flag(*spoilers)).sum().cast(pl.Int64).alias("windows_excluded"),
        (KEPT & pl.col("noisy")).sum().cast(pl.Int64).alias("windows_noisy"),
        flags.unique().str.join(";").alias("flags"),
    ]


def finish(cells: pl.DataFrame, run: Run, experiment: str, **raised: pl.Expr) -> pl.DataFrame:
    """Adds the run's identity and the flags, and puts rows and columns in their published order."""
    net = "net_watts_per_waiter" if experiment == "wake" else "net_watts"
    flags = joined_flags(
        pl.col("flags"),
        simulated=pl.lit(run.manifest["meter"] == "simulated"),
        unresolved=is_unresolved(net),
        below_baseline=pl.col(f"{net}_hi") < 0,
        one_round=pl.col("rounds") == 1,
        all_dropped=pl.col("rounds") == 0,
        **raised,
    )
    keys = ["loop", *KEYS[experiment]]
    rest = pl.exclude("cell", "block", *keys, *COUNTS, "flags")
    sockets = table_sockets(run, experiment).column
    return in_order(cells, experiment).select(*identity(run), *keys, rest, *COUNTS, flags, sockets)


def identity(run: Run) -> list[pl.Expr]:
    facts = run.manifest["host"] | run.manifest
    return [pl.lit(facts[name]).alias(name) for name in ("run_id", "label", "cpu_model", "cpu_id", "meter")]


def in_order(cells: pl.DataFrame, experiment: str, *then: str) -> pl.DataFrame:
    """By block, then by loop, with budgets from short to long."""
    ranks = {loop: rank for rank, loop in enumerate(sorted(cells["loop"].unique(), key=loop_order))}
    by_loop = pl.col("loop").replace_strict(ranks, default=None, return_dtype=pl.Int64)
    return cells.sort(*KEYS[experiment], by_loop, *then)


def histograms(run: Run, windows: pl.DataFrame, series: str) -> pl.DataFrame:
    """The buckets of one series in those windows, with their cell and round."""
    buckets = run.latency.filter(series=series).drop("series")
    return buckets.join(windows.select("window_id", "cell", "round"), on="window_id")
