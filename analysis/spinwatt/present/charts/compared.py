"""The figures of `compare`: the generations, and each experiment with its runs side by side."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from spinwatt.columns import KEYS, column
from spinwatt.present import cells, quantity
from spinwatt.present.cells import Part, Record
from spinwatt.present.charts import parts
from spinwatt.present.drawing.chart import Axis, Chart, Panel, Row, RowsPanel
from spinwatt.results import Comparison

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
        yield _generations(_at_one_rate(tables["generations"]))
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
                yield _side_by_side(part, experiment, x, metric, comparison.groups)


def _wake_metrics(table: pl.DataFrame) -> list[str]:
    all_have_energy = all(rows["joules_per_wakeup"].count() for rows in table.partition_by("group"))
    all_have_p99 = all(rows["latency_p99_ns"].count() for rows in table.partition_by("group"))
    cpu_share = [] if all_have_energy else ["waiter_cpu_share"]
    return ["joules_per_wakeup", *cpu_share, "latency_p99_ns" if all_have_p99 else "latency_p50_ns"]


def _at_one_rate(generations: pl.DataFrame) -> pl.DataFrame:
    """A row for each group, at the rate that most groups share. A group without it keeps only its cost."""
    rates = generations.drop_nulls("rate_hz").group_by("rate_hz").len()
    if rates.is_empty():
        return generations
    rate = parts.usual_rate(rates.filter(pl.col("len") == pl.col("len").max())["rate_hz"])
    rows = []
    for group in generations.partition_by("group", maintain_order=True):
        at_rate = group.filter(pl.col("rate_hz") == rate)
        by_rate = pl.selectors.matches("^(rate_hz|latency_|net_watts|waiter_cpu|best_)")
        rows.append(at_rate if at_rate.height else group.head(1).drop(by_rate))
    return pl.concat(rows, how="diagonal").select(generations.columns)


def _generations(frame: pl.DataFrame) -> Chart:
    records = list(frame.iter_rows(named=True))
    hints = frame["loop"].drop_nulls().unique(maintain_order=True).to_list() or ["pause"]
    hint = " or ".join(hints)
    rate = next((cells.setting_text("rate_hz", rate) for rate in frame["rate_hz"].drop_nulls()), "")
    cost = cells.filled(frame, ["net_watts_per_waiter", "waiter_cpu_share"])[:1]
    in_cycles = cells.filled(frame, ["cycles_per_call", "published_cycles"])
    step = ["cycles_per_call"] if in_cycles else cells.filled(frame, ["ns_per_call"])
    titles = dict.fromkeys(step, f"Latency of one {hint}")
    titles |= dict.fromkeys([*cells.filled(frame, ["latency_p50_ns"]), *cost], f"Waking from {hint}, {rate}")
    panels: list[Panel] = [
        RowsPanel(
            title,
            parts.axis(metric),
            [parts.row(record, record["group"], metric) for record in records],
            bars=True,
        )
        for metric, title in titles.items()
    ]
    if cells.filled(frame, ["best_loop"]) or not panels:
        rows = [Row(record["group"], None, text=_cheapest(record)) for record in records]
        panels.append(RowsPanel(f"Cheapest loop at {rate}", Axis("", quantity.COUNT), rows))
    caption = (
        f"What one {hint} takes on each CPU, what waiting with it costs, and the loop that costs least "
        "(within the p99 target, if one was given). Error bars are 95% intervals. Published cycles are "
        "InstLatx64's. The table of generations has every rate."
    )
    return Chart("generations", "Generations", caption, frame, panels, (2 if len(records) > 10 else 1, 4))


def _cheapest(record: Record) -> str:
    """The loop's watts follow its name where they are resolved."""
    watts = cells.estimate(record, "best_net_watts_per_waiter")
    if record["best_loop"] and watts and not watts.holds_zero:
        return f"{record['best_loop']}, {quantity.rounded(watts, quantity.WATTS).alone}"
    if record["best_loop"] and not watts:
        return f"{record['best_loop']}, by CPU time"
    return record["best_loop"] or quantity.MISSING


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
