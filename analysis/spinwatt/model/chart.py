"""What a figure shows, apart from its size and file format."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from spinwatt.model.quantity import Estimate, Unit


@dataclass(frozen=True)
class Axis:
    """Panels with equal axes get equal limits."""

    label: str
    unit: Unit
    log: bool = False
    reference: float | None = None
    """A value that is kept in view and ruled, such as a ratio of 1."""
    swept: bool = False
    """The values are settings, so the ticks go on them."""


@dataclass(frozen=True)
class Point:
    loop: str
    x: Estimate
    y: Estimate
    unresolved: bool = False
    label: str | None = None
    """What to write beside the point in place of its loop."""


@dataclass(frozen=True)
class Trace:
    """A line through `path`. It takes its loop's colour, or is grey without one."""

    path: list[tuple[float, float]]
    loop: str | None = None
    kind: Literal["line", "front", "curve"] = "line"
    """A front is drawn as steps. A curve has no points of its own, so it carries its loop's markers."""


@dataclass(frozen=True)
class PlotPanel:
    title: str
    x: Axis
    y: Axis
    points: list[Point]
    traces: list[Trace]
    labelled: bool = False
    """Whether names go beside the points, where there is room. The first points choose first."""
    if_empty: str = "not measured"


@dataclass(frozen=True)
class Row:
    name: str
    estimate: Estimate | None
    loop: str | None = None
    unresolved: bool = False
    published: float | None = None
    text: str | None = None
    """In place of an estimate."""


@dataclass(frozen=True)
class RowsPanel:
    """One named row for each value, as a dot or a bar."""

    title: str
    x: Axis
    rows: list[Row]
    bars: bool = False

    @property
    def is_text(self) -> bool:
        return all(row.text is not None for row in self.rows)


@dataclass(frozen=True)
class Crossing:
    at: Estimate
    text: str


@dataclass(frozen=True)
class CrossingsPanel:
    """A strip of crossings under a plot with the same x axis, which gets a rule at each."""

    title: str
    x: Axis
    crossings: list[Crossing]


Panel = PlotPanel | RowsPanel | CrossingsPanel


@dataclass(frozen=True)
class Chart:
    name: str
    """The stem of its files."""
    title: str
    caption: str
    data: pl.DataFrame
    panels: list[Panel]
    columns: tuple[int, int]
    """The most panels side by side, at one- and at two-column width."""
    setting: str = ""
    """What tells this figure from its siblings in a sweep."""
    warning: str = ""
