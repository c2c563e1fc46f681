"""Picks rows out of finished tables: one setting of a sweep, or the loop that costs least."""

from collections.abc import Sequence

import polars as pl

from spinwatt.stats.contrasts import difference, renamed
from spinwatt.words import Row

_PLACEMENTS = ("same-l3", "other-l3", "smt", "other-socket", "same-cpu")
"""In the order in which the collector tries them for its default."""
_LINUX_TIMER_SLACK_NS = 50_000
_FROM_DEFAULT = {
    "waker": pl.col("waker") != "spin",
    "arrival": pl.col("arrival") != "poisson",
    "placement": pl.col("placement").replace_strict(
        _PLACEMENTS, range(len(_PLACEMENTS)), default=len(_PLACEMENTS)
    ),
    "policy": pl.col("policy") != "other",
    "core_type": pl.col("core_type").str.contains("E-core"),
    "timer_slack_ns": (pl.col("timer_slack_ns") - _LINUX_TIMER_SLACK_NS).abs(),
    "idle_latency_us": -pl.col("idle_latency_us"),
}


def swept(table: pl.DataFrame, keys: Sequence[str]) -> list[str]:
    """The keys that take more than one value."""
    return [key for key in keys if table[key].n_unique() > 1]


def by_setting(table: pl.DataFrame, keys: Sequence[str], governor: object = None) -> list[pl.DataFrame]:
    """The rows of each combination of `keys`, the nearest to the defaults first.

    `governor` is the host's own. In a comparison, a value that more groups have goes before a default.
    """
    from_default = _FROM_DEFAULT | {"governor": pl.col("governor") != str(governor)}
    order = []
    for key in sorted(keys, key=lambda key: key not in ("policy", "core_type")):
        if "group" in table:
            order.append(-pl.col("group").n_unique().over(key).cast(pl.Int64))
        # An empty value is a setting left as found, and sorts first.
        order += [from_default[key], pl.col(key)] if key in from_default else [pl.col(key)]
    return table.sort(order, maintain_order=True).partition_by(list(keys), maintain_order=True)


def lowest_tier(block: pl.DataFrame, name: str) -> pl.DataFrame:
    """The loop with the lowest value and those that the intervals cannot tell from it, quickest first.

    Where values are within the noise, the lowest estimate is only the luckiest.
    """
    known = block.filter(pl.col(name).is_not_null())
    least = known.sort(name, "loop").head(1).select(renamed(name, "least"))
    is_higher = difference(name, "least", "gap")[1] > 0
    tier = known.join(least, how="cross").filter(~is_higher.fill_null(pl.col(name) > pl.col("least")))
    return tier.select(block.columns).sort("latency_p99_ns", "latency_p50_ns", "loop", nulls_last=True)


def lowest(table: pl.DataFrame, name: str) -> Row | None:
    return first(table.filter(pl.col(name).is_not_null()).sort(name, maintain_order=True))


def highest(table: pl.DataFrame, name: str) -> Row | None:
    return first(table.filter(pl.col(name).is_not_null()).sort(-pl.col(name), maintain_order=True))


def first(table: pl.DataFrame) -> Row | None:
    return next(table.iter_rows(named=True), None)
