"""What ends `measure`, `analyze` and `compare`: the answer, one table and the weaknesses, on one screen."""

import shutil
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from spinwatt.derive.selection import by_setting, swept
from spinwatt.model.columns import SETTINGS
from spinwatt.model.experiment import Layout
from spinwatt.model.flags import DISTURBED
from spinwatt.model.results import Analysis, Comparison, RunAnalysis, is_about_claims
from spinwatt.model.run import Finding, Weakness
from spinwatt.model.words import counted, listed
from spinwatt.present.caveats import SIMULATED
from spinwatt.present.charts.parts import usual_value
from spinwatt.present.display_table import DisplayTable, shown_layouts
from spinwatt.present.terminal_table import table_lines
from spinwatt.present.wrapping import hanging, wrap, wrap_command

MOST_LINES = 65
"""With the lines that say where the files are, that is under 70."""
_MOST_ROWS = 16
_MOST_COMMAND_LINES = 6
Lines = list[str]


class Item(NamedTuple):
    """One entry of a list. Where not all fit, those of the lowest `rank` stay."""

    lines: Lines
    rank: int


def terminal_summary(results: RunAnalysis, show_all: bool = False) -> str:
    title = f"{results.label}: {results.manifest['host'].get('cpu_model')}, meter {results.manifest['meter']}"
    claims = results.tables.get("claims", pl.DataFrame({"in_plan": [False]})).filter("in_plan")
    return _summary(results, [title, SIMULATED * results.simulated], claims, show_all)


def comparison_summary(comparison: Comparison, show_all: bool = False) -> str:
    title = f"{comparison.tables['runs'].height} runs, compared with {comparison.reference}"
    return _summary(comparison, [title], pl.DataFrame(), show_all)


def _summary(source: Analysis, titles: list[str], claims: pl.DataFrame, show_all: bool) -> str:
    width = min(max(shutil.get_terminal_size((100, 24)).columns, 80), 100)
    title = [line for text in titles if text for line in wrap(text, width)]
    findings, weaknesses = _findings(source.findings, width, show_all), _weaknesses(source.weaknesses, width)
    layouts = list(shown_layouts(source, in_terminal=True))
    if show_all:
        shown = layouts
    elif len(claims) and is_about_claims(source.tables):
        shown = []
    else:
        shown = [(each, _compact(frame, each)) for each, frame in layouts[:1]]
    tables = [table_lines(DisplayTable(source, frame, layout), width) for layout, frame in shown]
    tables.append(_claims(claims, width, with_reasons=show_all))

    rest = []
    if not show_all:
        # Three headings and blank lines, and two lines that say what is left out.
        room = MOST_LINES - len(title) - sum(len(table) + 1 for table in tables if table) - 7
        weaknesses = _fitting(weaknesses, max(room * 2 // 5, room - _length(findings)))
        findings = _fitting(findings, room - _length(weaknesses))
        left_out = {
            "table row": sum(len(frame) for _, frame in layouts) - sum(len(frame) for _, frame in shown),
            "finding": len(source.findings) - len(findings),
            "caveat": len(source.weaknesses) - len(weaknesses),
        }
        if more := [counted(count, f"more {noun}") for noun, count in left_out.items() if count]:
            rest = wrap(f"The report has {listed(more)}. --all prints them.", width)
    lists = _list("Findings", findings), _list("What weakens these results", weaknesses)
    return "\n\n".join(
        "\n".join(section) for section in (title, lists[0], *tables, lists[1], rest) if section
    )


def _findings(findings: Sequence[Finding], width: int, show_all: bool) -> list[Item]:
    """The very first ranks highest, then the first command, then each experiment's first, and so on."""
    items: list[Item] = []
    seen = Counter[str | None]()
    for finding in findings:
        lines = hanging("- ", finding.text.removesuffix(f" {finding.command or ''}"), width)
        if finding.command:
            command = wrap_command(finding.command, width)
            fits = show_all or len(command) <= _MOST_COMMAND_LINES
            lines += command if fits else ["  The command is long, so it is left to the report and to --all."]
        subject = None if finding.command else finding.experiment
        items.append(Item(lines, seen[subject] - bool(finding.command) if items else -2))
        seen[subject] += 1
    return items


def _weaknesses(weaknesses: Sequence[Weakness], width: int) -> list[Item]:
    """They come gravest first. The causes of a disturbance only add detail to the weakness `disturbed`."""
    details = {flag.name for flag in DISTURBED}
    return [
        Item(hanging("- ", f"{each.text} {each.remedy or ''}", width), each.code in details)
        for each in weaknesses
    ]


def _length(items: Sequence[Item]) -> int:
    return sum(len(item.lines) for item in items)


def _fitting(items: Sequence[Item], room: int) -> list[Item]:
    """As many as fit, by rank and in their own order, and always one."""
    kept: set[int] = set()
    for index in sorted(range(len(items)), key=lambda index: items[index].rank):
        room -= len(items[index].lines)
        if kept and room < 0:
            break
        kept.add(index)
    return [items[index] for index in sorted(kept)]


def _list(title: str, items: Sequence[Item]) -> Lines:
    return [title, *(line for item in items for line in item.lines)] if items else []


def _compact(frame: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """A long table is cut to its most usual setting, and then to its starred rows and its first."""
    keys = [name for name in layout.keys if name in frame and name not in layout.names]
    # What the rows show is given up last.
    for name in sorted(swept(frame, keys), key=lambda name: name in layout.main):
        # Each further block takes a blank line and a heading.
        if len(frame) + 2 * (frame.n_unique(keys) - 1) > _MOST_ROWS:
            frame = frame.filter(pl.col(name).eq_missing(_usual(frame, name)))
    is_starred = pl.col(layout.star[0]).fill_null(False) if layout.star else pl.repeat(False, pl.len())
    if len(starred := frame.filter(is_starred)) > _MOST_ROWS:
        # From end to end, so that it still shows the whole trade-off.
        return starred[[index * (len(starred) - 1) // (_MOST_ROWS - 1) for index in range(_MOST_ROWS)]]
    return frame.filter((~is_starred).rank("ordinal") <= _MOST_ROWS)


def _usual(frame: pl.DataFrame, name: str) -> object:
    is_workload = frame[name].dtype.is_numeric() and name not in SETTINGS and frame[name].count()
    return usual_value(frame, name) if is_workload else by_setting(frame, [name])[0][name][0]


def _claims(claims: pl.DataFrame, width: int, with_reasons: bool) -> Lines:
    rows = claims.to_dicts()
    indent = max((len(row["verdict"]) for row in rows), default=0) + 2
    lines = ["Published claims, on this host"] if rows else []
    for row in rows:
        needs = f"(Needs {row['cpus_needed']} CPUs.)" if row["cpus_needed"] else ""
        lines += hanging(
            row["verdict"].ljust(indent), f"{row['claim']} {row['reason'] if with_reasons else needs}", width
        )
    return lines
