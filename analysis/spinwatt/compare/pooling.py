"""Pools the tables of repeated runs. Here the run is the unit, so that the spread between hosts stays."""

from collections.abc import Sequence

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.flags import all_flags, joined_flags
from spinwatt.stats.intervals import bounds, is_unresolved, ordered_sum, t_critical
from spinwatt.tables.cells import COUNTS, in_order

_TOTALS = (*COUNTS, "wakeups", "coalesced")
_GROSS = "^(idle_watts|control_watts|package_watts|dram_watts|gross_joules_per_wakeup)(_lo|_hi)?$"
_MAY_BE_NEGATIVE = (
    "net_watts",
    "joules_per",
    "overshoot_ns",
    "ns_per_call",
    "ticks_per_call",
    "cycles_per_call",
)
# Flags about an interval, which pooling makes anew.
_DOUBTS = {
    "unresolved": [("net_watts_per_waiter", 0), ("net_watts", 0)],
    "time_unresolved": [("ns_per_call", 0)],
    "slowdown_unresolved": [("slowdown_ratio", 1)],
    "timer_unresolved": [("throughput_kept", 1)],
}


def pooled(runs: Sequence[pl.DataFrame], experiment: str) -> pl.DataFrame:
    """One table from those of one group's runs, with a count of `runs` in each row."""
    rows, keys = pl.concat(runs), ["loop", *KEYS[experiment]]
    order = [*rows.drop(*COUNTS, "flags", "sockets").columns, "runs", *COUNTS, "flags", "sockets"]
    if len(runs) == 1:
        return rows.with_columns(runs=pl.lit(1, pl.Int64)).select(order)

    estimates = [name for name in rows.columns if f"{name}_lo" in rows]
    plain = rows.drop(*keys, *(end for name in estimates for end in bounds(name))).columns
    cells = rows.group_by(keys).agg(
        *map(_combined, plain), runs=pl.len().cast(pl.Int64), same_sockets=pl.col("sockets").n_unique() == 1
    )
    for name in estimates:
        cells = cells.join(_pooled_estimate(rows, keys, name), on=keys, how="left", nulls_equal=True)
    # The mean of one socket's watts and two sockets' is the power of nothing.
    cells = cells.with_columns(
        *(pl.when("same_sockets").then(name) for name in cells.select(_GROSS, "sockets").columns),
        joined_flags(pl.col("flags"), sockets_differ=~pl.col("same_sockets")),
    )

    doubts = {
        flag: is_unresolved(name, no_effect)
        for flag, tests in _DOUBTS.items()
        for name, no_effect in tests
        if name in cells
    }
    doubts |= {"one_round": pl.col("rounds") == 1, "all_dropped": pl.col("rounds") == 0}
    doubts["below_baseline"] = (
        pl.col("net_watts_per_waiter_hi" if experiment == "wake" else "net_watts_hi") < 0
    )
    kept = pl.col("flags").str.replace_all(rf"\b({'|'.join(doubts)})\b", "")
    return in_order(cells.with_columns(joined_flags(kept, **doubts)), experiment).select(order)


def _combined(name: str) -> pl.Expr:
    column = pl.col(name)
    if name in _TOTALS:
        return pl.when(column.count() > 0).then(column.sum()).alias(name)
    special = {
        "run_id": column.sort().str.join(";"),
        "flags": all_flags(),
        "yield_min_ns": column.min(),
        "yield_max_ns": column.max(),
    }
    return special.get(name, column.drop_nulls().first())


def _pooled_estimate(rows: pl.DataFrame, keys: list[str], name: str) -> pl.DataFrame:
    """The runs' mean, with the wider of two intervals: that of their spread, and that of their own noise.

    Without the second, two runs that agree by chance would give an interval of no width.
    """
    # Latencies differ between hosts by factors, so their mean is geometric.
    is_latency = name.startswith(("latency_", "waker_late_"))
    ends = [pl.col(end).log1p() if is_latency else pl.col(end) for end in bounds(name)]
    known = rows.drop_nulls(name).select(*keys, value=ends[0], down=ends[0] - ends[1], up=ends[2] - ends[0])
    value, count = pl.col("value"), pl.col("count")
    mean = ordered_sum(value) / pl.len()
    cells = known.group_by(keys).agg(
        *(
            pl.when(side.count() > 0)
            .then((ordered_sum(side**2) / side.count() / pl.len()).sqrt())
            .alias(side.meta.output_name())
            for side in (pl.col("down"), pl.col("up"))
        ),
        value=mean,
        squares=ordered_sum((value - mean) ** 2),
        count=pl.len(),
    )
    between = pl.lit(t_critical(cells["count"])) * (pl.col("squares") / (count - 1) / count).sqrt()
    ends = [value, value - pl.max_horizontal(between, "down"), value + pl.max_horizontal(between, "up")]
    if is_latency:
        ends = [end.exp() - 1 for end in ends]
    if not name.startswith(_MAY_BE_NEGATIVE):
        ends = [end.clip(0, 1 if name.endswith("share") else None) for end in ends]
    return cells.select(*keys, *(end.alias(column) for end, column in zip(ends, bounds(name), strict=True)))
