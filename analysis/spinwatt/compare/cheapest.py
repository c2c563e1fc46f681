"""A group's cheapest loop at one rate, within a target for the p99 if there is one."""

from typing import NamedTuple

import polars as pl

from spinwatt.derive.verdicts import is_disturbed, ranking
from spinwatt.model.words import Row, listed
from spinwatt.present.verdicts import leader_text


class Cheapest(NamedTuple):
    row: Row | None
    """The best choice so far."""
    is_decided: bool
    text: str


def cheapest(block: pl.DataFrame, cost: str, p99_target_ns: float | None) -> Cheapest:
    """A loop is ruled in or out by the interval of its p99, and never by the estimate alone."""
    meets = seems_to_meet = may_meet = pl.lit(True)
    if p99_target_ns:
        meets, seems_to_meet = (pl.col(f"latency_p99_ns{end}") <= p99_target_ns for end in ("_hi", ""))
        # Too few wakeups for a p99 may still be enough to show that the median misses.
        least_ns = pl.max_horizontal("latency_p50_ns_lo", "latency_p90_ns_lo", "latency_p99_ns_lo", 0)
        may_meet = least_ns <= p99_target_ns
    candidates = block.filter(may_meet).with_columns(meets=meets)
    if not (ranked := ranking(candidates, cost)):
        misses = candidates.is_empty()
        return Cheapest(None, misses, "no loop meets the target" if misses else "no loop can be ranked")

    sure = [row for row in (ranked.best, *ranked.same) if row["meets"]]
    if sure and not ranked.undecided and not is_disturbed(ranked.best):
        quickest = min(sure, key=lambda row: row["latency_p99_ns"] or float("inf"))
        text = leader_text(ranked._replace(best=sure[0], same=sure[1:]), "the lowest cost")
        return Cheapest(quickest, True, text)
    if ranked.undecided:
        text = leader_text(ranked, "the lowest cost")
    elif sure:
        text = f"only {ranked.best['loop']} is in question, and it is undecided, as the host was disturbed"
    else:
        loops = listed(row["loop"] for row in ranked.contenders)
        text = f"it is undecided whether the target is met by {loops}, which would be the cheapest"
    so_far = ranking(candidates.filter(seems_to_meet), cost)
    return Cheapest(so_far.best if so_far else None, False, text)
