"""What an analysis gives: the tables and plain-word conclusions of one run, or of several."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Finding:
    """One conclusion, in plain text."""

    experiment: str
    text: str


@dataclass(frozen=True)
class Weakness:
    """Something that limits what the numbers show, in plain text."""

    code: str
    """A flag's name, or another fixed word that a script can match."""
    text: str
    remedy: str | None = None


@dataclass(frozen=True)
class Run:
    """A run folder as it was measured. The frames hold committed windows only."""

    path: Path
    manifest: dict[str, Any] = field(repr=False)
    windows: pl.DataFrame = field(repr=False)
    energy: pl.DataFrame = field(repr=False)
    counters: pl.DataFrame = field(repr=False)
    latency: pl.DataFrame = field(repr=False)
    conditions: pl.DataFrame = field(repr=False)


@dataclass(frozen=True)
class Results:
    """One run, analysed."""

    raw: Run
    tables: dict[str, pl.DataFrame] = field(repr=False)
    """Each table that `spinwatt analyze` writes, by its file's name without `.csv`."""
    findings: list[Finding] = field(repr=False)
    weaknesses: list[Weakness] = field(repr=False)
    strict: bool
    """Whether noisy windows were left out."""

    @property
    def manifest(self) -> dict[str, Any]:
        return self.raw.manifest

    @property
    def label(self) -> str:
        return str(self.manifest["label"])

    @property
    def simulated(self) -> bool:
        """Whether the energy comes from a model and not from a meter."""
        return bool(self.manifest["meter"] == "simulated")

    @property
    def has_energy(self) -> bool:
        """Whether any cell has watts. If none has, loops are ranked by CPU time."""
        return _any_watts(self.tables)

    def figures(self, columns: int = 2) -> dict[str, Figure]:
        """Draws the report's figures anew, by name, as wide as one or two `columns` of a paper."""
        from spinwatt.present import figures  # matplotlib is slow to import, and tables do not need it

        return figures(self, columns)


@dataclass(frozen=True)
class Comparison:
    """Several runs side by side. Those that share label, CPU, socket count and meter form one group."""

    tables: dict[str, pl.DataFrame] = field(repr=False)
    """Each table that `spinwatt compare` writes, by its file's name without `.csv`."""
    groups: list[str]
    """The values of every table's `group` column, in the order of the command line."""
    reference: str
    """The group that ratios are taken to."""
    manifests: list[dict[str, Any]] = field(repr=False)
    """One for each row of the `runs` table."""
    findings: list[Finding] = field(repr=False)
    weaknesses: list[Weakness] = field(repr=False)
    strict: bool

    @property
    def simulated(self) -> bool:
        """Whether any group's energy comes from a model. Such a group says so in its name."""
        return "simulated" in self.tables["runs"]["meter"]

    @property
    def has_energy(self) -> bool:
        return _any_watts(self.tables)


def _any_watts(tables: dict[str, pl.DataFrame]) -> bool:
    return any(table["package_watts"].count() for table in tables.values() if "package_watts" in table)
