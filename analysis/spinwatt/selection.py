"""Picks rows out of finished tables: one setting of a sweep, or the loop that costs least."""

from collections.abc import Sequence

import polars as pl

from spinwatt.stats.contrasts import difference, renamed
from spinwatt.words import Row


def swept(table: pl.DataFrame, keys: Sequence[str]) -> list[str]:
    """The keys that take more than one value."""
    return [key for key in keys if table[key].n_unique() > 1]


def by_setting(table: pl.DataFrame, keys: Sequence[str]) -> list[pl.DataFrame]:
    """The rows of each combination of `keys`. The first is the nearest to the host as it was found."""
    is_unusual = [pl.col("policy") != "other"]
    is_unusual += [pl.col("core_type").str.contains("E-core")] if "core_type" in keys else []
    ordered = table.sort(*(each.fill_null(False) for each in is_unusual), *keys, maintain_order=True)
    return ordered.partition_by(list(keys), maintain_order=True)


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
