"""Reads a finished table for display: its units, its estimates and the settings that its rows sweep."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from spinwatt.columns import column
from spinwatt.present import quantity
from spinwatt.present.quantity import Estimate, Unit, brief

Record = dict[str, Any]

_UNITS = {
    "ns": quantity.NANOSECONDS,
    "us": Unit("s", 1e-6, (-9, 0)),
    "J": quantity.JOULES,
    "W": quantity.WATTS,
    **dict.fromkeys(("Hz", "1/s", "calls/s", "tasks/s"), quantity.PER_SECOND),
}
_SETTING_TEXT = {
    "rate_hz": "{}",
    "waker": "waker: {}",
    "arrival": "arrival: {}",
    "placement": "placement: {}",
    "timer": "timer: {}",
    "task_ns": "{} tasks",
    "group": "{}",
}


def unit_of(name: str) -> Unit:
    if name.endswith(("_share", "_kept")):
        return quantity.PERCENT
    if name.endswith("_ratio"):
        return quantity.RATIO
    return _UNITS.get(column(name).unit, quantity.COUNT)


def number(record: Record, name: str) -> float | None:
    value = record.get(name)
    return float(value) if value is not None and math.isfinite(value) else None


def estimate(record: Record, name: str) -> Estimate | None:
    value = number(record, name)
    if value is None:
        return None
    return Estimate(value, number(record, f"{name}_lo"), number(record, f"{name}_hi"))


def is_unresolved(name: str, found: Estimate) -> bool:
    """Whether the interval leaves the direction of an effect open. Only differences and ratios have one."""
    if name.endswith(("_ratio", "_kept")):
        return found.lo is not None and found.hi is not None and found.lo <= 1 <= found.hi
    return found.holds_zero and any(
        part in name for part in ("net_watts", "joules_per", "overshoot", "_per_call")
    )


def flags_of(record: Record) -> list[str]:
    return [flag for flag in (record.get("flags") or "").split(";") if flag]


def filled(frame: pl.DataFrame, names: Iterable[str]) -> list[str]:
    """Those of `names` that hold a value in some row."""
    return [name for name in names if name in frame and frame[name].count()]


def setting_text(name: str, value: Any) -> str:
    label = column(name).label.lower()
    if value is None:
        return "uniform cores" if name == "core_type" else f"{label} as found"
    if name == "pinned":
        return "pinned" if str(value).lower() == "true" else "not pinned"
    if name in ("waiters", "threads"):
        return f"{value} {name[:-1] if value == 1 else name}"
    shown = value if isinstance(value, str) else brief(value, unit_of(name), 7)
    return _SETTING_TEXT.get(name, label + " {}").format(shown)


def settings_text(settings: Record) -> str:
    return ", ".join(setting_text(name, value) for name, value in settings.items())


def varying(frame: pl.DataFrame, keys: Iterable[str]) -> list[str]:
    return [key for key in keys if key in frame and frame[key].n_unique() > 1]


def constant_settings(frame: pl.DataFrame, keys: Iterable[str]) -> Record:
    """What all rows share, apart from the ordinary scheduling policy."""
    shared = {key: frame[key][0] for key in filled(frame, keys) if frame[key].n_unique() == 1}
    return {key: value for key, value in shared.items() if (key, value) != ("policy", "other")}


@dataclass(frozen=True)
class Part:
    """The rows that share one value of each swept setting."""

    frame: pl.DataFrame
    settings: Record
    suffix: str
    """Tells this part's files from those of the others; empty if there are no others."""

    @property
    def text(self) -> str:
        return settings_text(self.settings)


def split(frame: pl.DataFrame, keys: Sequence[str]) -> list[Part]:
    """One part for each combination of `keys`, so that no series or front ever spans two."""
    if frame.is_empty():
        return []
    if not keys:
        return [Part(frame, {}, "")]
    ordered = frame.sort(keys, maintain_order=True)
    parts: list[Part] = []
    for values, rows in ordered.group_by(keys, maintain_order=True):
        settings = dict(zip(keys, values, strict=True))
        suffix = "".join(f"-{key}-{_slug(value)}" for key, value in settings.items())[:160]
        if any(part.suffix == suffix for part in parts):
            suffix += f"-{len(parts) + 1}"
        parts.append(Part(rows, settings, suffix))
    return parts


def _slug(value: Any) -> str:
    text = "default" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")[:40]
