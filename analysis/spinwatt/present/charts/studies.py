"""The figures of `cost`, `neighbor`, `storm` and `pool`."""

from collections.abc import Iterator

import polars as pl

from spinwatt.present import cells
from spinwatt.present.charts import parts
from spinwatt.present.drawing.chart import Chart, Panel, Row, RowsPanel

_LINEAR_METRICS = ("throughput_kept", "cpus_busy", "package_watts")


def study_charts(tables: dict[str, pl.DataFrame]) -> Iterator[Chart]:
    if "cost" in tables:
        text = "One step of each loop, run back to back, less the loop around it."
        metrics = ["ns_per_call", "cycles_per_call", "joules_per_call"]
        yield from _by_loop(tables["cost"], "cost", "The cost of one wait step", text, metrics, log=True)
    if "pause_generations" in tables:
        yield _pause_generations(tables["pause_generations"])
    if "neighbor" in tables:
        text = "A worker computes while a waiter waits for it. A slowdown of 1 is the worker's speed alone."
        metrics = ["slowdown_ratio", "waiter_cpu_share", "joules_per_task"]
        yield from _by_loop(
            tables["neighbor"], "neighbor", "What a waiter costs its neighbor", text, metrics, log=False
        )
    if "storm" in tables:
        text = (
            "Threads yield flat out, under each kind of profiling timer. Throughput kept is against no timer."
        )
        metrics = ["calls_per_s", "throughput_kept", "cpus_busy", "package_watts"]
        yield from _by_threads(tables["storm"], "storm", "timer", "A storm of yields", text, metrics)
    if "pool" in tables:
        text = "Workers take tasks from one locked queue, and back off with the loop."
        cost = cells.filled(tables["pool"], ["joules_per_task", "cpus_busy"])[:1]
        yield from _by_threads(
            tables["pool"], "pool", "task_ns", "A thread pool's back-off", text, ["tasks_per_s", *cost]
        )


def _by_loop(
    table: pl.DataFrame, experiment: str, title: str, text: str, metrics: list[str], log: bool
) -> Iterator[Chart]:
    for part in parts.figure_parts(table, experiment):
        shown = cells.filled(part.frame, metrics) or metrics[:1]
        panels: list[Panel] = [parts.loops_panel(part.frame, metric, log=log) for metric in shown]
        caption = parts.caption(part.frame, experiment, shown, text)
        data = parts.data(part.frame, experiment, [*shown, "published_cycles"])
        yield Chart(experiment + part.suffix, title, caption, data, panels, (1, 3), part.text)


def _by_threads(
    table: pl.DataFrame, experiment: str, facet: str, title: str, text: str, metrics: list[str]
) -> Iterator[Chart]:
    """A row of panels for each metric, and a column for each value of `facet`."""
    for part in parts.figure_parts(table, experiment, within=["threads", facet]):
        shown = cells.filled(part.frame, metrics) or metrics[:1]
        facets = cells.split(part.frame, [facet])
        columns = (min(len(facets), 3), min(len(facets), 5)) if len(facets) > 1 else (1, 3)
        titled = shown if len(facets) > columns[0] or len(facets) == 1 else shown[:1]
        panels: list[Panel] = [
            parts.lines_panel(
                one.frame, one.text * (metric in titled), "threads", metric, log=metric not in _LINEAR_METRICS
            )
            for metric in shown
            for one in facets
        ]
        caption = parts.caption(part.frame, experiment, shown, text, parts.NUDGED)
        data = parts.data(part.frame, experiment, shown)
        yield Chart(experiment + part.suffix, title, caption, data, panels, columns, part.text)


def _pause_generations(table: pl.DataFrame) -> Chart:
    rows = []
    for record in table.iter_rows(named=True):
        measured = record["source"] == "measured"
        name = f"{record['microarchitecture'] or 'This host'}{' (measured)' * measured}"
        rows.append(Row(name, cells.estimate(record, "ns_per_1000_pauses"), "pause" if measured else None))
    caption = (
        "The same count of pauses on other generations, from the cycles that InstLatx64 publishes, at the "
        "core clock of this run. Only the coloured rows were measured here."
    )
    panel = RowsPanel("", parts.axis("ns_per_1000_pauses"), rows, bars=True)
    return Chart("pause_generations", "What 1000 pauses last", caption, table, [panel], (1, 1))
