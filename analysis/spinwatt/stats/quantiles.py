"""Quantiles of pooled histograms, with intervals that cover sampling and the spread between rounds.

The rounds are clusters. How much the share of samples below the estimate varies between them gives an
effective sample size. The Clopper-Pearson interval of a share, at that size, is then read back through
the pooled histogram. With rounds that agree, that is the usual interval between two order statistics.
Where needed it is widened to the t interval that the rounds' own quantiles give on a log scale.
No bound lies beyond the samples: one that they cannot give is null, and that side is open.
"""

import math
from collections.abc import Sequence

import polars as pl
from scipy.special import betaincinv, ndtri

from spinwatt.stats.intervals import TAIL, ordered_sum, t_critical

_QUANTILE, _TOTAL, _ROUNDS = pl.col("quantile"), pl.col("total"), pl.col("rounds")
_LOW, _HIGH, _COUNT, _THROUGH = pl.col("low_ns"), pl.col("high_ns"), pl.col("count"), pl.col("through")
_TAIL_FROM = 0.75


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
    points = pooled.group_by("cell").agg(total=_COUNT.sum(), least=_LOW.min(), most=_HIGH.max())
    points = points.join(needs, how="cross").filter(pl.col("needed") <= _TOTAL)

    within_bucket = 1 - (_THROUGH - pl.col("rank")) / _COUNT
    points = _read_off(points, pooled, ["cell"], _QUANTILE * _TOTAL, ns=_LOW + within_bucket * (_HIGH - _LOW))
    points = points.join(_spread(points, buckets), on=["cell", "quantile"])
    points = _with_share_interval(points.with_columns(t=t_critical(points["rounds"])))
    points = _read_off(points, pooled, ["cell"], pl.col("share_lo") * _TOTAL, ns_lo=_LOW)
    points = _read_off(points, pooled, ["cell"], pl.col("share_hi") * _TOTAL, ns_hi=_HIGH)

    return points.select("cell", "quantile", "ns", *_bounds())


def _bounds() -> tuple[pl.Expr, pl.Expr]:
    factor = (pl.col("t") * (pl.col("log_squares") / (_ROUNDS - 1) / _ROUNDS).sqrt()).exp()
    is_high, is_low = _QUANTILE >= _TAIL_FROM, _QUANTILE <= 1 - _TAIL_FROM
    # Towards the bulk of the samples a tail's bound need not pass every round's own quantile.
    widened_lo = pl.max_horizontal(pl.col("ns") / factor, pl.when(is_high).then(pl.col("log_least").exp()))
    widened_hi = pl.min_horizontal(pl.col("ns") * factor, pl.when(is_low).then(pl.col("log_most").exp()))
    low, high = pl.min_horizontal("ns_lo", widened_lo), pl.max_horizontal("ns_hi", widened_hi)
    # Where a few rounds make up a tail, its many samples say little of what a further round would bring.
    is_thin = pl.col("effective") < pl.col("needed")
    has_low = (_ROUNDS > 1) & (low >= pl.col("least")) & ~(is_low & is_thin)
    has_high = (_ROUNDS > 1) & (high <= pl.col("most")) & ~(is_high & is_thin)
    return pl.when(has_low).then(low).alias("ns_lo"), pl.when(has_high).then(high).alias("ns_hi")


def _cumulative(buckets: pl.DataFrame, by: list[str]) -> pl.DataFrame:
    return buckets.sort(*by, "low_ns").with_columns(through=_COUNT.cum_sum().over(by).cast(pl.Float64))


def _read_off(
    points: pl.DataFrame, buckets: pl.DataFrame, by: list[str], rank: pl.Expr, **values: pl.Expr
) -> pl.DataFrame:
    """Adds `values`, computed on the bucket that holds each point's sample of that `rank`."""
    # Rounded, so that 0.99 * 400 is the 396th sample and not the 397th.
    ranked = points.with_columns(rank=rank.round(6)).sort(*by, "rank")
    found = ranked.join_asof(
        buckets, left_on="rank", right_on="through", by=by, strategy="forward", check_sortedness=False
    )
    return found.select(*points.columns, **values)


def _spread(points: pl.DataFrame, buckets: pl.DataFrame) -> pl.DataFrame:
    """Sums of squares over the rounds: of their share below each point, and of their own log quantile."""
    by, log = ["cell", "round"], pl.col("log")
    each_round = _cumulative(buckets, by).with_columns(edge=_LOW.cast(pl.Float64))
    sizes = buckets.group_by(by).agg(size=_COUNT.sum())
    own = _read_off(
        points.join(sizes, on="cell"), each_round, by, _QUANTILE * pl.col("size"), log=_HIGH.log()
    )
    found = own.sort(*by, "ns").join_asof(
        each_round, left_on="ns", right_on="edge", by=by, check_sortedness=False
    )
    above_in_bucket = _COUNT * ((_HIGH - pl.col("ns")) / (_HIGH - _LOW)).clip(0, 1)
    residual = ((_THROUGH - above_in_bucket).fill_null(0) - _QUANTILE * pl.col("size")) / _TOTAL
    spread = found.with_columns(square=residual**2).group_by("cell", "quantile")
    return spread.agg(
        squares=ordered_sum(pl.col("square")),
        log_squares=ordered_sum((log - ordered_sum(log) / pl.len()) ** 2),
        log_least=log.min(),
        log_most=log.max(),
        rounds=pl.len(),
    )


def _with_share_interval(points: pl.DataFrame) -> pl.DataFrame:
    variance = pl.col("squares") * _ROUNDS / (_ROUNDS - 1)
    # The variance rests on few rounds, which costs as much precision as t exceeds the normal quantile.
    penalty = (float(ndtri(1 - TAIL)) / pl.col("t")) ** 2
    effective = pl.min_horizontal(_TOTAL, _QUANTILE * (1 - _QUANTILE) / variance * penalty)
    sizes = points.select(below=effective * _QUANTILE, above=effective * (1 - _QUANTILE))
    below, above = sizes["below"].to_numpy(), sizes["above"].to_numpy()
    return points.with_columns(
        effective=effective,
        share_lo=pl.Series(betaincinv(below, above + 1, TAIL)).fill_nan(0),
        share_hi=pl.Series(betaincinv(below + 1, above, 1 - TAIL)).fill_nan(1),
    )
