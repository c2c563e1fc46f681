"""Draws what is inside each kind of panel."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from spinwatt.model.chart import CrossingsPanel, PlotPanel, Point, RowsPanel
from spinwatt.model.quantity import Estimate
from spinwatt.present.drawing import lettering, point_labels
from spinwatt.present.drawing.layout import Slot, crossing_height, crossing_text, row_text
from spinwatt.present.drawing.loop_style import LoopStyle
from spinwatt.present.drawing.point_labels import Box, Mark
from spinwatt.present.drawing.scale import Scale

INK = "#333333"
FRONT: dict[str, Any] = {"color": "#c4c4c4", "linewidth": 2.2, "zorder": 1.5}
PUBLISHED: dict[str, Any] = {
    "marker": "|",
    "markersize": 10,
    "markeredgewidth": 1.2,
    "color": INK,
    "linestyle": "",
}
LINEAR_BAND = "#f0f0f0"
_SMALL = {"size": lettering.SMALL_SIZE, "color": INK}
_NUDGE = 3.5
_ARROW = Path(
    [(0, 0), (1, 0), (0.78, 0.16), (1, 0), (0.78, -0.16)],
    [Path.MOVETO, Path.LINETO, Path.MOVETO, Path.LINETO, Path.LINETO],
)
_ARROW_POINTS = 9
_Segment = list[tuple[float, float]]


def draw_plot(axes: Axes, slot: Slot, panel: PlotPanel, y_scale: Scale, styles: dict[str, LoopStyle]) -> None:
    for index, trace in enumerate(panel.traces):
        look: dict[str, Any] = {
            "color": styles[trace.loop].colour if trace.loop else "#888888",
            "linewidth": 0.8,
        }
        if trace.kind == "front":
            look = {**FRONT, "drawstyle": "steps-post"}
        elif trace.kind == "curve" and trace.loop:
            # Staggered, so that the markers of curves that coincide do not hide each other.
            look |= styles[trace.loop].marker() | {"markevery": _marked(len(trace.path), index)}
        axes.add_line(Line2D(*zip(*trace.path, strict=True), **look))
    _draw_points(axes, _side_by_side(panel.points, slot, y_scale) if panel.x.swept else panel.points, styles)
    if not panel.points and not panel.traces:
        axes.text(0.5, 0.5, panel.if_empty, _SMALL, ha="center", va="center", transform=axes.transAxes)
    if panel.labelled:
        _label_points(axes, slot, panel, y_scale)


def _marked(count: int, index: int) -> list[int]:
    return sorted({int(count * (step + (0.382 * index + 0.2) % 1) / 3) for step in range(3)})


def _side_by_side(points: list[Point], slot: Slot, y_scale: Scale) -> list[Point]:
    """Nudges apart the points of one setting that coincide, and the unresolved, whose intervals do."""
    crowds: list[list[Point]] = []
    for point in sorted(points, key=lambda point: (point.x.value, point.unresolved, point.y.value)):
        first = crowds[-1][0] if crowds else None
        if first and (first.x, first.unresolved) == (point.x, point.unresolved):
            gap = (y_scale.share(point.y.value) - y_scale.share(first.y.value)) * slot.height
            if point.unresolved or gap < 1.5:
                crowds[-1].append(point)
                continue
        crowds.append([point])
    moved = []
    for crowd in crowds:
        step = min(_NUDGE / slot.width, 0.09 / len(crowd))
        for index, point in enumerate(sorted(crowd, key=lambda point: point.loop)):
            share = slot.x.share(point.x.value) + (index - (len(crowd) - 1) / 2) * step
            moved.append(replace(point, x=Estimate(slot.x.value_at(share))))
    return moved


def _intervals(point: Point) -> list[_Segment]:
    x, y = point.x, point.y
    segments = [[(min(x.known_values()), y.value), (max(x.known_values()), y.value)]]
    segments += [[(x.value, min(y.known_values())), (x.value, max(y.known_values()))]]
    return [segment for segment in segments if segment[0] != segment[1]]


def _draw_segments(axes: Axes, coloured: list[tuple[_Segment, Any]], width: float) -> None:
    if coloured:
        segments, colours = zip(*coloured, strict=True)
        axes.add_collection(
            LineCollection(segments, colors=colours, linewidths=width, zorder=2), autolim=False
        )


def _draw_open_ends(axes: Axes, point: Point, colour: Any) -> None:
    """An arrow of fixed length on the page, so that it cannot be read as a value."""
    for estimate, degrees in ((point.x, 0), (point.y, 90)):
        if estimate.is_open:
            arrow = _ARROW.transformed(Affine2D().rotate_deg(degrees + 180 * (estimate.lo is None)))
            look: dict[str, Any] = {
                "markersize": 2 * _ARROW_POINTS,
                "markeredgewidth": 0.6,
                "fillstyle": "none",
            }
            at = [point.x.value], [point.y.value]
            axes.add_line(Line2D(*at, marker=arrow, color=colour, zorder=2, clip_on=False, **look))


def _draw_points(axes: Axes, points: list[Point], styles: dict[str, LoopStyle]) -> None:
    groups: dict[tuple[str, bool], list[Point]] = defaultdict(list)
    bars = []
    for point in points:
        groups[point.loop, point.unresolved].append(point)
        colour = to_rgba(styles[point.loop].colour, 0.55 if point.unresolved else 1)
        bars += [(segment, colour) for segment in _intervals(point)]
        _draw_open_ends(axes, point, colour)
    _draw_segments(axes, bars, width=0.6)
    for (loop, hollow), group in groups.items():
        xs, ys = [point.x.value for point in group], [point.y.value for point in group]
        axes.add_line(Line2D(xs, ys, linestyle="", zorder=3, clip_on=False, **styles[loop].marker(hollow)))


def _label_points(axes: Axes, slot: Slot, panel: PlotPanel, y_scale: Scale) -> None:
    def at(x: float, y: float) -> tuple[float, float]:
        return slot.x.share(x) * slot.width, y_scale.share(y) * slot.height

    segments = [segment for point in panel.points for segment in _intervals(point)]
    lines = [Box(*at(*start), *at(*end)) for start, end in segments]
    for trace in panel.traces:
        for (x0, y0), (x1, y1) in pairwise(at(*corner) for corner in trace.path):
            if trace.kind == "front":
                lines += [Box(x0, y0 - 1, x1, y0 + 1), Box(x1 - 1, y1, x1 + 1, y0)]
            else:
                dots = ((x0 + (x1 - x0) * step / 30, y0 + (y1 - y0) * step / 30) for step in range(30))
                lines += [Box(x, y, x, y) for x, y in dots]
    marks = [Mark(*at(point.x.value, point.y.value), point.label or point.loop) for point in panel.points]
    for box, text, side in point_labels.place(marks, lines, Box(1, 1, slot.width + 3, slot.height)):
        x, y = (box.left + 0.5) / slot.width, (box.bottom + box.top) / 2 / slot.height
        axes.text(x, y, text, _SMALL, va="center", ma=side, linespacing=1.1, transform=axes.transAxes)


def draw_rows(axes: Axes, slot: Slot, panel: RowsPanel, styles: dict[str, LoopStyle]) -> None:
    axes.set_ylim(slot.height, 0)
    if panel.is_text:
        axes.set_xticks([])
        axes.spines[["bottom", "left"]].set_visible(False)
    points, bars = [], []
    for level, row in zip(slot.y_ticks or {}, panel.rows, strict=True):
        reach = row.estimate.known_values() if row.estimate else []
        if row.published is not None:
            axes.add_line(Line2D([row.published], [level], zorder=2.5, **PUBLISHED))
            reach.append(row.published)
        if row.estimate and row.loop:
            points.append(Point(row.loop, row.estimate, Estimate(level), row.unresolved))
        if row.estimate and panel.bars:
            colour = to_rgba(styles[row.loop].colour if row.loop else INK, 0.35)
            bars.append(([(0, level), (row.estimate.value, level)], colour))
        elif row.published is not None and panel.bars:
            bars.append(([(0, level), (row.published, level)], to_rgba(INK, 0.2)))
        start = (slot.x.share(max(reach)) if reach else 0) + (0 if panel.is_text else 5 / slot.width)
        text = row_text(row, panel.x, slot.width)
        axes.text(start, level, text, _SMALL, va="center", transform=axes.get_yaxis_transform())
    _draw_segments(axes, bars, width=7.5)
    _draw_points(axes, points, styles)


def draw_crossings(axes: Axes, plot: Axes, slot: Slot, panel: CrossingsPanel) -> None:
    axes.set_ylim(slot.height, 0)
    top = 1.0
    for crossing in panel.crossings:
        rate = crossing.at
        text, left, is_above = crossing_text(slot, crossing)
        middle = top + lettering.height(text) / 2
        top += crossing_height(slot, crossing)
        level = top - 3.5 if is_above else middle
        axes.text(left / slot.width, middle, text, _SMALL, va="center", transform=axes.get_yaxis_transform())
        ends = [min(rate.known_values()), max(rate.known_values())]
        axes.add_line(Line2D(ends, [level] * 2, color=INK, linewidth=0.8))
        axes.add_line(Line2D([rate.value], [level], color=INK, marker="|", markersize=5, markeredgewidth=1.2))
        plot.axvline(rate.value, color="#777777", linewidth=0.5, linestyle=(0, (3, 3)), zorder=1.2)
