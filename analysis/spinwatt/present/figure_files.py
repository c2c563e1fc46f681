"""Gathers the charts of a run or a comparison, and saves each at both widths in every format."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from spinwatt.csv_out import write_csv
from spinwatt.present.caveats import SIMULATED, simulation_warning
from spinwatt.present.charts.compared import comparison_charts
from spinwatt.present.charts.studies import study_charts
from spinwatt.present.charts.wake import wake_charts
from spinwatt.present.drawing.chart import Chart
from spinwatt.present.drawing.figure import draw
from spinwatt.present.drawing.loop_style import LoopStyle, loop_styles
from spinwatt.present.two_processes import run_both
from spinwatt.results import Comparison, Results

# Without dates, the same run gives the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}


def charts_of(source: Results | Comparison) -> list[Chart]:
    if isinstance(source, Comparison):
        return [replace(chart, warning=simulation_warning(chart.data)) for chart in comparison_charts(source)]
    tables = source.tables
    charts = [*(wake_charts(tables) if "wake" in tables else ()), *study_charts(tables)]
    return [replace(chart, warning=SIMULATED if source.simulated else "") for chart in charts]


def styles_of(tables: Iterable[pl.DataFrame]) -> dict[str, LoopStyle]:
    return loop_styles(
        [
            loop
            for table in tables
            if "loop" in table
            for loop in table["loop"].drop_nulls().unique(maintain_order=True)
        ]
    )


def file_name(chart: Chart, columns: int, kind: str) -> str:
    return f"{chart.name}-{columns}col.{kind}"


def write_figures(source: Results | Comparison, folder: Path) -> list[Chart]:
    folder.mkdir(exist_ok=True)
    charts, styles = charts_of(source), styles_of(source.tables.values())
    for chart in charts:
        write_csv(chart.data, folder / f"{chart.name}.csv")

    def save(columns: int) -> None:
        for chart in charts:
            figure = draw(chart, styles, columns)
            for kind, metadata in _METADATA.items():
                figure.savefig(folder / file_name(chart, columns, kind), metadata=metadata)

    run_both(lambda: save(2), forked=lambda: save(1))
    return charts
