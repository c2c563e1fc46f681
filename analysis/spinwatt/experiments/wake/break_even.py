"""The rates at which the cheaper of two loops changes."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from spinwatt.derive.windows import KEPT
from spinwatt.experiments.wake.columns import WakeFlags
from spinwatt.experiments.wake.table import COSTS, ranked_by
from spinwatt.model.experiment import Experiment
from spinwatt.model.flags import Flags, without_flags
from spinwatt.model.words import Row
from spinwatt.stats.intervals import Mean, bounds, estimate

_BRACKET = ("rate_below_hz", "rate_above_hz")


class Gap(NamedTuple):
    """How much more one loop costs than another at one rate, with the interval of that."""

    rate_hz: float
    value: float
    low: float
    high: float


def paired_gaps(wake: Experiment, windows: pl.DataFrame, cost: str) -> pl.DataFrame:
    """`gap` with its interval: `loop` less `other`, round by round, for every two loops of a block."""
    # Two loops share their controls, so a round counts here even if its controls failed.
    by_watts = cost == "net_watts_per_waiter"
    value = pl.col("package_watts") / pl.col("waiters") if by_watts else COSTS[cost].value
    own = windows.filter(KEPT).select("block", "round", "loop", cost=value)
    pairs = own.join(own.rename({"loop": "other", "cost": "other_cost"}), on=["block", "round"])
    pairs = pairs.filter(pl.col("loop") != pl.col("other"))
    gap = Mean(pl.col("cost") - pl.col("other_cost"), least=None)
    gaps = estimate(pairs, ["block", "loop", "other"], {"gap": gap})
    return gaps.join(windows.select("block", *wake.keys).unique(), on="block").drop("block")


def break_even_table(wake: Experiment, windows: pl.DataFrame, cells: pl.DataFrame) -> pl.DataFrame:
    cost = ranked_by(cells)
    gaps = paired_gaps(wake, windows, cost).drop_nulls(bounds("gap")).sort("rate_hz")
    curves = gaps.group_by(*wake.settings, "loop", "other").agg("rate_hz", *bounds("gap"))
    curves = curves.filter(pl.col("gap_hi").list.min() < 0, pl.col("gap_lo").list.max() > 0)
    own_rows = cells.rows_by_key([*wake.settings, "loop"], named=True)

    rows = []
    for curve in curves.iter_rows(named=True):
        setting = {key: curve[key] for key in wake.settings}
        pair = [own_rows[(*setting.values(), curve[role])] for role in ("loop", "other")]
        points = [Gap(*at) for at in zip(*(curve[name] for name in ("rate_hz", *bounds("gap"))), strict=True)]
        for rates in crossings(points):
            loops = {"loop_a": curve["loop"], "loop_b": curve["other"], "ranked_by": cost}
            found = dict(zip(bounds("rate_hz"), rates, strict=True))
            found |= zip(_BRACKET, neighbours(curve["rate_hz"], rates[0]), strict=True)
            rows.append(loops | found | setting | _at_crossing(pair, rates[0]))

    schema: dict[str, Any] = {"loop_a": pl.String, "loop_b": pl.String}
    schema |= dict.fromkeys(bounds("rate_hz"), pl.Float64) | dict(cells.select(wake.settings).schema)
    schema |= {"ranked_by": pl.String, **dict.fromkeys([*_BRACKET, *COSTS], pl.Float64), "flags": pl.String}
    table = pl.DataFrame(rows, schema=schema).sort(*wake.settings, "loop_a", "loop_b", "rate_hz")
    joules = pl.col("net_watts_per_waiter") / pl.col("rate_hz")
    # Whether one loop differs from its control, or has a p99, is no concern of a crossing.
    flags = without_flags(Flags.unresolved, WakeFlags.few_samples, WakeFlags.below_clock_resolution)
    return table.select(pl.exclude("flags"), joules.alias("joules_per_wakeup"), flags)


def crossings(gaps: Sequence[Gap]) -> Iterator[tuple[float, float, float]]:
    """Each rate, with its interval, where a gap that is resolved below zero gives way to one above it.

    Between two loops that cost the same, noise alone changes the sign, so both sides must be resolved.
    """
    resolved = [index for index, gap in enumerate(gaps) if gap.high < 0 or gap.low > 0]
    for first, last in pairwise(resolved):
        if gaps[first].high < 0 < gaps[last].low:
            rates, values, lows, highs = zip(*gaps[first : last + 1], strict=True)
            zeros = _rising_zeros(rates, values)
            yield zeros[len(zeros) // 2], _rising_zeros(rates, highs)[0], _rising_zeros(rates, lows)[-1]


def neighbours(measured_hz: Sequence[float], rate_hz: float) -> tuple[float, float]:
    """The nearest measured rates on each side of a rate that lies within them."""
    return max(hz for hz in measured_hz if hz <= rate_hz), min(hz for hz in measured_hz if hz >= rate_hz)


def _rising_zeros(rates: Sequence[float], values: Sequence[float]) -> list[float]:
    """Linear in the rate, as the power of a loop that pays for each wakeup is."""
    segments = pairwise(zip(rates, values, strict=True))
    return [x0 + (x1 - x0) * y0 / (y0 - y1) for (x0, y0), (x1, y1) in segments if y0 <= 0 < y1]


def _at_crossing(pair: Sequence[Sequence[Row]], rate_hz: float) -> dict[str, Any]:
    """What the two loops cost there on average, and the flags of the cells on either side."""
    facts: dict[str, Any] = {}
    for name in COSTS:
        curves = [{cell["rate_hz"]: cell[name] for cell in loop if cell[name] is not None} for loop in pair]
        values = [np.interp(rate_hz, list(curve), list(curve.values())) for curve in curves if curve]
        facts[name] = float(np.mean(values)) if values else None
    sides = neighbours([cell["rate_hz"] for cell in pair[0]], rate_hz)
    return facts | {
        "flags": ";".join(cell["flags"] for loop in pair for cell in loop if cell["rate_hz"] in sides)
    }
