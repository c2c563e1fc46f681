"""Everything that a user looks at: figures, LaTeX tables, the methods paragraph, the report and the terminal.

It shows finished tables and computes no statistics.
"""

from pathlib import Path

from matplotlib.figure import Figure

from spinwatt.present.display_table import display_tables
from spinwatt.present.drawing.figure import draw
from spinwatt.present.figure_files import charts_of, styles_of, write_figures
from spinwatt.present.latex_tables import latex_table
from spinwatt.present.methods import methods_latex, methods_markdown
from spinwatt.present.report import report_html
from spinwatt.present.terminal import comparison_summary, terminal_summary
from spinwatt.results import Comparison, Results

__all__ = ["comparison_summary", "figures", "terminal_summary", "write_comparison", "write_results"]


def figures(results: Results | Comparison, columns: int = 2) -> dict[str, Figure]:
    """Draws every figure anew, as wide as one or two `columns` of a paper. The keys are the files' stems."""
    if columns not in (1, 2):
        raise ValueError(f"columns must be 1 or 2, not {columns!r}")
    styles = styles_of(results.tables.values())
    return {chart.name: draw(chart, styles, columns) for chart in charts_of(results)}


def write_results(results: Results, folder: Path) -> None:
    """Writes figures/, tables/, methods.md, methods.tex and report.html."""
    _write(results, folder, subject=f", on {results.label}")
    (folder / "methods.md").write_text(methods_markdown(results), encoding="utf-8")
    (folder / "methods.tex").write_text(methods_latex(results), encoding="utf-8")


def write_comparison(comparison: Comparison, folder: Path) -> None:
    """Writes figures/, tables/ and report.html."""
    _write(comparison, folder, subject=", by run")


def _write(source: Results | Comparison, folder: Path, subject: str) -> None:
    (folder / "tables").mkdir(parents=True, exist_ok=True)
    tables = list(display_tables(source))
    for table in tables:
        (folder / "tables" / f"{table.name}.tex").write_text(latex_table(table, subject), encoding="utf-8")
    charts = write_figures(source, folder / "figures")
    (folder / "report.html").write_text(
        report_html(source, charts, tables, folder / "figures"), encoding="utf-8"
    )
