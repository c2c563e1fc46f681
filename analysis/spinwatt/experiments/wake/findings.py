"""Sentences about `wake`: the two ends of the trade-off at each rate, and where loops change places."""

from collections.abc import Iterator

import polars as pl

from spinwatt.derive.selection import first
from spinwatt.derive.verdicts import CARRIED, ranking
from spinwatt.experiments.wake.table import ranked_by
from spinwatt.model.experiment import Experiment, Tables
from spinwatt.model.flags import Flags
from spinwatt.model.loop_names import HINTS
from spinwatt.model.words import Row, listed
from spinwatt.present.numbers import amount, energy_text, value_of, with_interval
from spinwatt.present.verdicts import leader_text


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
    quickest, cheapest = ranking(block, "latency_p50_ns"), ranking(block, cost)
    at = f"At {amount(block['rate_hz'][0], 'Hz')}"
    short = listed(block.filter(~CARRIED)["loop"], 4)
    left_out = [f"The load was not carried with {short}, which is left out of this"] if short else []
    if not (ranked := quickest or cheapest):
        yield from [f"{at} the load was not carried, so no loop is ranked"] if short else []
    elif len(block.filter(CARRIED)) == 1:
        yield ". ".join(
            [f"{at} a waiter in {ranked.best['loop']} {_waiter_text(ranked.best, cost)}", *left_out]
        )
    else:
        titles = {"the lowest median latency": quickest, "the lowest cost": cheapest}
        leaders = {leader_text(each, title): each.best for title, each in titles.items() if each}
        described: list[str] = []
        parts = []
        for text, row in leaders.items():
            is_new = row["loop"] not in described
            parts.append(f"{text}: a waiter in {row['loop']} {_waiter_text(row, cost)}" if is_new else text)
            described.append(row["loop"])
        yield ". ".join([f"{at}, {'. At that rate '.join(parts)}", *left_out])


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
