"""Narrows `wake` to one setting, and reads it at a rate that may lie between two measured ones."""

import math
import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from spinwatt.errors import BadInput
from spinwatt.flags import all_flags, joined_flags
from spinwatt.selection import by_setting
from spinwatt.stats.intervals import bounds
from spinwatt.tables.break_even import SETTING, neighbours
from spinwatt.words import amount, key_text, listed

SAME_RATE = 0.005
"""So that 3.16k names a rate of 3162 Hz."""


def chosen_setting(wake: pl.DataFrame, where: Mapping[str, str], governor: object) -> pl.DataFrame:
    for key, wanted in where.items():
        if key not in SETTING:
            raise BadInput(f"--where knows no {key!r}; its keys are {listed(SETTING, len(SETTING))}")
        texts = pl.Series([key_text(value) for value in wake[key]])
        if wanted not in texts:
            offered = listed(repr(text) for text in texts.unique(maintain_order=True))
            raise BadInput(f"no cell has {key}={wanted}; this run has {offered}")
        wake = wake.filter(texts == wanted)
    return by_setting(wake, SETTING, governor)[0]


def measured_around(wake: pl.DataFrame, rate_hz: float) -> dict[float, float]:
    """The one or two measured rates that stand for `rate_hz`, each with its weight."""
    measured: list[float] = wake["rate_hz"].unique().sort().to_list()
    nearest = min(measured, key=lambda hz: abs(hz - rate_hz))
    if math.isclose(nearest, rate_hz, rel_tol=SAME_RATE):
        return {nearest: 1.0}
    if not measured[0] < rate_hz < measured[-1]:
        span = " to ".join(dict.fromkeys(amount(hz, "Hz") for hz in (measured[0], measured[-1])))
        raise BadInput(
            f"{amount(rate_hz, 'Hz')} is outside what this run measured ({span}), and nothing is "
            f"extrapolated. To measure there:\n  {_measure_command(wake, rate_hz)}"
        )
    below, above = neighbours(measured, rate_hz)
    share = (rate_hz - below) / (above - below)
    return {below: 1 - share, above: share}


def at_rate(
    table: pl.DataFrame, weights: Mapping[float, float], by: Sequence[str], names: Sequence[str]
) -> pl.DataFrame:
    """Each estimate and each end of its interval, linear in the rate. Empty if either side lacks it."""
    weight = pl.col("rate_hz").replace_strict(dict(weights), default=None, return_dtype=pl.Float64)
    sides = table.with_columns(weight=weight).drop_nulls("weight")
    columns = [pl.col(end) for name in names for end in bounds(name)]
    values = [pl.when(each.count() == len(weights)).then((each * pl.col("weight")).sum()) for each in columns]
    return sides.group_by(by).agg(*values, all_flags()).with_columns(joined_flags(pl.col("flags")))


def _measure_command(wake: pl.DataFrame, rate_hz: float) -> str:
    row = wake.row(0, named=True)
    options = {
        "--rate": f"{rate_hz:.10g}",
        "--waiters": row["waiters"],
        "--waker": row["waker"] != "spin" and row["waker"],
        "--arrival": row["arrival"] == "periodic" and row["arrival"],
        "--placement": row["placement"] not in ("same-l3", "mixed") and row["placement"],
        "--timer-slack": row["timer_slack_ns"] is not None and f"{row['timer_slack_ns']}ns",
        "--idle-latency": row["idle_latency_us"] is not None and f"{row['idle_latency_us']:.0f}us",
        "--governor": row["governor"],
        "--policy": row["policy"] != "other" and row["policy"],
        "--meter": row["meter"] in ("simulated", "none") and row["meter"],
    }
    words = [word for flag, value in options.items() if value for word in (flag, str(value))]
    loops = [word for loop in wake["loop"].unique(maintain_order=True) for word in ("--loop", loop)]
    return shlex.join(["spinwatt", "measure", *words, *loops])
