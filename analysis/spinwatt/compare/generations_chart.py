"""How the generations table is shown: the spin hint and the cheapest loop, on each CPU of a comparison."""

import polars as pl

from spinwatt.compare.generations import BY_RATE
from spinwatt.derive.selection import filled
from spinwatt.experiments.wake.experiment import WAKE
from spinwatt.model import words
from spinwatt.model.chart import Axis, Chart, Panel, Row, RowsPanel
from spinwatt.model.experiment import Layout
from spinwatt.model.quantity import COUNT, WATTS
from spinwatt.present import cells
from spinwatt.present.charts import parts
from spinwatt.present.numbers import MISSING, alone


def at_one_rate(generations: pl.DataFrame) -> pl.DataFrame:
    """A row for each group, at the rate that most groups share. A group without it keeps only its cost."""
    if not generations["rate_hz"].count():
        return generations
    rate = parts.usual_value(generations, "rate_hz")
    rows = []
    for group in generations.partition_by("group", maintain_order=True):
        at_rate = group.filter(pl.col("rate_hz") == rate)
        rows.append(at_rate if at_rate.height else group.head(1).drop(BY_RATE))
    return pl.concat(rows, how="diagonal").select(generations.columns)


GENERATIONS_LAYOUT = Layout(
    "generations",
    "Generations",
    ("cycles_per_call", "latency_p50_ns", "net_watts_per_waiter", "best_loop", "best_verdict"),
    ("published_cycles", "ns_per_call", "latency_p99_ns", "best_net_watts_per_waiter", "best_latency_p99_ns"),
    names=("group", "loop"),
    keys=tuple(WAKE.keys),
    in_terminal=at_one_rate,
)


def generations_chart(generations: pl.DataFrame) -> Chart:
    frame = at_one_rate(generations)
    records = list(frame.iter_rows(named=True))
    hints = frame["loop"].drop_nulls().unique(maintain_order=True).to_list() or ["pause"]
    hint = " or ".join(hints)
    rate = next((cells.phrase("rate_hz", rate) for rate in frame["rate_hz"].drop_nulls()), "")
    cost = filled(frame, ["net_watts_per_waiter", "waiter_cpu_share"])[:1]
    in_cycles = filled(frame, ["cycles_per_call", "published_cycles"])
    step = ["cycles_per_call"] if in_cycles else filled(frame, ["ns_per_call"])
    titles = dict.fromkeys(step, f"Latency of one {hint}")
    titles |= dict.fromkeys([*filled(frame, ["latency_p50_ns"]), *cost], f"Waking from {hint}, {rate}")
    panels: list[Panel] = []
    for metric, title in titles.items():
        rows = [parts.row(record, record["group"], metric) for record in records]
        panels.append(RowsPanel(title, parts.axis(metric), rows, bars=True))
    if filled(frame, ["best_loop"]) or not panels:
        rows = [Row(record["group"], None, text=_cheapest(record)) for record in records]
        panels.append(RowsPanel(f"Cheapest loop at {rate}", Axis("", COUNT), rows))
    caption = (
        f"What one {hint} takes on each CPU, what waiting with it costs, and the loop that costs least "
        "(within the p99 target, if one was given). Error bars are 95% intervals. Published cycles are "
        "InstLatx64's. The table of generations has every rate."
    )
    if shared := cells.constant_settings(frame.drop_nulls("rate_hz"), WAKE.settings):
        caption += f" All runs: {cells.phrases(shared)}."
    return Chart("generations", "Generations", caption, frame, panels, (2 if len(records) > 10 else 1, 4))


def _cheapest(record: words.Row) -> str:
    """The loop's watts follow its name where they are resolved."""
    watts = cells.estimate(record, "best_net_watts_per_waiter")
    if record["best_verdict"] == "undecided":
        return f"{record['best_loop']} so far: undecided" if record["best_loop"] else "undecided"
    if record["best_loop"] and watts and not watts.holds(0):
        return f"{record['best_loop']}, {alone(watts, WATTS)}"
    if record["best_loop"] and not watts:
        return f"{record['best_loop']}, by CPU time"
    return record["best_loop"] or MISSING
