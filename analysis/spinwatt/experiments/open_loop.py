"""A load that a waker sends on a schedule: its keys, and whether it was sent."""

import polars as pl

from spinwatt.derive.windows import KEPT
from spinwatt.model.columns import Key, Metric
from spinwatt.model.flags import Flag, Flags, has_flag
from spinwatt.model.run import Run

LEAST_CARRIED = 0.95
"""The share of its rate that a cell must be sent."""
SPINNING_WAKER = (
    "Each waker spins, in the controls too, so the package stays awake and net joules leave out most of what "
    "a futex_wake costs the waker."
)


class OpenLoop:
    rate_hz = Key(
        "Wakeup rate", "Hz", dtype=pl.Float64, positive=True, phrase="{}", usual=10_000, option="--rate"
    )
    waker = Key("Waker", phrase="waker: {}", option="--waker", implied=("spin",))
    arrival = Key("Arrival", phrase="arrival: {}", option="--arrival", implied=("poisson", "trace"))
    achieved_rate_hz = Metric("Achieved rate", "Hz", since_format=2)


class LoadFlags:
    load_not_carried = Flag(
        "The load was not carried, so the cost is that of a smaller one and wins nothing.",
        "Lighten the load, or allow more --cpus.",
        after=Flags.firmware_stall,
    )
    waker_behind = Flag(
        "The waker could not keep to its schedule.",
        "Use a lower --rate or fewer --waiters.",
        after=Flags.firmware_stall,
    )
    waker_overloaded = Flag(
        "A waker had under 5 us a signal, so loops that block may have got a smaller load.",
        "Use a lower --rate, fewer --waiters or more --cpus.",
        after=Flags.firmware_stall,
    )
    trace_spread = Flag(
        "The trace's times were too coarse for its gaps, so the bursts within each step are made up.",
        "Log finer times.",
        after=Flags.firmware_stall,
    )


def was_sent_too_little(run: Run, windows: pl.DataFrame, sent_hz: pl.Expr) -> pl.Expr:
    """Whether a row's `cell` fell short of its rate. `sent_hz` is a window's, in the rate's own terms."""
    # Each round replays another slice of a trace, whose rate shows in the window that sent the most.
    slices = run.last_tries.filter(arrival="trace").group_by("block", "round").agg(slice_hz=sent_hz.max())
    is_short = sent_hz.sum() < LEAST_CARRIED * pl.coalesce("slice_hz", "rate_hz").sum()
    # Format 1 raised waker_behind at a fixed millisecond, which says nothing about the load.
    is_behind = (has_flag(LoadFlags.waker_behind).mean() > 0.5) & (run.manifest["format_version"] > 1)
    loads = windows.filter(KEPT).join(slices, on=["block", "round"], how="left").group_by("cell")
    short = loads.agg(short=is_short | is_behind).filter("short")
    return pl.col("cell").is_in(short["cell"].implode())
