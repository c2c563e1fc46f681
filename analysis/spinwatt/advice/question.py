"""What is asked of a run: an experiment, one of its settings, a rate and the latency targets."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from spinwatt.analysis import Results
from spinwatt.derive.selection import by_setting
from spinwatt.model.errors import BadInput
from spinwatt.model.experiment import Advised, Experiment, first_filled
from spinwatt.model.run import Run
from spinwatt.model.words import key_text, listed
from spinwatt.present.follow_up import LEAST_ROUNDS, new_run
from spinwatt.present.numbers import amount

SHARES = {"p50": 0.5, "p90": 0.9, "p99": 0.99}
SAME_RATE = 0.005
"""So that 3.16k names a rate of 3162 Hz."""


@dataclass(frozen=True)
class Question:
    experiment: Experiment
    advised: Advised
    targets_ns: Mapping[str, float]
    """By the names of `SHARES`."""
    rate_hz: float | None
    """Empty in an experiment that has no rate."""
    weights: Mapping[float | None, float]
    """The one or two measured rates that stand for it, the lower first."""
    cells: pl.DataFrame
    """The table's rows of the chosen setting at those rates."""

    @property
    def cost(self) -> str:
        return first_filled(self.cells, self.advised.costs)

    @property
    def estimates(self) -> list[str]:
        own = self.advised
        return list(dict.fromkeys([*map(own.quantile, SHARES), *own.costs, *own.shown]))

    @property
    def is_interpolated(self) -> bool:
        return len(self.weights) > 1


def ask(
    results: Results,
    name: str | None,
    rate_hz: float | None,
    targets_ns: Mapping[str, float],
    where: Mapping[str, str],
) -> Question:
    if not targets_ns:
        raise BadInput("there is no latency target: give --p50, --p90 or --p99")
    experiment, advised = _experiment(results, name)
    table, governor = results.with_rounds[experiment.name], results.manifest["host"].get("governor")
    cells = _chosen_setting(table, setting_keys(experiment), where, governor)
    if "rate_hz" not in experiment.keys:
        if rate_hz:
            raise BadInput(f"{experiment.name} has no rate: leave out --rate")
        return Question(experiment, advised, targets_ns, None, {None: 1.0}, cells)
    rate_hz = rate_hz or _only_rate(cells)
    weights = _measured_around(results.raw, experiment, cells, rate_hz)
    cells = cells.filter(pl.col("rate_hz").is_in(list(weights))).sort("rate_hz", maintain_order=True)
    return Question(experiment, advised, targets_ns, rate_hz, weights, cells)


def setting_keys(experiment: Experiment) -> list[str]:
    return [name for name in experiment.keys if name != "rate_hz"]


def advisable(results: Results) -> list[str]:
    """The run's experiments that can be advised on."""
    return [name for name, each in results.experiments.items() if each.advised and name in results.tables]


def _experiment(results: Results, name: str | None) -> tuple[Experiment, Advised]:
    known = {each.name: (each, each.advised) for each in results.experiments.values() if each.advised}
    if name is None:
        name = (advisable(results) or list(known))[0]
    if name not in known:
        raise BadInput(f"there is no advice on {name!r}, only on {listed(known, None)}")
    if name not in results.tables:
        raise BadInput(
            f"{results.raw.path} has no {name} experiment: measure one with `spinwatt measure {name}`"
        )
    return known[name]


def _chosen_setting(
    table: pl.DataFrame, keys: list[str], where: Mapping[str, str], governor: object
) -> pl.DataFrame:
    for name, wanted in where.items():
        if name not in keys:
            raise BadInput(f"--where knows no {name!r}; its keys are {listed(keys, None)}")
        texts = pl.Series([key_text(value) for value in table[name]])
        if wanted not in texts:
            offered = listed(repr(text) for text in texts.unique(maintain_order=True))
            raise BadInput(f"no cell has {name}={wanted}; this run has {offered}")
        table = table.filter(texts == wanted)
    return by_setting(table, keys, governor)[0]


def _only_rate(cells: pl.DataFrame) -> float:
    measured: list[float] = cells["rate_hz"].unique().sort().to_list()
    if len(measured) > 1:
        rates = listed((amount(hz, "Hz") for hz in measured), None)
        raise BadInput(f"give --rate, since this run measured several: {rates}")
    return measured[0]


def _measured_around(
    run: Run, experiment: Experiment, cells: pl.DataFrame, rate_hz: float
) -> dict[float | None, float]:
    measured: list[float] = cells["rate_hz"].unique().sort().to_list()
    nearest = min(measured, key=lambda hz: abs(hz - rate_hz))
    if math.isclose(nearest, rate_hz, rel_tol=SAME_RATE):
        return {nearest: 1.0}
    if not measured[0] < rate_hz < measured[-1]:
        span = " to ".join(dict.fromkeys(amount(hz, "Hz") for hz in (measured[0], measured[-1])))
        problem = f"{amount(rate_hz, 'Hz')} is outside what this run measured ({span})"
        if "arrival" in cells and "trace" in cells["arrival"]:
            raise BadInput(f"{problem}. A trace sets its own rate: leave out --rate, or replay another trace")
        there = new_run(run, experiment, cells, max(run.manifest["rounds"], LEAST_ROUNDS), rate_hz)
        remedy = f"To measure there, in {there.duration}:\n  {there.command}"
        raise BadInput(f"{problem}, and nothing is extrapolated. {remedy}")
    below, above = max(hz for hz in measured if hz < rate_hz), min(hz for hz in measured if hz > rate_hz)
    share = (rate_hz - below) / (above - below)
    return {below: 1 - share, above: share}
