"""Finds the cheapest measured loop that meets a latency target at a wakeup rate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from spinwatt.advice.operating_point import at_rate, chosen_setting, measured_around
from spinwatt.analysis import Results
from spinwatt.derive.selection import first, swept
from spinwatt.derive.verdicts import differences
from spinwatt.experiments.wake.experiment import WAKE
from spinwatt.experiments.wake.table import COSTS, ranked_by
from spinwatt.model.errors import BadInput, Failure
from spinwatt.model.loop_names import HINTS
from spinwatt.model.words import Row
from spinwatt.present.numbers import amount
from spinwatt.stats.intervals import bounds

ESTIMATES = ("latency_p50_ns", "latency_p99_ns", *COSTS, "waker_ns_per_wakeup")


@dataclass(frozen=True)
class Advice:
    rate_hz: float
    p99_target_ns: float
    measured_rates_hz: list[float]
    """The one rate that was measured, or the two between which everything is interpolated."""
    setting: Row
    swept_keys: list[str]
    ranked_by: str
    meets_target: bool
    choice: Row
    """The cheapest loop that meets the target, or else the one that comes closest."""
    ties: Sequence[Row]
    reference: Row | None
    """`pause` or `isb`, with `gap`: how much more it costs than the choice."""
    unjudged: list[str]
    """Loops that have no p99 or no cost at this rate."""


def advise(results: Results, rate_hz: float, p99_target_ns: float, where: Mapping[str, str]) -> Advice:
    if "wake" not in results.tables:
        raise BadInput(f"{results.raw.path} has no wake experiment: measure one with `spinwatt measure wake`")
    wake = chosen_setting(results.tables["wake"], where, results.manifest["host"].get("governor"))
    cost, weights = ranked_by(wake), measured_around(wake, rate_hz)
    loops = at_rate(wake, weights, ["loop"], ESTIMATES).sort("loop")
    loops = loops.with_columns(
        (pl.col(watts) / rate_hz).alias(joules)
        for watts, joules in zip(bounds("net_watts_per_waiter"), bounds("joules_per_wakeup"), strict=True)
    )
    judged = loops.drop_nulls([cost, "latency_p99_ns"]).sort(cost, "latency_p99_ns", "loop")
    meeting = judged.filter(pl.col("latency_p99_ns") <= p99_target_ns)
    if not (choice := first(meeting) or first(judged.sort("latency_p99_ns", maintain_order=True))):
        raise Failure(
            f"no loop has both a p99 and a cost at {amount(rate_hz, 'Hz')}: see the flags in wake.csv, "
            "and measure again with more --rounds or a longer --window"
        )

    paired = results.with_rounds["wake"].join(wake, on=WAKE.settings, how="semi", nulls_equal=True)
    parts = []
    for block in paired.partition_by("rate_hz"):
        if choice["loop"] in block["loop"]:
            at = block["loop"].to_list().index(choice["loop"])
            ends = (pl.Series(end[:, at]).fill_nan(None) for end in differences(block.to_dicts(), cost)[:3])
            parts.append(block.select("loop", "rate_hz", **dict(zip(bounds("gap"), ends, strict=True))))
    gaps = pl.concat(parts).filter(pl.col("loop") != choice["loop"])
    gaps = at_rate(gaps.with_columns(flags=pl.lit("")), weights, ["loop"], ["gap"])
    rivals = loops.join(gaps.drop("flags"), on="loop").sort(cost, "loop")
    ties = rivals.filter(pl.col("gap_lo") <= 0, pl.col("latency_p99_ns") <= p99_target_ns)
    return Advice(
        rate_hz=rate_hz,
        p99_target_ns=p99_target_ns,
        measured_rates_hz=list(weights),
        setting=wake.select(WAKE.settings).row(0, named=True),
        swept_keys=swept(results.tables["wake"], WAKE.settings),
        ranked_by=cost,
        meets_target=not meeting.is_empty(),
        choice=choice,
        ties=ties.to_dicts(),
        reference=first(rivals.filter(pl.col("loop").is_in(HINTS), pl.col("gap").is_not_null())),
        unjudged=sorted(set(wake["loop"]) - set(judged["loop"])),
    )
