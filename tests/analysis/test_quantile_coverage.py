"""How often a quantile's interval holds the truth, for many ways in which rounds can differ."""

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr
from spinwatt.stats.quantiles import quantiles

CELLS = 500
LOG_EDGES = np.arange(2, 16, 0.025)
STALL = np.log(100)


def below(log_median, log_sd=0.4):
    return ndtr((LOG_EDGES - log_median) / log_sd)


def stalled(share):
    return (1 - share) * below(7) + share * below(7 + STALL)


# Each gives, for `shape` rounds, the share of a round's latencies that lie below each edge.
KINDS = {
    "none": lambda random, shape: below(np.full(shape, 7)),
    "medians, 0.1": lambda random, shape: below(random.normal(7, 0.1, shape)),
    "medians, 0.2": lambda random, shape: below(random.normal(7, 0.2, shape)),
    "medians, 0.6": lambda random, shape: below(random.normal(7, 0.6, shape)),
    "widths": lambda random, shape: below(7, 0.4 * random.lognormal(0, 0.3, shape)),
    "two speeds": lambda random, shape: below(7 + 0.7 * (random.random(shape) < 0.4)),
    "rarely slow": lambda random, shape: below(7 + 0.7 * (random.random(shape) < 0.15)),
    "lone stalls": lambda random, shape: stalled(np.full(shape, 0.005)),
    "uneven stalls": lambda random, shape: stalled(random.exponential(0.01, shape)),
    "rare bursts": lambda random, shape: stalled(0.03 * (random.random(shape) < 0.1)),
    "common bursts": lambda random, shape: stalled(0.05 * (random.random(shape) < 0.45)),
}
RARE = ("rarely slow", "rare bursts")


def intervals(kind, rounds, per_round):
    """The estimates of the median and of p99 in many cells, each with its `truth` and `met_odd_round`."""
    random = np.random.default_rng(5)
    shares = np.diff(KINDS[kind](random, (CELLS, rounds, 1)))
    met_odd_round = ~np.isclose(shares, np.diff(below(7))).all(axis=(1, 2))
    counts = random.multinomial(per_round, shares / shares.sum(axis=2, keepdims=True))
    cell, round_, at = np.nonzero(counts)
    edges = {"low_ns": np.exp(LOG_EDGES[at]), "high_ns": np.exp(LOG_EDGES[at + 1])}
    buckets = pl.DataFrame({"cell": cell, "round": round_, **edges, "count": counts[cell, round_, at]})
    whole = KINDS[kind](random, (8000, 1)).mean(axis=0)
    truths = {share: float(np.exp(np.interp(share, whole, LOG_EDGES))) for share in (0.5, 0.99)}
    found = quantiles(buckets, list(truths)).with_columns(truth=pl.col("quantile").replace_strict(truths))
    found = found.with_columns(met_odd_round=met_odd_round[found["cell"].to_numpy()])
    return found.join(buckets.group_by("cell").agg(pl.col("low_ns").min(), pl.col("high_ns").max()), "cell")


HOLDS = ~((pl.col("truth") < pl.col("ns_lo")) | (pl.col("truth") > pl.col("ns_hi"))).fill_null(False)
IS_BOUNDED = pl.col("ns_lo").is_not_null() & pl.col("ns_hi").is_not_null()


def held(found):
    """The shares of the median's intervals and of p99's that hold the truth."""
    return [found.filter(quantile=share).select(HOLDS.mean()).item() for share in (0.5, 0.99)]


@pytest.mark.parametrize(
    "kind", [kind if kind == "none" else pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS]
)
def test_intervals_hold_and_end_within_the_samples(kind):
    found = intervals(kind, rounds=6, per_round=1667)
    median_held, p99_held = held(found)
    p99_bounded = found.filter(quantile=0.99).select(IS_BOUNDED.mean()).item()
    print(f"{kind}: median held {median_held:.1%}, p99 held {p99_held:.1%}, bounded {p99_bounded:.1%}")
    assert len(found) == 2 * CELLS
    if kind in RARE:
        # Up to half of the cells meet no odd round, and no interval can allow for what it never saw.
        assert p99_held >= 0.5 and median_held >= (0.6 if kind == "rarely slow" else 0.9)
        median_held, p99_held = held(found.filter("met_odd_round"))
        print(f"  where an odd round was met: median held {median_held:.1%}, p99 held {p99_held:.1%}")
    assert p99_held >= 0.93 and median_held >= 0.9
    assert (found["low_ns"] <= found["ns_lo"]).all() and (found["ns_hi"] <= found["high_ns"]).all()
    if kind in ("none", "lone stalls"):
        assert p99_bounded >= 0.9 and (found["ns_hi"] / found["ns_lo"]).median() < 1.2


@pytest.mark.slow
@pytest.mark.parametrize("kind", RARE)
def test_more_rounds_allow_for_a_rare_kind_of_round(kind):
    median_held, p99_held = held(intervals(kind, rounds=24, per_round=1667))
    print(f"{kind}, 24 rounds: median held {median_held:.1%}, p99 held {p99_held:.1%}")
    assert min(median_held, p99_held) >= 0.93


@pytest.mark.parametrize("kind", ["none", "medians, 0.6"])
def test_the_fewest_samples_that_give_a_p99_hold_too(kind):
    _, p99_held = held(intervals(kind, rounds=6, per_round=62))
    assert p99_held >= 0.93
