"""The tables and conclusions that end `measure`, `analyze` and `compare`, in 80 to 100 columns."""

import shutil
import sys
from dataclasses import replace
from itertools import product, zip_longest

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
    title = table.title + (f" ({table.setting.translate(_ALWAYS_ASCII)})" if table.setting else "")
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
    """To fit, it gives up all intervals but the last, then wraps names, then leaves out the last metrics."""
    for kept, name_width, roomy in product(range(len(table.main), -1, -1), _NAME_WIDTHS, (True, False)):
        columns = [*table.names, *table.main[:kept]]
        with_interval = [name for name in columns if any(part in name for part in _WITH_INTERVAL)]
        grid = _grid(table, columns, with_interval if roomy else with_interval[-1:], name_width, width)
        if max(map(len, grid)) <= width:
            break
    return columns, grid


def _grid(
    table: DisplayTable, columns: list[str], with_interval: list[str], name_width: int, width: int
) -> list[str]:
    """All blocks are laid out as one table, so that their columns line up."""
    letters = flag_letters(table.lines)
    rows: list[list[str]] = []
    settings = {}
    for block in table.blocks:
        settings[len(rows)] = block.setting.translate(_ALWAYS_ASCII)
        for line in block.lines:
            texts = {name: _text(name, line.cells[name], name in with_interval) for name in columns}
            parts = [
                wrap_name(text, name_width) if name in table.text_columns else [text]
                for name, text in texts.items()
            ]
            marks = "*" * line.on_front + "".join(letters[flag] for flag in line.flags)
            rows += map(list, zip_longest(*parts, [marks], fillvalue=""))
    top = _headings(columns, rows)
    alignments = [*("left" if name in table.text_columns else "right" for name in columns), "left"]
    lines = tabulate(top + rows, tablefmt="plain", colalign=alignments, disable_numparse=True).splitlines()
    grid = [*lines[: len(top)], "-" * max(map(len, lines))]
    for index, text in enumerate(lines[len(top) :]):
        if settings.get(index):
            grid += [""] * bool(index) + wrap(f"{settings[index]}:", width)
        grid.append(text)
    return grid


def _headings(columns: list[str], rows: list[list[str]]) -> list[list[str]]:
    """Rows of words that end level, each heading wrapped to its column."""
    widths = [max(10, *(len(row[index]) for row in rows)) for index in range(len(columns))]
    upwards = [wrap(heading(name), width)[::-1] for name, width in zip(columns, widths, strict=True)]
    return [[*level, ""] for level in zip_longest(*upwards, fillvalue="")][::-1]


def _text(name: str, cell: Cell, with_interval: bool) -> str:
    if isinstance(cell.content, str) or cell.estimate is None:
        return "-" if cell.content == MISSING else str(cell.content)
    text = str(cell.content) if with_interval else alone(cell.estimate, unit_of(name))
    text = (text + UNRESOLVED * cell.unresolved).translate(_ALWAYS_ASCII)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text if "utf" in encoding.lower() else text.replace("±", "+/-")
