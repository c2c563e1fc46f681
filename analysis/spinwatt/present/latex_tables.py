"""Tables as LaTeX floats that need only booktabs, one float for each block."""

from spinwatt.model.columns import column
from spinwatt.present.display_table import Cell, DisplayTable, Line, flag_letters
from spinwatt.present.escape import latex
from spinwatt.present.numbers import MINUS, OPEN, UNRESOLVED
from spinwatt.present.wrapping import wrap, wrap_name

_MOST_LINES = 32
_FLOATS_BETWEEN_FLUSHES = 12  # LaTeX gives up when too many floats wait for a page.
_NAME_CHARACTERS = 28
_HEADING_CHARACTERS = 12
_MARKS = {"*": r"\ast", UNRESOLVED: r"\dagger"}


def latex_table(table: DisplayTable, subject: str) -> str:
    floats = []
    for block in table.blocks:
        for page, start in enumerate(range(0, len(block.lines), _MOST_LINES), 1):
            settings = ", ".join(filter(None, (block.setting, table.setting)))
            caption = (
                f"{table.title}{subject}{f' ({settings})' if settings else ''}{', continued' * (page > 1)}."
            )
            label = f"tab:{table.name}{block.suffix}{f'-{page}' * (page > 1)}"
            floats.append(_float(table, block.lines[start : start + _MOST_LINES], caption, label))
    batches = [
        floats[start : start + _FLOATS_BETWEEN_FLUSHES]
        for start in range(0, len(floats), _FLOATS_BETWEEN_FLUSHES)
    ]
    return "% Needs \\usepackage{booktabs}.\n" + "\\clearpage\n".join("\n".join(batch) for batch in batches)


def _float(table: DisplayTable, lines: list[Line], caption: str, label: str) -> str:
    columns = [*table.names, *table.main]
    letters = flag_letters(lines)
    warning = f"\\textbf{{{latex(table.warning)}.}} " if table.warning else ""
    alignments = ["l" if name in table.text_columns else "r" for name in columns]
    headings = [
        _stacked(wrap(column(name).label, _HEADING_CHARACTERS), side, "b")
        for name, side in zip(columns, alignments, strict=True)
    ]
    notes = []
    if any(getattr(cell.content, "below", None) for line in lines for cell in line.cells.values()):
        notes.append(r"Intervals are 95\%.")
    notes += [_raised([mark]) + latex(note) for mark, note in table.footnotes(lines, columns).items()]
    notes += map(latex, table.notes)
    return "\n".join(
        [
            r"\begin{table*}[tp]",
            r"\centering",
            f"\\caption{{{warning}{latex(caption)}}}",
            f"\\label{{{label}}}\\smallskip",
            r"\footnotesize\setlength{\tabcolsep}{4pt}\renewcommand{\arraystretch}{1.15}",
            f"\\begin{{tabular}}{{@{{}}{''.join(alignments)}@{{}}}}",
            r"\toprule",
            " & ".join(headings) + r" \\",
            r"\midrule",
            *(_row(line, columns, letters) for line in lines),
            r"\bottomrule",
            r"\end{tabular}",
            *([r"\par\smallskip\parbox{0.9\linewidth}{" + " ".join(notes) + "}"] if notes else []),
            r"\end{table*}",
            "",
        ]
    )


def _row(line: Line, columns: list[str], letters: dict[str, str]) -> str:
    texts = [_cell(line.cells[name], typewriter=column(name).unit == "loop") for name in columns]
    if marks := line.marks(letters):
        texts[0] += _raised(marks)
    return " & ".join(texts) + r" \\"


def _raised(marks: list[str]) -> str:
    return "$^{" + ",".join(_MARKS.get(mark, f"\\mathrm{{{mark}}}") for mark in marks) + "}$"


def _cell(cell: Cell, typewriter: bool) -> str:
    digits = cell.content
    if isinstance(digits, str):
        text = _stacked(wrap_name(digits, _NAME_CHARACTERS), "l", "t")
        return f"\\texttt{{{text}}}" if typewriter and digits.isascii() else text
    number = digits.value
    if digits.below is not None:
        same = digits.below == digits.above
        below, above = (
            f"\\mathrm{{{OPEN}}}" if side == OPEN else f"{sign}{side}"
            for sign, side in (("-", digits.below), ("+", digits.above))
        )
        number += f" \\pm {digits.above}" if same else f"_{{{below}}}^{{{above}}}"
    suffix = latex(digits.suffix).replace(" ", r"\,")
    return f"${number.replace(MINUS, '-')}${{}}{suffix}" + r"\rlap{$^{\dagger}$}" * cell.unresolved


def _stacked(lines: list[str], side: str, baseline: str) -> str:
    text = r" \\ ".join(map(latex, lines))
    return (
        f"\\begin{{tabular}}[{baseline}]{{@{{}}{side}@{{}}}}{text}\\end{{tabular}}"
        if len(lines) > 1
        else text
    )
