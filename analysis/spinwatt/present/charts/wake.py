"""The figures of `wake`: the trade-off, cost against rate, latency tails and spin budgets."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from spinwatt.columns import column
from spinwatt.loop_names import HINTS
from spinwatt.present import cells, quantity
from spinwatt.present.cells import Part, Record
from spinwatt.present.charts import parts
from spinwatt.present.drawing.chart import Axis, Chart, Crossing, CrossingsPanel, Panel, PlotPanel, Trace

_MOST_CROSSINGS = 6
# Beyond these, the trade-off's panels are too small to name their points, so one is also drawn alone.
_MOST_ROOMY_RATES, _MOST_ROOMY_LOOPS = 4, 14
_FRONT_COLUMNS = {"latency_p99_ns": "pareto", "latency_p50_ns": "pareto_p50"}


def wake_charts(tables: dict[str, pl.DataFrame]) -> Iterator[Chart]:
    has_energy = bool(cells.filled(tables["wake"], ["net_watts_per_waiter"]))
    cost = "net_watts_per_waiter" if has_energy else "waiter_cpu_share"
    for part in parts.figure_parts(tables["wake"], "wake", within=["rate_hz"]):
        yield _tradeoff(part, cost)
        rates = part.frame["rate_hz"].n_unique()
        if rates > _MOST_ROOMY_RATES or (rates > 1 and part.frame["loop"].n_unique() > _MOST_ROOMY_LOOPS):
            rate = parts.usual_rate(part.frame["rate_hz"].unique())
            alone = Part(part.frame.filter(rate_hz=rate), part.settings, f"_at_one_rate{part.suffix}")
            yield _tradeoff(alone, cost)
        yield _against_rate(
            part, "joules_per_wakeup" if has_energy else cost, _rows_of(tables["break_even"], part)
        )
        tails = _rows_of(tables["latency_tails"], part).drop_nulls("latency_ns")
        if not tails.is_empty():
            yield _tails(part, tails)
        if curves := _budget_curves(part.frame):
            yield _spin_budget(part, cost, curves)


def _rows_of(frame: pl.DataFrame, part: Part) -> pl.DataFrame:
    return frame.filter(True, *(pl.col(key).eq_missing(value) for key, value in part.settings.items()))


def _blocks(frame: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    blocks = cells.split(frame, ["rate_hz"])
    rates = [quantity.brief(block.settings["rate_hz"], quantity.PER_SECOND) for block in blocks]
    for rate, block in zip(rates, blocks, strict=True):
        exact = rate if rates.count(rate) == 1 else block.text
        yield exact.replace("/s", " wakeups/s"), block.frame


def _latency_column(block: pl.DataFrame) -> str:
    """The median stands in where some loop had too few wakeups for a p99."""
    too_few = block["latency_p99_ns"].count() < block["latency_p50_ns"].count()
    return "latency_p50_ns" if too_few else "latency_p99_ns"


def _plane_chart(name: str, title: str, text: str, part: Part, cost: str, panels: list[Panel]) -> Chart:
    latencies = list(dict.fromkeys(_latency_column(block) for _, block in _blocks(part.frame)))
    median = "Where there were too few wakeups for a p99, the axis shows the median." * (
        "latency_p50_ns" in latencies
    )
    caption = parts.caption(part.frame, "wake", [cost, latencies[0]] if not median else [cost], text, median)
    data = parts.data(part.frame, "wake", [*latencies, cost, *(_FRONT_COLUMNS[name] for name in latencies)])
    return Chart(name + part.suffix, title, caption, data, panels, parts.grid_columns(len(panels)), part.text)


def _tradeoff(part: Part, cost: str) -> Chart:
    panels: list[Panel] = []
    for title, block in _blocks(part.frame):
        latency = _latency_column(block)
        points, front = [], []
        for record in block.sort(
            _FRONT_COLUMNS[latency], descending=True, nulls_last=True, maintain_order=True
        ).iter_rows(named=True):
            if point := parts.point(record, latency, cost):
                points.append(point)
                front += [(point.x.value, point.y.value)] if record[_FRONT_COLUMNS[latency]] else []
        traces = [Trace(sorted(front), kind="front")] if len(front) > 1 else []
        panels.append(
            PlotPanel(title, parts.axis(latency, log=True), parts.axis(cost), points, traces, labelled=True)
        )
    title = f"Latency against {'power' if 'watts' in cost else 'CPU share'}"
    text = "Lower left is better. The Pareto front joins the loops that no other beats on both axes."
    return _plane_chart("tradeoff", title, text, part, cost, panels)


def _against_rate(part: Part, metric: str, break_even: pl.DataFrame) -> Chart:
    data = parts.data(part.frame, "wake", [metric])
    if part.frame["rate_hz"].n_unique() == 1:
        ((rate, _),) = _blocks(part.frame)
        rows = replace(parts.loops_panel(part.frame, metric, log=True), title=rate)
        caption = parts.caption(part.frame, "wake", [metric])
        return Chart(metric + part.suffix, column(metric).label, caption, data, [rows], (1, 1), part.text)
    plot = parts.lines_panel(part.frame, "", "rate_hz", metric, log=True)
    panels: list[Panel] = [plot]
    text = "Lines only join the measured rates, and skip unresolved values. " + parts.NUDGED
    # Most readers start from a plain spin on the hint, or from blocking, so those crossings come first.
    usual = sum(pl.col(name).is_in(HINTS) * 2 + (pl.col(name) == "futex") for name in ("loop_a", "loop_b"))
    marked = (
        break_even.sort(usual, descending=True, maintain_order=True)
        .head(_MOST_CROSSINGS)
        .sort("rate_hz", maintain_order=True)
    )
    if crossings := [crossing for record in marked.iter_rows(named=True) if (crossing := _crossing(record))]:
        panels.append(CrossingsPanel("Break-even rates (cheaper below → cheaper above)", plot.x, crossings))
        marks = marked.select("loop_a", "loop_b", "rate_hz", "rate_hz_lo", "rate_hz_hi", "flags")
        data = pl.concat([data, marks], how="diagonal_relaxed")
        text += (
            f" Dashed rules mark break-even rates: {marked.height} of the {break_even.height} in the table."
        )
    caption = parts.caption(part.frame, "wake", [metric], text)
    return Chart(
        metric + part.suffix, f"{column(metric).label} against rate", caption, data, panels, (1, 1), part.text
    )


def _crossing(record: Record) -> Crossing | None:
    rate = cells.estimate(record, "rate_hz")
    if rate is None:
        return None
    shown = quantity.brief(rate.value, quantity.PER_SECOND, 2)
    return Crossing(rate, f"{record['loop_a']} → {record['loop_b']} at {shown}")


def _tails(part: Part, tails: pl.DataFrame) -> Chart:
    x, y = parts.axis("latency_ns", log=True), Axis("Wakeups that took longer", quantity.PERCENT, log=True)
    panels: list[Panel] = []
    for title, block in _blocks(tails):
        traces = [
            Trace(
                [
                    (ns, 1 - quantile)
                    for quantile, ns in rows.select("quantile", "latency_ns").sort("quantile").rows()
                ],
                str(loop),
                "curve",
            )
            for (loop,), rows in block.group_by("loop", maintain_order=True)
        ]
        panels.append(PlotPanel(title, x, y, [], traces))
    text = "Each curve ends at the highest quantile that its wakeups support. The CSV has the intervals."
    data = parts.data(tails, "wake", ["quantile", "latency_ns"])
    caption = parts.caption(tails, "wake", [], text)
    return Chart(
        "latency_tails" + part.suffix,
        "Latency tails",
        caption,
        data,
        panels,
        parts.grid_columns(len(panels)),
        part.text,
    )


def _budget_curves(frame: pl.DataFrame) -> list[dict[str, str | None]]:
    """For each family with several budgets: its loops in order, each with its budget as written.

    No budget at all is the later stages alone, and an endless one the first stage alone.
    """
    curves = []
    for budget in ("budget_ns", "budget_checks"):
        members = (
            frame.drop_nulls(budget)
            .unique("loop", keep="first", maintain_order=True)
            .sort(budget, maintain_order=True)
        )
        for (family,), rows in members.group_by("loop_family", maintain_order=True):
            before, _, after = str(family).partition(":*")
            budgets = {loop: loop[len(before) + 1 : len(loop) - len(after)] for loop in rows["loop"]}
            if len(budgets) > 1:
                ends = after.removeprefix("+").removesuffix(":1x"), before
                curves.append({ends[0]: "0"} | budgets | {ends[1]: "∞"})
    return curves


def _spin_budget(part: Part, cost: str, curves: list[dict[str, str | None]]) -> Chart:
    budgets = {loop: budget for curve in curves for loop, budget in curve.items()}
    shown = Part(part.frame.filter(pl.col("loop").is_in(list(budgets))), part.settings, part.suffix)
    panels: list[Panel] = []
    for title, block in _blocks(shown.frame):
        latency = _latency_column(block)
        found = (
            parts.point(record, latency, cost, budgets[record["loop"]])
            for record in block.iter_rows(named=True)
        )
        points = {point.loop: point for point in found if point}
        paths = [
            [(points[loop].x.value, points[loop].y.value) for loop in curve if loop in points]
            for curve in curves
        ]
        traces = [Trace(path) for path in paths if len(path) > 1]
        panels.append(
            PlotPanel(
                title,
                parts.axis(latency, log=True),
                parts.axis(cost),
                list(points.values()),
                traces,
                labelled=True,
            )
        )
    text = (
        "A line joins the loops that differ only in how long they spin first, from never (0) to for ever (∞)."
    )
    return _plane_chart("spin_budget", "The curve that a spin budget traces", text, shown, cost, panels)
