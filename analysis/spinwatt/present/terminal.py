"""The tables and conclusions that end `measure`, `analyze` and `compare`, in 80 to 100 columns."""

import shutil
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import product, zip_longest

import polars as pl
from tabulate import tabulate

from spinwatt.model.columns import Metric, column, metric
from spinwatt.model.results import Analysis, Comparison, RunAnalysis
from spinwatt.model.run import Finding
from spinwatt.present.caveats import SIMULATED
from spinwatt.present.display_table import Cell, DisplayTable, display_tables, flag_letters
from spinwatt.present.numbers import MISSING, TO_ASCII, UNRESOLVED, alone, unit_of
from spinwatt.present.wrapping import wrap, wrap_command, wrap_name

_MOST_FINDINGS = 8
_MOST_COMPARED_LINES = 60
_NAME_WIDTHS = (40, 26, 20, 16, 12)


def terminal_summary(results: RunAnalysis) -> str:
    title = f"{results.label}: {results.manifest['host'].get('cpu_model')}, meter {results.manifest['meter']}"
    return _summary(results, [title, SIMULATED * results.simulated])


def comparison_summary(comparison: Comparison) -> str:
    frames = comparison.tables
    long = [name for name in comparison.experiments if len(frames.get(name, ())) > _MOST_COMPARED_LINES]
    title = [f"{frames['runs'].height} runs, compared with {comparison.reference}"]
    title += [f"Too long to show here, and left to the report: {', '.join(long)}."] if long else []
    return _summary(replace(comparison, tables={name: frames[name] for name in frames.keys() - long}), title)


def _summary(source: Analysis, title: list[str]) -> str:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 80), 100)
    sections = [[line for text in title if text for line in wrap(text, width)]]
    sections += [_table(table, width) for table in display_tables(source, in_terminal=True)]
    if isinstance(source, RunAnalysis) and "claims" in source.tables:
        sections.append(_claims(source.tables["claims"], width))
    sections.append(_findings(source.findings, width))
    weaknesses = [f"{weakness.text} {weakness.remedy or ''}" for weakness in source.weaknesses]
    sections.append(_list("What weakens these results", weaknesses, width))
    return "\n\n".join("\n".join(section) for section in sections if section)


def _findings(findings: Sequence[Finding], width: int) -> list[str]:
    texts = [finding.text for finding in findings if not finding.command]
    rest = [f"The report has {len(texts) - _MOST_FINDINGS} more."] if len(texts) > _MOST_FINDINGS else []
    lines = _list("Findings", texts[:_MOST_FINDINGS] + rest, width)
    for finding in findings:
        if finding.command:
            lines += _hanging("- ", finding.text.removesuffix(f" {finding.command}"), width)
            lines += wrap_command(finding.command, width)
    return lines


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
    title = table.title + (f" ({table.setting.translate(TO_ASCII)})" if table.setting else "")
    notes = {mark.translate(TO_ASCII): note for mark, note in table.footnotes(table.lines, columns).items()}
    return [
        *wrap(title + (f". {table.warning}" if table.warning else ""), width),
        *grid,
        *(line for mark, note in notes.items() for line in _hanging(f"{mark} ", note, width)),
    ]


def _fitted(table: DisplayTable, width: int) -> tuple[list[str], list[str]]:
    """To fit, it gives up all intervals but the last, then wraps names, then leaves out the last metrics."""
    for kept, name_width, roomy in product(range(len(table.main), -1, -1), _NAME_WIDTHS, (True, False)):
        columns = [*table.names, *table.main[:kept]]
        with_interval = [name for name in columns if _needs_interval(metric(name))]
        grid = _grid(table, columns, with_interval if roomy else with_interval[-1:], name_width, width)
        if max(map(len, grid)) <= width:
            break
    return columns, grid


def _needs_interval(declared: Metric) -> bool:
    """There is room for the interval only where it decides most."""
    return declared.is_energy or declared.unit == "ratio" or declared.needs_interval


def _grid(
    table: DisplayTable, columns: list[str], with_interval: list[str], name_width: int, width: int
) -> list[str]:
    """All blocks are laid out as one table, so that their columns line up."""
    letters = flag_letters(table.lines)
    rows: list[list[str]] = []
    settings = {}
    for block in table.blocks:
        settings[len(rows)] = block.setting.translate(TO_ASCII)
        for line in block.lines:
            texts = {name: _text(name, line.cells[name], name in with_interval) for name in columns}
            parts = [
                wrap_name(text, name_width) if name in table.text_columns else [text]
                for name, text in texts.items()
            ]
            rows += map(list, zip_longest(*parts, ["".join(line.marks(letters))], fillvalue=""))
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
    upwards = [wrap(column(name).label, width)[::-1] for name, width in zip(columns, widths, strict=True)]
    return [[*level, ""] for level in zip_longest(*upwards, fillvalue="")][::-1]


def _text(name: str, cell: Cell, with_interval: bool) -> str:
    if isinstance(cell.content, str) or cell.estimate is None:
        return "-" if cell.content == MISSING else str(cell.content)
    text = str(cell.content) if with_interval else alone(cell.estimate, unit_of(name))
    text = (text + UNRESOLVED * cell.unresolved).translate(TO_ASCII)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return text if "utf" in encoding.lower() else text.replace("±", "+/-")
