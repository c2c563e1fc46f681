"""A run's main results in plain words. Every number here is also in a table."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import polars as pl

from spinwatt.claims.scoring import DOES_NOT_HOLD, HOLDS
from spinwatt.columns import HOST_SETTINGS, KEYS, SETTINGS, SOCKET_WATTS, column
from spinwatt.findings import classics
from spinwatt.findings.wake import wake
from spinwatt.results import Finding
from spinwatt.selection import by_setting, swept
from spinwatt.tables.break_even import SETTING
from spinwatt.words import Row, energy_text, flags_of, listed, setting_text, value_of

MOST_SETTINGS = 4
"""A wider sweep is better read in its table."""


def findings(tables: Mapping[str, pl.DataFrame]) -> list[Finding]:
    return [*_disturbance(tables), *_claims(tables), *_experiments(tables), *_idle(tables)]


def _disturbance(tables: Mapping[str, pl.DataFrame]) -> Iterator[Finding]:
    is_mostly_noisy = pl.col("windows_noisy").sum() > pl.col("rounds").sum() / 2
    if names := [name for name in KEYS if name in tables and tables[name].select(is_mostly_noisy).item()]:
        text = f"Most windows of {listed(names)} met other load, steal, throttling or a power cap"
        yield Finding(names[0], f"{text}, so those results describe a disturbed host.")


def _experiments(tables: Mapping[str, pl.DataFrame]) -> Iterator[Finding]:
    # In storm and pool the core type is no setting: it follows from the number of threads.
    writers: dict[str, tuple[Callable[[pl.DataFrame], Iterator[str]], Sequence[str]]] = {
        "wake": (partial(wake, break_even=tables.get("break_even", pl.DataFrame())), SETTING),
        "cost": (classics.cost, SETTINGS),
        "neighbor": (classics.neighbor, SETTINGS),
        "storm": (classics.storm, HOST_SETTINGS),
        "pool": (classics.pool, HOST_SETTINGS),
    }
    for experiment, (sentences, keys) in writers.items():
        if experiment not in tables:
            continue
        varying = swept(tables[experiment], keys)
        for rows in by_setting(tables[experiment], keys)[:MOST_SETTINGS]:
            setting = f"For {setting_text(rows.row(0, named=True), varying)}: " if varying else ""
            yield from (Finding(experiment, f"{setting}{text}.") for text in sentences(rows))


def _claims(tables: Mapping[str, pl.DataFrame]) -> Iterator[Finding]:
    verdicts = tables["claims"]["verdict"].to_list() if "claims" in tables else []
    holding, failing = verdicts.count(HOLDS), verdicts.count(DOES_NOT_HOLD)
    if holding or failing:
        yield Finding(
            "claims",
            f"Of {len(verdicts)} claims from the classic studies, {holding} "
            f"{'holds' if holding == 1 else 'hold'} on this host, {failing} "
            f"{'does' if failing == 1 else 'do'} not, and {len(verdicts) - holding - failing} "
            "cannot be tested here.",
        )


def _idle(tables: Mapping[str, pl.DataFrame]) -> Iterator[Finding]:
    if "idle" in tables:
        varying = swept(tables["idle"], ["idle_latency_us", "governor"])
        for row in tables["idle"].drop_nulls("package_watts").iter_rows(named=True):
            setting = f" with {setting_text(row, varying)}" if varying else ""
            yield Finding(
                "idle", f"{_idle_subject(row)} {energy_text(row, 'package_watts')}{setting}{_shares(row)}."
            )


def _idle_subject(row: Row) -> str:
    if row["sockets"] is None or {"socket_unmetered", "partial"}.intersection(flags_of(row)):
        return "The part of the idle host that the meter covers draws"
    packages = len(row["sockets"].split(";"))
    return f"The idle host's {packages} packages draw" if packages > 1 else "The idle package draws"


def _shares(row: Row) -> str:
    shares = [
        f"{value_of(row, name)} on {column(name).label.lower()}"
        for name in row
        if re.match(SOCKET_WATTS, name) and row[name] is not None
    ]
    return f": {listed(shares, len(shares))}" if len(shares) > 1 else ""
