"""A run's main results in plain words. Every number here is also in a table."""

import re
from collections.abc import Iterator

import polars as pl

from spinwatt.derive.idle import IDLE_KEYS
from spinwatt.derive.selection import by_setting, swept
from spinwatt.model.columns import SOCKET_WATTS, column
from spinwatt.model.experiment import Experiments, Tables, measured
from spinwatt.model.flags import Flags
from spinwatt.model.run import Finding
from spinwatt.model.words import Row, listed, setting_text
from spinwatt.present.numbers import energy_text, value_of

MOST_SETTINGS = 4
"""A wider sweep is better read in its table."""


def disturbance(experiments: Experiments, tables: Tables) -> Iterator[Finding]:
    is_mostly_noisy = pl.col("windows_noisy").sum() > pl.col("rounds").sum() / 2
    ran = measured(experiments, tables)
    if names := [each.name for each, table in ran if table.select(is_mostly_noisy).item()]:
        text = f"Most windows of {listed(names)} met other load, steal, a stall, throttling or a power cap"
        yield Finding(names[0], f"{text}, so those results describe a disturbed host.")


def findings(experiments: Experiments, tables: Tables) -> Iterator[Finding]:
    for experiment, table in measured(experiments, tables):
        varying = swept(table, experiment.settings)
        for rows in by_setting(table, experiment.settings)[:MOST_SETTINGS]:
            setting = f"For {setting_text(rows.row(0, named=True), varying)}: " if varying else ""
            for text in experiment.findings(rows, tables):
                yield Finding(experiment.name, f"{setting}{text}.")
    if "idle" in tables:
        varying = swept(tables["idle"], IDLE_KEYS)
        for row in tables["idle"].drop_nulls("package_watts").iter_rows(named=True):
            setting = f" with {setting_text(row, varying)}" if varying else ""
            watts = energy_text(row, "package_watts")
            yield Finding("idle", f"{_idle_subject(row)} {watts}{setting}{_shares(row)}.")


def _idle_subject(row: Row) -> str:
    if row["sockets"] is None or Flags.socket_unmetered.is_on(row) or Flags.partial.is_on(row):
        return "The part of the idle host that the meter covers draws"
    packages = len(row["sockets"].split(";"))
    return f"The idle host's {packages} packages draw" if packages > 1 else "The idle package draws"


def _shares(row: Row) -> str:
    shares = [
        f"{value_of(row, name)} on {column(name).label.lower()}"
        for name in row
        if re.match(SOCKET_WATTS, name) and row[name] is not None
    ]
    return f": {listed(shares, None)}" if len(shares) > 1 else ""
