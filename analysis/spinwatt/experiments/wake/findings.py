"""Sentences about `wake`: the two ends of the trade-off at each rate, and where loops change places."""

from collections.abc import Iterator

import polars as pl

from spinwatt.derive.selection import first, lowest
from spinwatt.experiments.wake.table import lowest_tier, ranked_by
from spinwatt.model.experiment import Experiment, Tables
from spinwatt.model.flags import Flags
from spinwatt.model.loop_names import HINTS
from spinwatt.model.words import Row, counted
from spinwatt.present.numbers import amount, energy_text, value_of, with_interval


def wake_findings(wake: Experiment, rows: pl.DataFrame, tables: Tables) -> Iterator[str]:
    blocks = rows.partition_by("rate_hz", maintain_order=True)
    for index in sorted({0, (len(blocks) - 1) // 2, len(blocks) - 1}):
        yield from _trade_off(blocks[index], ranked_by(rows))
    own = tables["break_even"].join(rows, wake.settings, "semi", nulls_equal=True, maintain_order="left")
    yield from _crossing(own)


def _waiter_text(row: Row, cost: str) -> str:
    """What follows a loop's name: how quickly one waiter wakes, and what it costs."""
    facts = []
    if row["latency_p50_ns"] is not None:
        tail = "" if row["latency_p99_ns"] is None else f" (p99 {value_of(row, 'latency_p99_ns')})"
        facts.append(f"wakes in a median {value_of(row, 'latency_p50_ns')}{tail}")
    if row[cost] is not None and cost == "waiter_cpu_share":
        facts.append(f"takes {value_of(row, cost)} of a CPU")
    elif row[cost] is not None:
        doubt = ", which cannot be told from zero" if Flags.unresolved.is_on(row) else ""
        facts.append(f"draws {energy_text(row, cost)}{doubt}")
    return " and ".join(facts)


def _trade_off(block: pl.DataFrame, cost: str) -> Iterator[str]:
    tier = lowest_tier(block, cost)
    quickest, cheapest = lowest(block, "latency_p50_ns"), first(tier)
    rate = amount(block["rate_hz"][0], "Hz")
    if not (row := quickest or cheapest):
        return
    if len(block) == 1:
        yield f"At {rate} a waiter in {row['loop']} {_waiter_text(row, cost)}"
        return
    quick_ties = _ties(lowest_tier(block, "latency_p50_ns"))
    rank = f"has the lowest median latency{quick_ties}" if quickest else f"is the cheapest{_ties(tier)}"
    text = f"At {rate}, {row['loop']} {rank}: a waiter {_waiter_text(row, cost)}"
    if cheapest and row["loop"] in tier["loop"]:
        text += ". No loop is measurably cheaper"
    elif cheapest:
        text += f". The cheapest is {cheapest['loop']}{_ties(tier)}: it {_waiter_text(cheapest, cost)}"
    yield text


def _ties(tier: pl.DataFrame) -> str:
    return f", tied with {counted(len(tier) - 1, 'other')}" if len(tier) > 1 else ""


def _crossing(crossings: pl.DataFrame) -> Iterator[str]:
    spinning = crossings.filter(pl.col("loop_b").is_in(HINTS))
    if row := first(spinning.filter(loop_a="futex")) or first(spinning) or first(crossings):
        energy = "simulated energy" if Flags.simulated.is_on(row) else "energy"
        cost = "CPU time" if row["ranked_by"] == "waiter_cpu_share" else energy
        more = f". There are {len(crossings)} such break-even rates in all" if len(crossings) > 1 else ""
        yield (
            f"Below {with_interval(row, 'rate_hz')}, {row['loop_a']} costs less {cost} than {row['loop_b']}, "
            f"and above that rate more{more}"
        )
