"""Quantiles of pooled histograms, with intervals that cover sampling and the spread between rounds.

The rounds are clusters. How much the share of samples below the estimate varies between them gives an
effective sample size. The Clopper-Pearson interval of a share, at that size, is then read back through
the pooled histogram. With rounds that agree, that is the usual interval between two order statistics.
"""

import math
from collections.abc import Sequence

import polars as pl
from scipy.special import betaincinv, ndtri

from spinwatt.stats.intervals import TAIL, ordered_sum, t_critical

_QUANTILE, _TOTAL = pl.col("quantile"), pl.col("total")
_LOW, _HIGH, _COUNT, _THROUGH = pl.col("low_ns"), pl.col("high_ns"), pl.col("count"), pl.col("through")


def samples_needed(quantile: float) -> int:
    """The fewest samples whose extremes enclose the quantile at 95%: 368 for p99."""
    return math.ceil(math.log(TAIL) / math.log(max(quantile, 1 - quantile)))


def quantiles(buckets: pl.DataFrame, wanted: Sequence[float]) -> pl.DataFrame:
    """From rows of `cell, round, low_ns, high_ns, count` to `cell, quantile, ns, ns_lo, ns_hi`.

    A quantile with too few samples has no row.
    """
    buckets = buckets.filter(_COUNT > 0)
    pooled = _cumulative(buckets.group_by("cell", "low_ns", "high_ns").agg(_COUNT.sum()), ["cell"])
    needs = pl.DataFrame({"quantile": wanted, "needed": [samples_needed(share) for share in wanted]})
    points = pooled.group_by("cell").agg(total=_COUNT.sum()).join(needs, how="cross")
    points = points.filter(pl.col("needed") <= _TOTAL)

    within_bucket = 1 - (_THROUGH - pl.col("rank")) / _COUNT
    points = _read_off(points, pooled, _QUANTILE, ns=_LOW + within_bucket * (_HIGH - _LOW))
    points = _with_share_interval(points.join(_spread(points, buckets), on=["cell", "quantile"]))
    points = _read_off(points, pooled, pl.col("share_lo"), ns_lo=pl.when(pl.col("rounds") > 1).then(_LOW))
    points = _read_off(points, pooled, pl.col("share_hi"), ns_hi=pl.when(pl.col("rounds") > 1).then(_HIGH))
    return points.select("cell", "quantile", pl.col("ns", "ns_lo", "ns_hi").cast(pl.Float64))


def _cumulative(buckets: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    return buckets.sort(*by, "low_ns").with_columns(through=_COUNT.cum_sum().over(by).cast(pl.Float64))


def _read_off(points: pl.DataFrame, pooled: pl.DataFrame, share: pl.Expr, **values: pl.Expr) -> pl.DataFrame:
    """Adds `values`, computed on the bucket in which each point's cumulative `share` is reached."""
    # Rounded, so that 0.99 * 400 is the 396th sample and not the 397th.
    ranked = points.with_columns(rank=(share.fill_null(0) * _TOTAL).round(6)).sort("cell", "rank")
    found = ranked.join_asof(
        pooled, left_on="rank", right_on="through", by="cell", strategy="forward", check_sortedness=False
    )
    return found.select(*points.columns, **values)


def _spread(points: pl.DataFrame, buckets: pl.DataFrame) -> pl.DataFrame:
    """The variance, judged from the rounds, of the share of samples below each point."""
    each_round = _cumulative(buckets, ["cell", "round"]).with_columns(edge=_LOW.cast(pl.Float64))
    sizes = buckets.group_by("cell", "round").agg(size=_COUNT.sum())
    found = (
        points.join(sizes, on="cell")
        .sort("cell", "round", "ns")
        .join_asof(each_round, left_on="ns", right_on="edge", by=["cell", "round"], check_sortedness=False)
    )
    above_in_bucket = _COUNT * ((_HIGH - pl.col("ns")) / (_HIGH - _LOW)).clip(0, 1)
    residual = ((_THROUGH - above_in_bucket).fill_null(0) - _QUANTILE * pl.col("size")) / _TOTAL
    spread = found.with_columns(square=residual**2).group_by("cell", "quantile")
    return spread.agg(squares=ordered_sum(pl.col("square")), rounds=pl.len())


def _with_share_interval(points: pl.DataFrame) -> pl.DataFrame:
    rounds = pl.col("rounds")
    variance = pl.col("squares") * rounds / (rounds - 1)
    # The variance rests on few rounds, which costs as much precision as t exceeds the normal quantile.
    penalty = (float(ndtri(1 - TAIL)) / pl.lit(t_critical(points["rounds"]))) ** 2
    effective = pl.min_horizontal(_TOTAL, _QUANTILE * (1 - _QUANTILE) / variance * penalty)
    sizes = points.select(below=effective * _QUANTILE, above=effective * (1 - _QUANTILE))
    below, above = sizes["below"].to_numpy(), sizes["above"].to_numpy()
    return points.with_columns(
        share_lo=pl.Series(betaincinv(below, above + 1, TAIL)).fill_nan(0),
        share_hi=pl.Series(betaincinv(below + 1, above, 1 - TAIL)).fill_nan(1),
    )
