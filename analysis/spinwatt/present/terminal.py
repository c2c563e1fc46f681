"""The tables and conclusions that end `measure`, `analyze` and `compare`, in 80 to 100 columns."""

import shutil
import sys
from dataclasses import replace
from itertools import product

import polars as pl
from tabulate import tabulate

from spinwatt.columns import KEYS
from spinwatt.present.caveats import SIMULATED
from spinwatt.present.cells import unit_of
from spinwatt.present.charts.generations import at_one_rate
from spinwatt.present.display_table import (
    FRONT_NOTE,
    UNRESOLVED,
    UNRESOLVED_NOTE,
    Cell,
    DisplayTable,
    display_tables,
    flag_letters,
    flag_meaning,
    has_unresolved,
    heading,
)
from spinwatt.present.quantity import MINUS, MISSING, TIMES, alone
from spinwatt.present.wrapping import wrap, wrap_name
from spinwatt.results import Comparison, Results

_MOST_FINDINGS = 8
_MOST_COMPARED_LINES = 60
_NAME_WIDTHS = (40, 26, 20, 16, 12)
_ALWAYS_ASCII = str.maketrans({MINUS: "-", MISSING: "-", TIMES: "x", "\N{MICRO SIGN}": "u", UNRESOLVED: "?"})
# There is room for the interval only where it decides most: on power, energy and ratios.
_WITH_INTERVAL = ("watts", "joules", "ratio", "rate_hz", "tasks_per_s", "calls_per_s", "ns_per_call")


def terminal_summary(results: Results) -> str:
    manifest = results.manifest
    host = manifest["host"]
    title = f"{results.label}: {host.get('cpu_model')}, meter {manifest['meter']}"
    tables = [table for table in display_tables(results) if table.name != "break_even"]
    return _summary(results, [title, SIMULATED * results.simulated], tables)


def comparison_summary(comparison: Comparison) -> str:
    frames = dict(comparison.tables)
    if "generations" in frames:
        frames["generations"] = at_one_rate(frames["generations"])
    long = [name for name in KEYS if name in frames and frames[name].height > _MOST_COMPARED_LINES]
    shown = {name: frame for name, frame in frames.items() if name not in (*long, "break_even")}
    title = [f"{frames['runs'].height} runs, compared with {comparison.reference}"]
    title += [f"Too long to show here, and left to the report: {', '.join(long)}."] if long else []
    return _summary(comparison, title, list(display_tables(replace(comparison, tables=shown))))


def _summary(source: Results | Comparison, title: list[str], tables: list[DisplayTable]) -> str:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 80), 100)
    sections = [[line for text in title if text for line in wrap(text, width)]]
    sections += [_table(table, width) for table in tables]
    if isinstance(source, Results) and "claims" in source.tables:
        sections.append(_claims(source.tables["claims"], width))
    findings = [finding.text for finding in source.findings[:_MOST_FINDINGS]]
    if rest := len(source.findings[_MOST_FINDINGS:]):
        findings.append(f"The report has {rest} more.")
    sections.append(_list("Findings", findings, width))
    weaknesses = [f"{weakness.text} {weakness.remedy or ''}" for weakness in source.weaknesses]
    sections.append(_list("What weakens these results", weaknesses, width))
    return "\n\n".join("\n".join(section) for section in sections if section)


def _list(title: str, items: list[str], width: int) -> list[str]:
    return [title, *(line for item in items for line in _hanging("- ", item, width))] if items else []


def _hanging(mark: str, text: str, width: int) -> list[str]:
    return [
        (" " * len(mark) if index else mark) + line
        for index, line in enumerate(wrap(text, width - len(mark)))
    ]


def _claims(claims: pl.DataFrame, width: int) -> list[str]:
    rows = claims.select("verdict", "claim").rows()
    indent = max((len(verdict) for verdict, _ in rows), default=0) + 2
    lines = [line for verdict, claim in rows for line in _hanging(verdict.ljust(indent), claim, width)]
    return ["Published claims, on this host", *lines] if lines else []


def _table(table: DisplayTable, width: int) -> list[str]:
    columns, grid = _fitted(table, width)
    title = table.title + (f" ({table.setting})" if table.setting else "")
    notes = {"*": FRONT_NOTE} if any(line.on_front for line in table.lines) else {}
    if has_unresolved(table.lines, columns):
        notes["?"] = UNRESOLVED_NOTE
    notes |= {letter: flag_meaning(flag) for flag, letter in flag_letters(table.lines).items()}
    return [
        *wrap(title + (f". {table.warning}" if table.warning else ""), width),
        *grid,
        *(line for mark, note in notes.items() for line in _hanging(f"{mark} ", note, width)),
    ]


def _fitted(table: DisplayTable, width: int) -> tuple[list[str], list[str]]:
    """Wraps long names, and if that is not enough leaves the last metrics to the report."""
    for kept, name_width in product(range(len(table.main), -1, -1), _NAME_WIDTHS):
        columns = [*table.names, *table.main[:kept]]
        grid = _grid(table, columns, name_width, width)
        if max(map(len, grid)) <= width:
            break
    return columns, grid


def _grid(table: DisplayTable, columns: list[str], name_width: int, width: int) -> list[str]:
    letters = flag_letters(table.lines)
    rows: list[list[str]] = []
    titles = {}
    for block in table.blocks:
        titles[len(rows)] = block.setting
        for line in block.lines:
            marks = "*" * line.on_front + "".join(letters[flag] for flag in line.flags)
            texts = [
                wrap_name(_text(name, line.cells[name]), name_width if name in table.text_columns else 40)
                for name in columns
            ]
            for depth in range(max(map(len, texts))):
                rows.append(
                    [*(text[depth] if depth < len(text) else "" for text in texts), "" if depth else marks]
                )
    headings = [
        wrap(heading(name), max(10, *(len(row[index]) for row in rows))) for index, name in enumerate(columns)
    ]
    depth = max(map(len, headings))
    top = [[*(([""] * depth + text)[level - depth] for text in headings), ""] for level in range(depth)]
    alignments = [*("left" if name in table.text_columns else "right" for name in columns), "left"]
    lines = tabulate(top + rows, tablefmt="plain", colalign=alignments, disable_numparse=True).splitlines()
    grid = [*lines[:depth], "-" * max(map(len, lines))]
    for index, text in enumerate(lines[depth:]):
        if titles.get(index):
            grid += [""] * bool(index) + wrap(
                f"At {titles[index]}:" if titles[index][0].isdigit() else f"{titles[index].capitalize()}:",
                width,
            )
        grid.append(text)
    return grid


def _text(name: str, cell: Cell) -> str:
    if isinstance(cell.content, str) or cell.estimate is None:
        return "-" if cell.content == MISSING else str(cell.content)
    with_interval = any(part in name for part in _WITH_INTERVAL)
    text = (
        str(cell.content) if with_interval else alone(cell.estimate, unit_of(name))
    ) + UNRESOLVED * cell.unresolved
    text = text.translate(_ALWAYS_ASCII)
    return (
        text
        if "utf" in (getattr(sys.stdout, "encoding", None) or "utf").lower()
        else text.replace("±", "+/-")
    )
