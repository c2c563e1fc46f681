"""Yes, maybe or no: how often two runs of one host disagree, and how often an easy question is answered."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.special import ndtr, ndtri
from spinwatt.stats.shares import keeps_within

CELLS = 4000


def answers(over, size, share=0.99):
    """`over[cell, round]` of each round's `size` samples lie beyond the limit."""
    over = np.atleast_2d(over)
    cell, round_ = (each.ravel() for each in np.indices(over.shape))
    sides = [(1, size - over), (1000, over)]
    frames = (
        pl.DataFrame({"cell": cell, "round": round_, "count": count.ravel()}).with_columns(
            low_ns=low, high_ns=low + 1
        )
        for low, count in sides
    )
    return keeps_within(pl.concat(frames), share, 500)["meets"].to_numpy()


@pytest.mark.parametrize(
    ("over", "size", "answer"),
    [
        ([0] * 6, 62, "yes"),
        ([0] * 6, 61, "maybe"),
        ([0], 100_000, "maybe"),
        ([100_000], 100_000, "maybe"),
        ([10] * 6, 10, "no"),
        ([1] * 6, 62, "maybe"),
        ([5] * 6, 10_000, "yes"),
        ([0, 0, 0, 0, 0, 300], 10_000, "maybe"),
        ([0, 0, 0, 10_000, 10_000, 10_000], 10_000, "maybe"),
        ([500, 500, 500, 500, 500, 9000], 10_000, "no"),
    ],
)
def test_few_samples_one_round_and_rounds_that_differ(over, size, answer):
    assert answers(over, size) == [answer]


@pytest.mark.parametrize(
    ("limit_ns", "answer"), [(999, "no"), (1000, "maybe"), (1007, "maybe"), (1008, "yes")]
)
def test_the_bucket_that_holds_the_limit_decides_nothing(limit_ns, answer):
    buckets = pl.DataFrame({"cell": 0, "round": range(6), "low_ns": 1000, "high_ns": 1008, "count": 9999})
    assert keeps_within(buckets, 0.99, limit_ns)["meets"].item() == answer


def log_normal(random, size, share, between_sd, times):
    """Misses of a limit that is `times` the true quantile. The spread within a round is 0.4."""
    limit = ndtri(share) * np.hypot(0.4, between_sd) + np.log(times)
    return random.binomial(size, ndtr((random.normal(0, between_sd, (CELLS, 6)) - limit) / 0.4))


def conflicts(found):
    return 2 * np.mean(found == "yes") * np.mean(found == "no")


@pytest.mark.parametrize("share", [0.5, 0.9, 0.99])
def test_two_runs_seldom_conflict_near_the_true_quantile(share):
    random, worst, wrong = np.random.default_rng(1), 0, {}
    for size, between_sd, times in product((62, 20_000), (0, 0.2, 0.6), (0.5, 0.8, 1, 1.2)):
        found = answers(log_normal(random, size, share, between_sd, times), size, share)
        worst = max(worst, conflicts(found))
        if times == 1:
            wrong[between_sd] = max(wrong.get(between_sd, 0), np.mean(found == "yes"))
    print(f"share {share}: at worst {worst:.2%} of pairs conflict; yes at the true quantile: {wrong}")
    assert worst < 0.01 and wrong[0] < 0.035


def test_two_runs_seldom_conflict_where_some_rounds_stall():
    random, worst = np.random.default_rng(2), 0
    for size, chance, spoilt in product((62, 20_000), (0.1, 0.25, 0.4, 0.6), (0.02, 0.1, 1)):
        over = random.binomial(size, spoilt * (random.random((CELLS, 6)) < chance))
        worst = max(worst, conflicts(answers(over, size)))
    print(f"stalls: at worst {worst:.2%} of pairs conflict")
    assert worst < 0.05


@pytest.mark.parametrize("size", [62, 20_000], ids=["the default plan's fewest samples", "many"])
def test_a_target_ten_times_off_gets_a_plain_answer(size):
    random = np.random.default_rng(3)
    for between_sd, (times, answer) in product((0, 0.2, 0.6), [(10, "yes"), (0.1, "no")]):
        plain = np.mean(answers(log_normal(random, size, 0.99, between_sd, times), size) == answer)
        print(f"{size} samples a round, spread {between_sd}: {answer} in {plain:.1%}")
        assert plain >= 0.9
