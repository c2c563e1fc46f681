"""Narrows `wake` to one setting, and reads it at a rate that may lie between two measured ones."""

import math
import shlex
from collections.abc import Mapping, Sequence

import polars as pl

from spinwatt.derive.selection import by_setting
from spinwatt.experiments.wake.break_even import neighbours
from spinwatt.experiments.wake.experiment import WAKE
from spinwatt.model.columns import key
from spinwatt.model.errors import BadInput
from spinwatt.model.flags import all_flags, joined_flags
from spinwatt.model.words import key_text, listed
from spinwatt.present.numbers import amount
from spinwatt.stats.intervals import bounds

SAME_RATE = 0.005
"""So that 3.16k names a rate of 3162 Hz."""


def chosen_setting(wake: pl.DataFrame, where: Mapping[str, str], governor: object) -> pl.DataFrame:
    for name, wanted in where.items():
        if name not in WAKE.settings:
            raise BadInput(f"--where knows no {name!r}; its keys are {listed(WAKE.settings, None)}")
        texts = pl.Series([key_text(value) for value in wake[name]])
        if wanted not in texts:
            offered = listed(repr(text) for text in texts.unique(maintain_order=True))
            raise BadInput(f"no cell has {name}={wanted}; this run has {offered}")
        wake = wake.filter(texts == wanted)
    return by_setting(wake, WAKE.settings, governor)[0]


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
    return sides.group_by(by).agg(*values, all_flags(pl.col("flags"))).with_columns(joined_flags("flags"))


def _measure_command(wake: pl.DataFrame, rate_hz: float) -> str:
    row = wake.row(0, named=True)
    words = ["--rate", f"{rate_hz:.10g}"]
    for name in WAKE.settings:
        if (option := key(name).option) and row[name] not in (None, *key(name).implied):
            words += [option, key_text(row[name]) + key(name).unit]
    if row["meter"] in ("simulated", "none"):
        words += ["--meter", row["meter"]]
    loops = [word for loop in wake["loop"].unique(maintain_order=True) for word in ("--loop", loop)]
    return shlex.join(["spinwatt", "measure", *words, *loops])
