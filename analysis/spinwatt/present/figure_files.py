"""Gathers the charts of a run or a comparison, and saves each at both widths in every format."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from spinwatt.model.chart import Chart
from spinwatt.model.experiment import measured
from spinwatt.model.results import Analysis, Comparison, RunAnalysis
from spinwatt.present.caveats import simulation_warning
from spinwatt.present.charts.compared import compared_charts
from spinwatt.present.csv_out import write_csv
from spinwatt.present.drawing.loop_style import LoopStyle, loop_styles

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Without dates, the same run gives the same bytes.
_METADATA = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}
_MOST_PROCESSES = 4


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
        is_run = isinstance(source, RunAnalysis)
        charts += experiment.charts(source.tables) if is_run else compared_charts(experiment, table)
    return [replace(chart, warning=simulation_warning(source, chart.data)) for chart in charts]


def _styles(source: Analysis) -> dict[str, LoopStyle]:
    columns = [table["loop"].drop_nulls() for table in source.tables.values() if "loop" in table]
    return loop_styles([loop for loops in columns for loop in loops.unique(maintain_order=True)])


def file_name(chart: Chart, columns: int, kind: str) -> str:
    return f"{chart.name}-{columns}col.{kind}"


def write_figures(source: Analysis, folder: Path) -> list[Chart]:
    from spinwatt.present.drawing.figure import draw  # Before the fork, so that it is imported once.

    folder.mkdir(exist_ok=True)
    charts = charts_of(source)
    for chart in charts:
        write_csv(chart.data, folder / f"{chart.name}.csv")
    # A fork loses polars' threads, so no frame goes to a worker. Drawing needs none.
    bare = [replace(chart, data=cast(Any, None)) for chart in charts]
    # matplotlib draws in Python, so threads would not help, and a new interpreter is slow to import it.
    processes = min(len(os.sched_getaffinity(0)), _MOST_PROCESSES)
    with ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _follow_the_parent) as pool:
        list(pool.map(partial(_save, draw, _styles(source), folder), product(bare, (2, 1))))
    return charts


def _follow_the_parent() -> None:
    """The parent handles Ctrl-C. If it is killed, a worker would wait for its next figure for ever."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)

    def end_with_it() -> None:
        cast(Any, multiprocessing.parent_process()).join()
        os._exit(1)

    threading.Thread(target=end_with_it, daemon=True).start()


def _save(
    draw: Callable[..., Any], styles: dict[str, LoopStyle], folder: Path, job: tuple[Chart, int]
) -> None:
    chart, columns = job
    figure = draw(chart, styles, columns)
    for kind, metadata in _METADATA.items():
        figure.savefig(folder / file_name(chart, columns, kind), metadata=metadata)
