"""Where to look first: what the lengths of a load's waits suggest about its best budget."""

import io
from typing import NamedTuple

import numpy as np
import polars as pl

from spinwatt.advice.question import SHARES
from spinwatt.stats.comparison import Values
from spinwatt.tune.question import Question

_SLEEP_COSTS_NS = (10_000, 50_000, 2000)
"""What a sleep and its wakeup may cost, in time spent spinning. Hosts differ, so each gives a guess."""
_HEADROOM, _HEADROOM_NS = 1.2, 1000
"""A signal can come a little late, and a budget just short of its gap pays for the spin and the sleep."""
_MOST_BUDGET_NS = (100_000, 100_000_000)
_QUANTILES = 2000


class Leads(NamedTuple):
    promising_ns: list[int]
    """The likeliest first."""
    most_budget_ns: int
    """So far past the longest waits that a greater budget is the same as always spinning."""


def leads_of(question: Question, arrivals: bytes | None) -> Leads:
    """`arrivals` is the text of a trace's arrivals.txt."""
    if question.is_about_program:
        return Leads([], 0)
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    gaps_ns = _gaps_ns(question, arrivals, shares)
    # With a target that sleeping misses, the budget must outlast that share of the gaps.
    covered = [np.quantile(gaps_ns, SHARES[name]) for name in question.goal.targets_ns]
    thrifty = [_cheapest_ns(gaps_ns, cost_ns) for cost_ns in _SLEEP_COSTS_NS]
    guesses = filter(None, [thrifty[0], *covered, *thrifty[1:], np.median(gaps_ns)])
    most_ns = _two_digits(float(np.clip(4 * gaps_ns[-1], *_MOST_BUDGET_NS)))
    budgets_ns = [_two_digits(_HEADROOM * gap_ns + _HEADROOM_NS) for gap_ns in guesses]
    return Leads([each for each in dict.fromkeys(budgets_ns) if each < most_ns], most_ns)


def _gaps_ns(question: Question, arrivals: bytes | None, shares: Values) -> Values:
    """The quantiles of one wait's length."""
    keys = question.workload.keys
    if arrivals:
        lines = pl.read_csv(io.BytesIO(arrivals), has_header=False, comment_prefix="#").to_series()
        times_ns = lines.str.strip_suffix("ns").cast(pl.Int64).to_numpy()
        return np.quantile(np.diff(times_ns), shares)
    if "rate_hz" in keys:
        mean_ns = 1e9 / float(keys["rate_hz"])
        return -mean_ns * np.log1p(-shares) if keys["arrival"] == "poisson" else np.array([mean_ns])
    if "lag_ns" in keys:
        return np.array([float(keys["lag_ns"])])
    # At a lock, a thread waits for some of the others to take their turn.
    return float(keys["task_ns"]) * float(keys["threads"]) * shares


def _cheapest_ns(gaps_ns: Values, sleep_cost_ns: float) -> float:
    """The best budget if every gap up to it is spun through, and each longer one costs it and a sleep."""
    budgets_ns = np.concatenate([[0], gaps_ns])
    longer = np.arange(len(gaps_ns), -1, -1)
    return float(budgets_ns[np.argmin(np.cumsum(budgets_ns) + longer * (budgets_ns + sleep_cost_ns))])


def _two_digits(value: float) -> int:
    return round(float(f"{value:.2g}"))
