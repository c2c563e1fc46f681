"""The figures of `compare`: each experiment with its runs side by side."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from spinwatt.columns import KEYS, column
from spinwatt.present import cells
from spinwatt.present.cells import Part
from spinwatt.present.charts import parts
from spinwatt.present.charts.generations import generations_chart
from spinwatt.present.drawing.chart import Chart, Panel, RowsPanel
from spinwatt.results import Comparison

_MOST_PANELS = 6
_USUAL_LOOPS = ("pause", "isb", "futex", "sched_yield", "spin")
# For each experiment: the setting on the x axis, if it has one, and a figure's metrics.
_SIDE_BY_SIDE = {
    "wake": ("rate_hz", ["joules_per_wakeup", "latency_p99_ns"]),
    "cost": (None, ["ns_per_call"]),
    "neighbor": (None, ["slowdown_ratio"]),
    "storm": ("threads", ["calls_per_s"]),
    "pool": ("threads", ["tasks_per_s"]),
}


def comparison_charts(comparison: Comparison) -> Iterator[Chart]:
    tables = comparison.tables
    if "generations" in tables and not tables["generations"].is_empty():
        yield generations_chart(tables["generations"])
    for experiment, (x, metrics) in _SIDE_BY_SIDE.items():
        if (table := tables.get(experiment)) is None:
            continue
        if experiment == "wake":
            metrics = _wake_metrics(table)
        keys = [key for key in KEYS[experiment] if key != x]
        # A setting that is fixed in each run, though not the same in all, only goes into the panels' titles.
        swept = {key for rows in table.partition_by("group") for key in cells.varying(rows, keys)}
        for part in cells.split(table, [key for key in keys if key in swept]):
            for metric in cells.filled(part.frame, metrics):
                if part.frame["group"].n_unique() > _MOST_PANELS:
                    yield _many_runs(part, experiment, x, metric)
                else:
                    yield _side_by_side(part, experiment, x, metric, comparison.groups)


def _wake_metrics(table: pl.DataFrame) -> list[str]:
    all_have_energy = all(rows["joules_per_wakeup"].count() for rows in table.partition_by("group"))
    all_have_p99 = all(rows["latency_p99_ns"].count() for rows in table.partition_by("group"))
    cpu_share = [] if all_have_energy else ["waiter_cpu_share"]
    return ["joules_per_wakeup", *cpu_share, "latency_p99_ns" if all_have_p99 else "latency_p50_ns"]


def _side_by_side(part: Part, experiment: str, x: str | None, metric: str, groups: list[str]) -> Chart:
    differing = cells.varying(part.frame, [key for key in KEYS[experiment] if key != x])
    loops = part.frame.select("loop").unique(maintain_order=True)
    panels: list[Panel] = []
    for group in groups:
        rows = part.frame.filter(pl.col("group") == group)
        if not rows[metric].count():
            continue
        title = cells.settings_text(rows.select("group", *differing).row(0, named=True))
        if x:
            panels.append(parts.lines_panel(rows, title, x, metric, log=True))
        else:
            every_loop = loops.join(rows, on="loop", how="left", maintain_order="left")
            panels.append(
                replace(parts.loops_panel(every_loop, metric, log=experiment == "cost"), title=title)
            )
    caption = parts.caption(
        part.frame,
        experiment,
        [metric],
        "A panel for each run, all on the same axes.",
        parts.NUDGED * bool(x),
    )
    data = parts.data(part.frame, experiment, [metric])
    columns = parts.grid_columns(len(panels)) if x else (1, 3)
    title = f"{experiment}: {column(metric).label}"
    return Chart(f"{experiment}-{metric}{part.suffix}", title, caption, data, panels, columns, part.text)


def _many_runs(part: Part, experiment: str, x: str | None, metric: str) -> Chart:
    """A row for each run and a panel for each of a few loops, at one value of `x`."""
    frame, settings = part.frame.drop_nulls(metric), dict(part.settings)
    if x:
        shared = parts.most_shared(frame, x)
        settings[x] = parts.usual_rate(shared) if x == "rate_hz" else max(shared)
        frame = frame.filter(pl.col(x) == settings[x])
    present = frame["loop"].unique(maintain_order=True).to_list()
    loops = list(dict.fromkeys([*(loop for loop in _USUAL_LOOPS if loop in present), *present]))[:4]
    frame = frame.filter(pl.col("loop").is_in(loops))
    differing = cells.varying(frame, KEYS[experiment])
    runs = frame.select("group", *differing).unique(maintain_order=True)
    panels: list[Panel] = []
    for loop in loops:
        own = runs.join(
            frame.filter(loop=loop).drop(differing), on="group", how="left", maintain_order="left"
        )
        rows = [
            parts.row(record, cells.settings_text({key: record[key] for key in runs.columns}), metric)
            for record in own.iter_rows(named=True)
        ]
        panels.append(RowsPanel(loop, parts.axis(metric, log=experiment != "neighbor"), rows))
    text = f"With this many runs it shows {len(loops)} of the {len(present)} loops. The table has them all."
    caption = parts.caption(frame, experiment, [metric], text)
    name, title = f"{experiment}-{metric}{part.suffix}", f"{experiment}: {column(metric).label}"
    return Chart(
        name,
        title,
        caption,
        parts.data(frame, experiment, [metric]),
        panels,
        (2, 4),
        cells.settings_text(settings),
    )
