"""Places a chart's panels from measured text, in points from the top left corner.

matplotlib's layout engines draw a figure several times for each file, which would triple the time.
"""

from dataclasses import dataclass

from spinwatt.model.chart import Axis, Crossing, CrossingsPanel, Panel, PlotPanel, Row, RowsPanel
from spinwatt.model.quantity import Estimate
from spinwatt.present.drawing import lettering
from spinwatt.present.drawing.scale import OVERHANG, Scale
from spinwatt.present.numbers import MISSING, alone, formatted

EDGE = 2.0
TICK_ROOM = 5.0
"""From an axis to its tick labels."""
_GAP = 7.0
_VALUE_ROOM = 30.0


@dataclass
class Slot:
    """One panel with its place, and its text already wrapped to fit there."""

    panel: Panel
    x: Scale
    y: Scale | None = None
    left: float = 0.0
    top: float = 0.0
    width: float = 0.0
    height: float = 0.0
    gutter: float = 0.0
    title: str = ""
    x_label: str = ""
    y_label: str = ""
    y_ticks: dict[float, str] | None = None
    shows_y: bool = True


def row_text(row: Row, axis: Axis, room: float) -> str:
    """What is written after a row's mark. Its `room` is that of the whole panel."""
    if row.text is not None:
        return lettering.shortened(row.text, (room - 2) * lettering.SIZE / lettering.SMALL_SIZE)
    if row.estimate is None:
        return MISSING if row.published is None else f"({formatted(row.published, axis.unit)})"
    return "" if row.unresolved and axis.reference is None else alone(row.estimate, axis.unit)


def crossing_text(slot: Slot, crossing: Crossing) -> tuple[str, float, bool]:
    """The text, where it starts, and whether it had to go above the interval for want of room beside it."""
    shrinking = lettering.SMALL_SIZE / lettering.SIZE
    text = lettering.wrapped(crossing.text, (slot.width - 6) / shrinking)
    width = lettering.width(text) * shrinking
    ends = [slot.x.share(rate) * slot.width for rate in crossing.at.known_values()]
    if min(ends) - 4 - width >= 2:
        return text, min(ends) - 4 - width, False
    if max(ends) + 4 + width <= slot.width + OVERHANG:
        return text, max(ends) + 4, False
    return text, min(max(ends[0] - width / 2, 3), slot.width - width), True


def crossing_height(slot: Slot, crossing: Crossing) -> float:
    text, _, is_above = crossing_text(slot, crossing)
    return lettering.height(text) + 6 * is_above


def arrange(panels: list[Panel], columns: int, page_width: float, top: float) -> tuple[list[Slot], float]:
    """Returns the slots and the bottom of the last row."""
    columns = min(columns, len(panels))
    slots = [Slot(panel, Scale(panel.x, _x_estimates(panels, panel.x))) for panel in panels]
    rows = -(-len(panels) // columns)
    plot_height = max(min(0.8 * page_width / columns, 185 if len(panels) <= 2 else 135, 350 / rows), 70)
    for index, slot in enumerate(slots):
        slot.shows_y = index % columns == 0 or _y_of(slot.panel) != _y_of(panels[index - 1])
        _measure_left_side(slot, panels, plot_height, page_width)
    gutters = [max(slot.gutter for slot in slots[column::columns]) for column in range(columns)]
    width = (page_width - 2 * EDGE - sum(gutters)) / columns - OVERHANG
    for start in range(0, len(slots), columns):
        row = slots[start : start + columns]
        # A label is left out only where the whole row has the axes of the next, or it could be misread.
        below = panels[start + columns : start + 2 * columns]
        labelled = [panel.x for panel in below] != [slot.panel.x for slot in row]
        for column, slot in enumerate(row):
            slot.left = EDGE + sum(gutters[: column + 1]) + column * (width + OVERHANG)
            slot.gutter, slot.width = gutters[column], width
            _fit_to_width(slot, labelled)
        top += max(lettering.height(slot.title) for slot in row) + 4
        for slot in row:
            slot.top = top
        top += max(slot.height + lettering.height(slot.x_label) for slot in row)
        top += TICK_ROOM + lettering.LINE + _GAP - 2
    return slots, top


def _name(text: str, room: float) -> str:
    """A run's label can be any length, and must not stretch the figure past a page."""
    return lettering.wrapped(lettering.shortened(text, 4 * room), room)


def _y_of(panel: Panel) -> object:
    if isinstance(panel, RowsPanel):
        return [row.name for row in panel.rows]
    return panel.y if isinstance(panel, PlotPanel) else None


def _x_estimates(panels: list[Panel], axis: Axis) -> list[Estimate]:
    estimates: list[Estimate] = []
    for panel in (panel for panel in panels if panel.x == axis):
        if isinstance(panel, PlotPanel):
            estimates += [point.x for point in panel.points]
            estimates += [Estimate(x) for trace in panel.traces for x, _ in trace.path]
        elif isinstance(panel, RowsPanel):
            estimates += [row.estimate for row in panel.rows if row.estimate]
            estimates += [Estimate(row.published) for row in panel.rows if row.published is not None]
    return estimates


def _measure_left_side(slot: Slot, panels: list[Panel], plot_height: float, page_width: float) -> None:
    panel = slot.panel
    if isinstance(panel, PlotPanel):
        sharing = [other for other in panels if isinstance(other, PlotPanel) and other.y == panel.y]
        estimates = [point.y for other in sharing for point in other.points]
        estimates += [Estimate(y) for other in sharing for trace in other.traces for _, y in trace.path]
        slot.y, slot.height = Scale(panel.y, estimates), plot_height
        slot.y_ticks = slot.y.ticks(plot_height, horizontal=False)
        slot.y_label = lettering.wrapped(panel.y.label, plot_height)
    elif isinstance(panel, RowsPanel):
        slot.y_ticks, slot.height = {}, 1.0
        for row in panel.rows:
            name = _name(row.name, min(0.47 * page_width, 130))
            pitch = lettering.height(name or " ") + (3.5 if len(panel.rows) < 8 else 2)
            slot.y_ticks[slot.height + pitch / 2] = name
            slot.height += pitch
        slot.height += 1
    if slot.shows_y and slot.y_ticks is not None:
        slot.gutter = TICK_ROOM + max(map(lettering.width, slot.y_ticks.values()), default=0) + 1
        slot.gutter += lettering.height(slot.y_label) + 3 if slot.y_label else 0
    slot.gutter = max(slot.gutter, OVERHANG + 3)


def _fit_to_width(slot: Slot, labelled: bool) -> None:
    panel = slot.panel
    slot.title = _name(panel.title, slot.width)
    slot.x_label = lettering.wrapped(panel.x.label, slot.width + OVERHANG) if labelled else ""
    if isinstance(panel, RowsPanel):
        room = min(_VALUE_ROOM / slot.width, 0.55)
        slot.x = Scale(panel.x, slot.x.estimates, room_after=room, from_zero=panel.bars)
    elif isinstance(panel, CrossingsPanel):
        slot.height = sum(crossing_height(slot, crossing) for crossing in panel.crossings) + 3
