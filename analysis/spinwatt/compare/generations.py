"""For each group and rate: what the spin hint costs there, and the loop that does best."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from spinwatt.compare.cheapest import cheapest
from spinwatt.derive.selection import by_setting, first
from spinwatt.experiments.published import published_cycles
from spinwatt.experiments.wake.experiment import WAKE
from spinwatt.experiments.wake.table import COSTS, ranked_by
from spinwatt.model.columns import HOST_SETTINGS, SETTINGS, Column, Metric, key
from spinwatt.model.experiment import Tables
from spinwatt.model.flags import Flags, flags_of, without_flags
from spinwatt.model.loop_names import HINTS
from spinwatt.model.words import Row
from spinwatt.stats.intervals import bounds


class Best:
    best_loop = Column("Cheapest loop", "loop")
    best_net_watts_per_waiter = Metric("Its net power per waiter", "W", no_effect=0)
    best_waiter_cpu_share = Metric("Its CPU share", "share")
    best_latency_p99_ns = Metric("Its p99 latency", "ns")
    best_verdict = Column("That choice is")


BEST_TEXT = "_best_text"


_OF_STEP = [end for name in ("ns_per_call", "cycles_per_call") for end in bounds(name)]
_OF_WAITER = [end for name in ("latency_p50_ns", "latency_p99_ns", *COSTS) for end in bounds(name)]
_OF_BEST = [end for name in (*COSTS, "latency_p99_ns") for end in bounds(name)]
BY_RATE = ["rate_hz", *_OF_WAITER, *(f"best_{end}" for end in ("loop", "verdict", *_OF_BEST))]
NAMED_SETTINGS = [name for name in WAKE.settings if name != "core_type"]
"""Those that a run can sweep. The core type follows from the host."""
_SCHEMA = (
    dict.fromkeys(("group", "microarchitecture", "cpu_id", "meter"), pl.String())
    | {"rate_hz": pl.Float64(), "waiters": pl.Int64(), "waker": pl.String(), "loop": pl.String()}
    | dict.fromkeys((*_OF_STEP, "published_cycles", *_OF_WAITER), pl.Float64())
    | {"best_loop": pl.String()}
    | dict.fromkeys((f"best_{end}" for end in _OF_BEST), pl.Float64())
    | {"flags": pl.String()}
    | {name: key(name).dtype() for name in NAMED_SETTINGS}
    | dict.fromkeys(("best_verdict", BEST_TEXT), pl.String())
)
_IS_HINT = pl.col("loop").is_in(HINTS)


def generations_table(tables: Tables, p99_target_ns: float | None) -> pl.DataFrame:
    groups = tables["runs"].unique("group", keep="first", maintain_order=True).iter_rows(named=True)
    costs, wakes = _one_setting(tables, "cost", SETTINGS), _one_setting(tables, "wake", WAKE.settings)
    rows: list[dict[str, Any]] = []
    for group in groups:
        rows += _rows(group, costs.get(group["group"]), wakes.get(group["group"]), p99_target_ns)
    about_ratios = (Flags.meter_differs, Flags.settings_differ)
    return pl.DataFrame(rows, schema=_SCHEMA).with_columns(without_flags(*about_ratios))


def _one_setting(tables: Tables, experiment: str, keys: Sequence[str]) -> dict[str, pl.DataFrame]:
    """Each group's rows at one setting, which is the same for all wherever they have one in common."""
    chosen: dict[str, pl.DataFrame] = {}
    if experiment in tables:
        for rows in by_setting(tables[experiment], keys, tables["runs"]["governor"][0]):
            for own in rows.partition_by("group"):
                chosen.setdefault(own["group"][0], own)
    return chosen


def _rows(
    group: Row, cost: pl.DataFrame | None, wake: pl.DataFrame | None, p99_target_ns: float | None
) -> Iterator[dict[str, Any]]:
    step = None if cost is None else first(cost.filter(_IS_HINT))
    if wake is None:
        if step:
            yield _row(group, step, None, None) | {name: step[name] for name in HOST_SETTINGS}
        return
    for block in wake.sort("rate_hz").partition_by("rate_hz", maintain_order=True):
        best = cheapest(block, ranked_by(wake), p99_target_ns)
        keys = block.select("rate_hz", *NAMED_SETTINGS).row(0, named=True)
        verdict = {"best_verdict": "decided" if best.is_decided else "undecided", BEST_TEXT: best.text}
        yield _row(group, step, first(block.filter(_IS_HINT)), best.row) | keys | verdict


def _row(group: Row, step: Row | None, waiter: Row | None, best: Row | None) -> dict[str, Any]:
    row = {name: group[name] for name in ("group", "microarchitecture", "cpu_id", "meter")}
    flags = [Flags.simulated.name] if group["meter"] == "simulated" else []
    if hint := step or waiter:
        row["loop"] = hint["loop"]
        row["published_cycles"] = published_cycles(hint["cpu_id"], hint["core_type"], hint["loop"])
    if step:
        row |= {end: step[end] for end in _OF_STEP}
        flags += [flag for flag in flags_of(step) if flag != Flags.unresolved.name]
    if waiter:
        row |= {end: waiter[end] for end in _OF_WAITER}
        flags += flags_of(waiter)
    if best:
        row |= {f"best_{end}": best[end] for end in ("loop", *_OF_BEST)}
    return row | {"flags": ";".join(flags)}
