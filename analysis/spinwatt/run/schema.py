"""The raw files: their columns, and what a sound row looks like."""

from dataclasses import dataclass, field

import polars as pl

from spinwatt.columns import KEYS

FORMAT_VERSION = 2


@dataclass(frozen=True)
class RawFile:
    columns: dict[str, type[pl.DataType]]
    key: tuple[str, ...]
    """No two rows agree in all of these."""
    never_empty: tuple[str, ...]
    may_be_negative: tuple[str, ...] = ()
    words: dict[str, tuple[str, ...]] = field(default_factory=dict)
    since_format_2: tuple[str, ...] = ()
    """Columns that a run of format 1 lacks. They read as empty there."""


def _typed(dtype: type[pl.DataType], names: str) -> dict[str, type[pl.DataType]]:
    return dict.fromkeys(names.split(), dtype)


RAW_FILES = {
    "windows": RawFile(
        _typed(pl.Int64, "window_id round block waiters threads task_ns timer_slack_ns lead_cpu")
        | _typed(pl.Int64, "signals wakeups coalesced calls tasks")
        | _typed(pl.Float64, "rate_hz idle_latency_us started_s duration_s")
        | _typed(pl.Float64, "waker_busy_ns step_ns requested_ns chain_ghz")
        | _typed(pl.String, "experiment kind loop timer waker arrival placement governor policy core_type")
        | _typed(pl.String, "cpus sockets flags waker_cpus awake_cpus")
        | _typed(pl.Boolean, "pinned"),
        key=("window_id",),
        never_empty=("window_id", "round", "experiment", "kind", "duration_s"),
        may_be_negative=("step_ns",),
        words={"kind": ("cell", "control", "idle"), "experiment": (*KEYS, "idle")},
        since_format_2=("waker_cpus", "awake_cpus"),
    ),
    "energy": RawFile(
        _typed(pl.Int64, "window_id socket")
        | _typed(pl.String, "meter domain flags")
        | _typed(pl.Float64, "joules duration_s"),
        key=("window_id", "socket", "domain"),
        never_empty=("window_id", "meter", "domain"),
    ),
    "counters": RawFile(
        _typed(pl.Int64, "window_id threads time_enabled_ns time_running_ns")
        | _typed(pl.String, "role event flags")
        | _typed(pl.Float64, "value"),
        key=("window_id", "role", "event"),
        never_empty=("window_id", "role", "event"),
    ),
    "latency": RawFile(
        _typed(pl.Int64, "window_id low_ns high_ns count") | _typed(pl.String, "series"),
        key=("window_id", "series", "low_ns"),
        never_empty=("window_id", "series", "low_ns", "high_ns", "count"),
    ),
    "conditions": RawFile(
        _typed(pl.Int64, "window_id") | _typed(pl.String, "quantity") | _typed(pl.Float64, "value"),
        key=("window_id", "quantity"),
        never_empty=("window_id", "quantity"),
        may_be_negative=("value",),
    ),
}
DETAIL_FILES = ("energy", "counters", "latency", "conditions")

# What a cell's row in windows.csv must hold for its experiment's table to be made.
CELL_COLUMNS = {
    "wake": ("rate_hz", "waiters", "signals", "wakeups"),
    "cost": ("calls",),
    "neighbor": ("placement", "tasks"),
    "storm": ("threads", "timer", "pinned", "calls"),
    "pool": ("threads", "task_ns", "tasks"),
}
