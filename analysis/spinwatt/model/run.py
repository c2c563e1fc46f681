"""A run's raw files, and the two kinds of sentence that an analysis draws from them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Finding:
    """One conclusion, in plain text."""

    experiment: str
    text: str
    command: str | None = None
    """In a finding that says how to decide what others leave undecided: the command that ends its text."""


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

    @property
    def last_tries(self) -> pl.DataFrame:
        """`windows`, without the tries that were measured again and so count for nothing."""
        return self.windows.filter(~pl.col("retaken"))

    def sample_counts(self, series: str) -> pl.DataFrame:
        """`window_id` and the `count` of all its buckets in one series of `latency`."""
        # Streamed, since a filtered copy would double the memory of a large run.
        windows = self.latency.lazy().filter(series=series).group_by("window_id")
        return windows.agg(pl.col("count").sum()).collect(engine="streaming")
