"""Chooses and words what a table shows, once for HTML, LaTeX and the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from spinwatt.columns import KEYS, SOCKET_WATTS, column
from spinwatt.flag_meanings import FLAGS
from spinwatt.present import cells
from spinwatt.present.caveats import SIMULATED, energy_caveats, simulation_warning, sockets_note
from spinwatt.present.cells import Record
from spinwatt.present.quantity import MISSING, Estimate, Rounded, brief, rounded
from spinwatt.present.table_layouts import LAYOUTS
from spinwatt.results import Comparison, Results

UNRESOLVED = "†"
UNRESOLVED_NOTE = "Unresolved: the interval includes no effect at all."
FRONT_NOTE = "On the Pareto front: no other loop is both cheaper and quicker at p99."
# The marks of these stand on the value or above the table, not on the row.
_FLAGS_SHOWN_ELSEWHERE = (
    "simulated",
    "unresolved",
    "time_unresolved",
    "slowdown_unresolved",
    "timer_unresolved",
)


@dataclass(frozen=True)
class Cell:
    content: Rounded | str
    estimate: Estimate | None = None
    unresolved: bool = False

    def __str__(self) -> str:
        return str(self.content) + UNRESOLVED * self.unresolved


@dataclass(frozen=True)
class Line:
    cells: dict[str, Cell]
    flags: list[str]
    on_front: bool


@dataclass(frozen=True)
class Block:
    setting: str
    suffix: str
    lines: list[Line]


@dataclass(frozen=True)
class DisplayTable:
    name: str
    title: str
    setting: str
    """What all blocks share."""
    swept: list[str]
    names: list[str]
    main: list[str]
    more: list[str]
    text_columns: set[str]
    blocks: list[Block]
    notes: list[str]
    warning: str

    @property
    def lines(self) -> list[Line]:
        return [line for block in self.blocks for line in block.lines]


def display_tables(source: Results | Comparison) -> Iterator[DisplayTable]:
    for name, layout in LAYOUTS.items():
        frame = source.tables.get(name)
        if frame is None or frame.is_empty():
            continue
        keys = [key for key in KEYS.get(name, KEYS["wake"]) if key not in (*layout.names, *layout.main)]
        names, main, more = list(layout.names), list(layout.main), list(layout.more)
        more += frame.select(pl.col(SOCKET_WATTS)).columns
        notes = [*sockets_note(frame), *energy_caveats(name, frame)]
        warning = SIMULATED if source.simulated else ""
        if isinstance(source, Comparison):
            names = list(dict.fromkeys([*names, "group"]))
            warning = simulation_warning(frame)
            if name in KEYS:
                main, more = _with_ratios(frame, [*main, *more])
                frame = _runs_together(frame, layout.names)
                notes.append(f"Ratios are to {source.reference}.")
        swept = cells.varying(frame, keys)
        main, more = cells.filled(frame, main), cells.filled(frame, more)
        shown = [*swept, *names, *main, *more]
        with_front = isinstance(source, Results)
        everywhere = _flags_of_every_row(frame)
        notes += [f"In every row: {flag_meaning(flag)}" for flag in everywhere]
        blocks = [
            Block(
                part.text,
                part.suffix,
                [
                    _line(record, shown, keys, everywhere, with_front)
                    for record in part.frame.iter_rows(named=True)
                ],
            )
            for part in cells.split(frame, swept)
        ]
        setting = cells.settings_text(cells.constant_settings(frame, keys))
        text_columns = {name for name in shown if not frame[name].dtype.is_numeric()}
        yield DisplayTable(
            name, layout.title, setting, swept, names, main, more, text_columns, blocks, notes, warning
        )


def _with_ratios(frame: pl.DataFrame, metrics: list[str]) -> tuple[list[str], list[str]]:
    """A page has room for two metrics with their ratios: the first that has one, and the last."""
    pairs = [
        [metric, f"{metric}_ratio"] for metric in cells.filled(frame, metrics) if f"{metric}_ratio" in frame
    ]
    pairs = [pair for pair in pairs if frame[pair[1]].count()] or pairs
    main = list(dict.fromkeys(name for pair in (*pairs[:1], *pairs[-1:]) for name in pair)) or metrics[:2]
    return main, [name for metric in metrics for name in (metric, f"{metric}_ratio") if name not in main]


def _runs_together(frame: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    return pl.concat(frame.partition_by(list(names), maintain_order=True))


def _flags_of_every_row(frame: pl.DataFrame) -> list[str]:
    first, *others = (cells.flags_of(record) for record in frame.select("flags").unique().to_dicts())
    return sorted(set(first).intersection(*others).difference(_FLAGS_SHOWN_ELSEWHERE))


def _line(record: Record, shown: list[str], keys: list[str], unmarked: list[str], with_front: bool) -> Line:
    flags = [flag for flag in cells.flags_of(record) if flag not in (*unmarked, *_FLAGS_SHOWN_ELSEWHERE)]
    content = {name: _cell(record, name, name in keys or name == "threads") for name in shown}
    return Line(content, flags, with_front and bool(record.get("pareto")))


def _cell(record: Record, name: str, is_setting: bool) -> Cell:
    value = record[name]
    if isinstance(value, bool):
        return Cell("yes" if value else "no")
    if isinstance(value, str):
        return Cell(value)
    found = cells.estimate(record, name)
    if found is None:
        return Cell(MISSING)
    if is_setting or name == "published_cycles":
        return Cell(brief(found.value, cells.unit_of(name), 7), found)
    return Cell(rounded(found, cells.unit_of(name)), found, cells.is_unresolved(name, found))


def heading(name: str) -> str:
    return "Run" if name == "group" else column(name).label


def flag_letters(lines: Sequence[Line]) -> dict[str, str]:
    """A footnote mark for each flag in `lines`."""
    flags = dict.fromkeys(flag for line in lines for flag in line.flags)
    return {flag: chr(ord("a") + index) if index < 26 else str(index + 1) for index, flag in enumerate(flags)}


def flag_meaning(flag: str) -> str:
    return FLAGS[flag].meaning if flag in FLAGS else f"Flagged {flag}."


def has_unresolved(lines: Sequence[Line], columns: Sequence[str]) -> bool:
    return any(line.cells[name].unresolved for line in lines for name in columns)
