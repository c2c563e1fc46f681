"""Numbers and settings as they read in a sentence."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any

from spinwatt.columns import column
from spinwatt.stats.intervals import bounds

Row = Mapping[str, Any]

_PREFIXES = {-4: "p", -3: "n", -2: "u", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
_IN_BASE_UNIT = {"ns": (1e-9, "s"), "us": (1e-6, "s"), "Hz": (1.0, "Hz"), "J": (1.0, "J")}


def amount(value: float, unit: str = "") -> str:
    """Three significant digits, and a prefix where the unit takes one: `1.23 us`."""
    if unit in _IN_BASE_UNIT and value:
        factor, unit = _IN_BASE_UNIT[unit]
        value = float(f"{value * factor:.3g}")
        step = min(max(math.floor(math.log10(abs(value)) / 3 + 1e-9), -3 if unit == "s" else -4), 3)
        value, unit = value / 1000.0**step, _PREFIXES[step] + unit
    elif abs(value) >= 999_500:
        value, unit = value / 1e6, f"million {unit}"
    elif abs(value) >= 10_000:
        value, unit = value / 1e3, f"thousand {unit}"
    rounded = float(f"{value:.3g}") + 0.0
    return f"{f'{rounded:.6f}'.rstrip('0').rstrip('.')} {unit}".strip()


def value_of(row: Row, name: str, unit: str | None = None) -> str:
    """A column's value in its unit. A share reads as a percentage."""
    if name.endswith("share") or unit == "%":
        return f"{amount(row[name] * 100)}%"
    return amount(row[name], column(name).unit if unit is None else unit)


def with_interval(row: Row, name: str, unit: str | None = None) -> str:
    """`2.4 W (2.37 to 2.44 W)`, without the interval where it is unknown or too narrow to show."""
    if unit is None:
        unit = "%" if name.endswith("share") else column(name).unit
    if any(row[end] is None for end in bounds(name)):
        return value_of(row, name, unit)
    value, low, high = (value_of(row, end, unit) for end in bounds(name))
    if low == high:
        return value
    if low.partition(" ")[2] == high.partition(" ")[2]:
        low = low.partition(" ")[0]
    return f"{value} ({low} to {high})"


def energy_text(row: Row, name: str) -> str:
    """Watts or joules with their interval, called simulated wherever they come from a model."""
    return ("a simulated " if "simulated" in flags_of(row) else "") + with_interval(row, name)


def flags_of(row: Row) -> list[str]:
    return [flag for flag in row["flags"].split(";") if flag]


def listed(items: Iterable[str], most: int = 6) -> str:
    names = list(items)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def sockets_text(sockets: str) -> str:
    """`socket 0`, or `sockets 0 and 1`, from the `sockets` column."""
    ids = sockets.split(";")
    return f"socket{'s' * (len(ids) > 1)} {listed(ids, len(ids))}"


def cpu_ranges(cpus: Iterable[int]) -> str:
    """As the kernel spells a list of CPUs: `2-11,14`."""
    runs = [[cpu for _, cpu in run] for _, run in groupby(enumerate(sorted(cpus)), lambda at: at[1] - at[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def printable(path: object) -> str:
    """A file's name may hold bytes that are not UTF-8, which no table or page can."""
    return str(path).encode(errors="surrogateescape").decode(errors="backslashreplace")


def key_text(value: object) -> str:
    """A key's value as its CSV column spells it."""
    if isinstance(value, float):
        return f"{value:.7g}"
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def setting_text(row: Row, keys: Sequence[str]) -> str:
    return " and ".join(
        f"{key}={key_text(row[key])}" if row[key] is not None else f"{key} as found" for key in keys
    )
