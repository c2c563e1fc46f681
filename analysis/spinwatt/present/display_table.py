"""Chooses and words what a table shows, once for HTML, LaTeX and the terminal."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from spinwatt.derive.idle import IDLE_KEYS
from spinwatt.derive.selection import filled, swept
from spinwatt.model.columns import COLUMNS, SOCKET_WATTS, column, metric
from spinwatt.model.experiment import Experiment, Layout
from spinwatt.model.flags import FLAGS, Flags, flags_of
from spinwatt.model.quantity import Estimate
from spinwatt.model.results import Comparison, RunAnalysis
from spinwatt.model.words import Row
from spinwatt.present import cells
from spinwatt.present.caveats import simulation_warning, sockets_note
from spinwatt.present.numbers import MISSING, UNRESOLVED, Rounded, rounded, unit_of

UNRESOLVED_NOTE = "Unresolved: the interval includes no effect at all."
_IDLE = Layout("idle", "The idle host", ("package_watts", "dram_watts"), names=("meter",), keys=IDLE_KEYS)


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
    starred: bool

    def marks(self, letters: dict[str, str]) -> list[str]:
        return ["*"] * self.starred + [letters[flag] for flag in self.flags]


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
    star_note: str

    @property
    def lines(self) -> list[Line]:
        return [line for block in self.blocks for line in block.lines]

    def footnotes(self, lines: Sequence[Line], columns: Sequence[str]) -> dict[str, str]:
        """What each mark in these lines and columns means."""
        notes = {"*": self.star_note} if any(line.starred for line in lines) else {}
        if any(line.cells[name].unresolved for line in lines for name in columns):
            notes[UNRESOLVED] = UNRESOLVED_NOTE
        return notes | {letter: _flag_meaning(flag) for flag, letter in flag_letters(lines).items()}


def display_tables(source: RunAnalysis | Comparison, in_terminal: bool = False) -> Iterator[DisplayTable]:
    layouts: list[tuple[Layout, Experiment | None]] = [
        *((layout, None) for layout in (source.layouts if isinstance(source, Comparison) else ())),
        *(
            (layout, experiment)
            for experiment in source.experiments.values()
            for layout in experiment.layouts
        ),
        (_IDLE, None),
    ]
    for layout, experiment in layouts:
        frame = source.tables.get(layout.table)
        if frame is not None and len(frame := layout.in_terminal(frame) if in_terminal else frame):
            yield _display_table(source, frame, layout, experiment)


def _display_table(
    source: RunAnalysis | Comparison, frame: pl.DataFrame, layout: Layout, experiment: Experiment | None
) -> DisplayTable:
    keys = [
        key
        for key in (experiment.keys if experiment else layout.keys)
        if key not in layout.names + layout.main
    ]
    names, main, more = list(layout.names), list(layout.main), list(layout.more)
    more += frame.select(pl.col(SOCKET_WATTS)).columns
    has_cells = layout.table in source.experiments
    notes = [*sockets_note(frame), *(experiment.energy_caveats(frame) if experiment and has_cells else ())]
    star, star_note = layout.star or ("", "")
    if isinstance(source, Comparison):
        names, star = list(dict.fromkeys([*names, "group"])), ""
        if has_cells:
            main, more = _with_ratios(frame, [*main, *more])
            frame = pl.concat(frame.partition_by(list(layout.names), maintain_order=True))
            notes.append(f"Ratios are to {source.reference}.")
    varying, main, more = swept(frame, keys), filled(frame, main), filled(frame, more)
    shown = [*varying, *names, *main, *more]
    # The marks of these stand on the value or above the table, not on the row.
    unmarked = {Flags.simulated.name, *(doubt.name for name in COLUMNS if (doubt := metric(name).doubt))}
    everywhere = set.intersection(*(set(flags_of(row)) for row in frame.select("flags").unique().to_dicts()))
    notes += [f"In every row: {_flag_meaning(flag)}" for flag in sorted(everywhere - unmarked)]

    def line(row: Row) -> Line:
        flags = [flag for flag in flags_of(row) if flag not in everywhere | unmarked]
        return Line(
            {name: _cell(row, name, name in varying + names) for name in shown}, flags, bool(row.get(star))
        )

    parts = cells.split(frame, varying)
    blocks = [Block(part.text, part.suffix, list(map(line, part.frame.to_dicts()))) for part in parts]
    setting = cells.phrases(cells.constant_settings(frame, keys))
    texts = {name for name in shown if not frame[name].dtype.is_numeric()}
    warning = simulation_warning(source, frame)
    return DisplayTable(
        layout.table,
        layout.title,
        setting,
        varying,
        names,
        main,
        more,
        texts,
        blocks,
        notes,
        warning,
        star_note,
    )


def _with_ratios(frame: pl.DataFrame, metrics: list[str]) -> tuple[list[str], list[str]]:
    """A page has room for two metrics with their ratios: the first that has one, and the last."""
    pairs = [[name, f"{name}_ratio"] for name in filled(frame, metrics) if f"{name}_ratio" in frame]
    pairs = [pair for pair in pairs if frame[pair[1]].count()] or pairs
    main = list(dict.fromkeys(name for pair in (*pairs[:1], *pairs[-1:]) for name in pair)) or metrics[:2]
    return main, [name for each in metrics for name in (each, f"{each}_ratio") if name not in main]


def _cell(row: Row, name: str, is_setting: bool) -> Cell:
    if isinstance(row[name], (bool, str)):
        return Cell(cells.exactly(name, row[name]))
    if (found := cells.estimate(row, name)) is None:
        return Cell(MISSING)
    if is_setting or column(name).exact:
        return Cell(cells.exactly(name, found.value), found)
    return Cell(rounded(found, unit_of(name)), found, cells.is_unresolved(name, found))


def flag_letters(lines: Sequence[Line]) -> dict[str, str]:
    """A footnote mark for each flag in `lines`."""
    flags = dict.fromkeys(flag for line in lines for flag in line.flags)
    return {flag: chr(ord("a") + index) if index < 26 else str(index + 1) for index, flag in enumerate(flags)}


def _flag_meaning(flag: str) -> str:
    return FLAGS[flag].meaning if flag in FLAGS else f"Flagged {flag}."
