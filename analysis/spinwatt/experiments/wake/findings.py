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
from spinwatt.stats.intervals import bounds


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
        facts.append(f"wakes in a median {with_interval(row, 'latency_p50_ns')}")
    if row[cost] is not None and cost == "waiter_cpu_share":
        facts.append(f"takes {with_interval(row, cost)} of a CPU")
    elif row[cost] is not None:
        holds_zero = Flags.unresolved.is_on(row) and row[f"{cost}_lo"] is not None
        doubt = ", which cannot be told from zero" if holds_zero else ""
        facts.append(f"draws {energy_text(row, cost)}{doubt}")
    return " and ".join(facts)


def _trade_off(block: pl.DataFrame, cost: str) -> Iterator[str]:
    titles = {"latency_p50_ns": "the lowest median latency", cost: "the lowest cost"}
    carried = block.filter(CARRIED)
    sentences, described = [], []
    for name, title in titles.items():
        if not (ranked := ranking(carried, name)):
            continue
        loop, parts = ranked.best["loop"], []
        if carried[name].count() > 1:
            lacking = listed(carried.filter(pl.col(name).is_null())["loop"], 4)
            parts.append(leader_text(ranked, title) + (f" (none is known for {lacking})" if lacking else ""))
        if loop not in described:
            waiter = "a waiter" if parts and len(ranked.contenders) == 1 else f"a waiter in {loop}"
            parts.append(f"{waiter} {_waiter_text(ranked.best, cost)}")
            described.append(loop)
        sentences += [": ".join(parts)] if parts else []
    if short := listed(map(_with_rate_sent, block.filter(~CARRIED).to_dicts()), 4):
        sentences.append(f"the load was not carried with {short}, so that is not ranked")
    if sentences:
        yield f"At {amount(block['rate_hz'][0], 'Hz')}, {'. At that rate, '.join(sentences)}"


def _with_rate_sent(row: Row) -> str:
    """A waker with a standing backlog can still send every signal."""
    sent = value_of(row, "achieved_rate_hz")
    is_late = row["achieved_rate_hz"] > 0.99 * row["rate_hz"]
    return f"{row['loop']} (sent {'late' if is_late else f'only {sent}'})"


def _crossing(crossings: pl.DataFrame) -> Iterator[str]:
    spinning = crossings.filter(pl.col("loop_b").is_in(HINTS))
    if row := first(spinning.filter(loop_a="futex")) or first(spinning) or first(crossings):
        energy = "simulated energy" if Flags.simulated.is_on(row) else "energy"
        cost = "CPU time" if row["ranked_by"] == "waiter_cpu_share" else energy
        turns_again = len(crossings.filter(loop_a=row["loop_b"], loop_b=row["loop_a"])) > 0
        again = ", though they also change places at another rate" if turns_again else ""
        more = f". This run shows {len(crossings)} break-even rates" if len(crossings) > 1 else ""
        rate, low, high = (value_of(row, end) for end in bounds("rate_hz"))
        # Inside the interval nobody knows which loop is the cheaper.
        yield (
            f"Within the rates measured, {row['loop_a']} costs less {cost} than {row['loop_b']} up to {low} "
            f"and more from {high}: they break even at about {rate}{again}{more}"
        )
