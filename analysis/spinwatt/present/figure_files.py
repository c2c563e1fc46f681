"""Gathers the charts of a run or a comparison, and saves each at both widths in every format."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from spinwatt.model.chart import Chart
from spinwatt.model.columns import SUBJECTS
from spinwatt.model.experiment import measured
from spinwatt.model.results import Analysis, Comparison, RunAnalysis
from spinwatt.present.caveats import simulation_warning
from spinwatt.present.charts.compared import compared_charts
from spinwatt.present.charts.crowds import thinned
from spinwatt.present.charts.timeline import timeline_chart
from spinwatt.present.csv_out import write_csv
from spinwatt.present.drawing.loop_style import LoopStyle, loop_styles
from spinwatt.present.in_parallel import in_parallel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without dates, the same run gives the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def figures(results: Analysis, columns: int = 2) -> dict[str, "Figure"]:
    """Draws every figure anew, as wide as one or two `columns` of a paper. The keys are the files' stems."""
    from spinwatt.present.drawing.figure import draw  # matplotlib is slow to import, and tables need none.

    if columns not in (1, 2):
        raise ValueError(f"columns must be 1 or 2, not {columns!r}")
    styles = _styles(results)
    return {chart.name: draw(chart, styles, columns) for chart in charts_of(results)}


def charts_of(source: Analysis) -> list[Chart]:
    charts = list(source.charts) if isinstance(source, Comparison) else []
    for experiment, table in measured(source.experiments, source.tables):
        if isinstance(source, Comparison):
            charts += compared_charts(experiment, table, source.groups)
        else:
            charts += experiment.charts(source.tables)
    if isinstance(source, RunAnalysis):
        charts += timeline_chart(source)
    return [replace(thinned(chart), warning=simulation_warning(source, chart.data)) for chart in charts]


def _styles(source: Analysis) -> dict[str, LoopStyle]:
    columns = [
        table[name].drop_nulls() for table in source.tables.values() for name in SUBJECTS if name in table
    ]
    return loop_styles([loop for loops in columns for loop in loops.unique(maintain_order=True)])


def file_name(chart: Chart, columns: int, kind: str) -> str:
    return f"{chart.name}-{columns}col.{kind}"


def write_figures(source: Analysis, folder: Path) -> list[Chart]:
    charts = charts_of(source)
    write_charts(charts, _styles(source), folder)
    return charts


def write_charts(charts: list[Chart], styles: dict[str, LoopStyle], folder: Path) -> None:
    from spinwatt.present.drawing.figure import draw  # Before the fork, so that it is imported once.

    folder.mkdir(exist_ok=True)
    for chart in charts:
        write_csv(chart.data, folder / f"{chart.name}.csv")

    def save(chart: Chart, columns: int) -> None:
        figure = draw(chart, styles, columns)
        for kind, metadata in _METADATA.items():
            figure.savefig(folder / file_name(chart, columns, kind), metadata=metadata)

    in_parallel([partial(save, chart, columns) for chart in charts for columns in (2, 1)])
