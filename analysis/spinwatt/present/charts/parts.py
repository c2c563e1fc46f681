"""The pieces that the charts of all experiments are made of."""

import math
from collections.abc import Iterable
from dataclasses import replace

import polars as pl

from spinwatt.columns import KEYS, column
from spinwatt.present import cells
from spinwatt.present.caveats import energy_caveats
from spinwatt.present.cells import Part, Record
from spinwatt.present.drawing.chart import Axis, PlotPanel, Point, Row, RowsPanel, Trace

NUDGED = "Marks that would hide each other are nudged sideways."
_USUAL_RATE_HZ = 10_000
_IDENTITY = ("run_id", "label", "group", "cpu_id", "meter", "loop")


def axis(name: str, *, log: bool = False, swept: bool = False) -> Axis:
    reference = 1.0 if name.endswith(("_ratio", "_kept")) else None
    return Axis(column(name).label, cells.unit_of(name), log, reference, swept)


def figure_parts(frame: pl.DataFrame, experiment: str, within: Iterable[str] = ()) -> list[Part]:
    """One part for each figure: `within` names the settings that a figure shows on an axis or as panels."""
    return cells.split(frame, cells.varying(frame, [key for key in KEYS[experiment] if key not in within]))


def point(record: Record, x: str, y: str, label: str | None = None) -> Point | None:
    x_estimate, y_estimate = cells.estimate(record, x), cells.estimate(record, y)
    if x_estimate is None or y_estimate is None:
        return None
    return Point(record["loop"], x_estimate, y_estimate, cells.is_unresolved(y, y_estimate), label)


def lines_panel(frame: pl.DataFrame, title: str, x: str, y: str, *, log: bool) -> PlotPanel:
    """`y` against the swept setting `x`, a line for each loop. It skips what is missing or unresolved."""
    points: list[Point] = []
    traces: list[Trace] = []
    for (loop,), rows in frame.group_by("loop", maintain_order=True):
        stretches: list[list[tuple[float, float]]] = [[]]
        for record in rows.sort(x).iter_rows(named=True):
            found = point(record, x, y)
            points += [found] if found else []
            if found and not found.unresolved:
                stretches[-1].append((found.x.value, found.y.value))
            else:
                stretches.append([])
        traces += [Trace(path, str(loop)) for path in stretches if len(path) > 1]
    panel = PlotPanel(title, axis(x, log=True, swept=True), axis(y, log=log), points, traces)
    return (
        replace(panel, if_empty="the reference")
        if y == "throughput_kept" and "none" in frame["timer"]
        else panel
    )


def row(record: Record, name: str, metric: str) -> Row:
    found = cells.estimate(record, metric)
    published = cells.number(record, "published_cycles") if metric == "cycles_per_call" else None
    return Row(
        name, found, record.get("loop"), found is not None and cells.is_unresolved(metric, found), published
    )


def loops_panel(frame: pl.DataFrame, metric: str, *, log: bool = False) -> RowsPanel:
    rows = [row(record, record["loop"], metric) for record in frame.iter_rows(named=True)]
    return RowsPanel("", axis(metric, log=log), rows)


def data(frame: pl.DataFrame, experiment: str, shown: Iterable[str]) -> pl.DataFrame:
    """A figure's CSV: what names each row, and what the figure shows of it."""
    values = [name + end for name in shown for end in ("", "_lo", "_hi")]
    names = dict.fromkeys([*_IDENTITY, *cells.filled(frame, KEYS[experiment]), *values, "flags"])
    return frame.select(name for name in names if name in frame)


def caption(frame: pl.DataFrame, experiment: str, shown: Iterable[str], *sentences: str) -> str:
    """`sentences`, then what it takes to read the figure without the rest of the report."""
    shown = list(shown)
    notes = [*sentences]
    if settings := cells.settings_text(cells.constant_settings(frame, KEYS[experiment])):
        notes.append(f"Setting: {settings}.")
    has_intervals = cells.filled(frame, [f"{name}_lo" for name in shown])
    if shown:
        notes.append(
            "Error bars are 95% intervals." if has_intervals else "There are too few rounds for intervals."
        )
    for name in cells.filled(frame, shown):
        if (missing := frame[name].null_count()) and name != "throughput_kept":
            notes.append(f"{column(name).label} is missing in {missing} of {frame.height} cells.")
    if "flags" in frame:
        restless = frame.filter(pl.col("flags").str.contains("does_not_wait"))["loop"].unique(
            maintain_order=True
        )
        notes += [f"{loop} returns at once on this host: it does not wait." for loop in restless]
    if any("watts" in name or "joules" in name for name in shown):
        notes += energy_caveats(experiment, frame)
    return " ".join(filter(None, notes))


def most_shared(frame: pl.DataFrame, key: str) -> list[float]:
    """The values of `key` that the most groups of a comparison have."""
    counts = frame.drop_nulls(key).group_by(key).agg(groups=pl.col("group").n_unique())
    return counts.filter(pl.col("groups") == pl.col("groups").max())[key].to_list()


def usual_rate(rates: Iterable[float]) -> float:
    """The one to show where there is room for only one."""
    return min(sorted(rates), key=lambda rate: abs(math.log(rate / _USUAL_RATE_HZ)))


def grid_columns(panels: int) -> tuple[int, int]:
    """For panels that share their axes: few rows, and a last row that is nearly full."""
    return (3 if panels == 3 or panels > 8 else 2), (
        2 if panels == 4 else 3 if panels in (5, 6, 9) else 4 if panels < 13 else 5
    )
