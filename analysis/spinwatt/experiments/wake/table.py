"""The `wake` table, with its Pareto fronts, and the latency tails behind it."""

import polars as pl

from spinwatt.derive.cells import CPUS_BUSY, finish, histograms, identity, in_order, summarise
from spinwatt.derive.windows import KEPT
from spinwatt.experiments.wake.columns import SPOILS_LATENCY, WakeFlags
from spinwatt.experiments.wake.latencies import wakeup_buckets
from spinwatt.model.experiment import Experiment, Tables
from spinwatt.model.flags import has_flag, joined_flags
from spinwatt.model.loop_names import first_budget
from spinwatt.model.run import Run
from spinwatt.stats.contrasts import difference, renamed
from spinwatt.stats.intervals import Mean
from spinwatt.stats.quantiles import quantiles

_LATENCIES = {"latency_p50_ns": 0.5, "latency_p90_ns": 0.9, "latency_p99_ns": 0.99, "latency_p999_ns": 0.999}
TAIL_QUANTILES = (
    *(0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.93, 0.95, 0.97, 0.98),
    *(0.99, 0.993, 0.995, 0.997, 0.998, 0.999, 0.9995, 0.9998, 0.9999, 0.99999),
)

LEAST_CARRIED = 0.95
"""The share of its rate that a cell must be sent."""

_WAKEUPS = pl.col("wakeups")
_WAKEUPS_PER_S = _WAKEUPS / pl.col("duration_s")
COSTS = {
    "net_watts_per_waiter": Mean(pl.col("net_watts") / pl.col("waiters")),
    "waiter_cpu_share": Mean(CPUS_BUSY / pl.col("waiters")),
}
_MEANS = {
    **COSTS,
    "achieved_rate_hz": Mean(pl.col("signals") / pl.col("waiters"), pl.col("duration_s")),
    "joules_per_wakeup": Mean(pl.col("net_watts"), _WAKEUPS_PER_S),
    "gross_joules_per_wakeup": Mean(pl.col("package_watts"), _WAKEUPS_PER_S),
    "waker_ns_per_wakeup": Mean(pl.col("waker_busy_ns"), _WAKEUPS),
    "context_switches_per_wakeup": Mean(pl.col("context_switches"), _WAKEUPS),
    "cycles_per_wakeup": Mean(pl.col("cycles"), _WAKEUPS),
    "instructions_per_wakeup": Mean(pl.col("instructions"), _WAKEUPS),
}


def ranked_by(wake: pl.DataFrame) -> str:
    """The column that stands for a loop's cost: watts if there are any, else CPU time."""
    return "net_watts_per_waiter" if wake["net_watts_per_waiter"].count() else "waiter_cpu_share"


def lowest_tier(block: pl.DataFrame, name: str) -> pl.DataFrame:
    """The loop with the lowest value and those that the intervals cannot tell from it, quickest first.

    Where values are within the noise, the lowest estimate is only the luckiest.
    """
    known = block.filter(pl.col(name).is_not_null())
    least = known.sort(name, "loop").head(1).select(renamed(name, "least"))
    is_higher = difference(name, "least", "gap")[1] > 0
    tier = known.join(least, how="cross").filter(~is_higher.fill_null(pl.col(name) > pl.col("least")))
    return tier.select(block.columns).sort("latency_p99_ns", "latency_p50_ns", "loop", nulls_last=True)


def wake_tables(wake: Experiment, run: Run, windows: pl.DataFrame) -> Tables:
    kept = windows.filter(KEPT)
    tails = quantiles(wakeup_buckets(run, windows), TAIL_QUANTILES)
    lateness = quantiles(histograms(run, kept, "waker_late"), [0.99])

    totals = kept.group_by("cell").agg(pl.col("wakeups", "coalesced").sum())
    cells = windows.select("cell").unique().join(totals, on="cell", how="left")
    points = {name: tails.filter(quantile=share) for name, share in _LATENCIES.items()}
    for name, own in (points | {"waker_late_p99_ns": lateness}).items():
        cells = cells.join(own.select("cell", *renamed("ns", name)), on="cell", how="left")
    cells = _with_load_flags(cells.join(summarise(wake, windows, _MEANS), on="cell"), kept, run)
    cells = with_fronts(cells, ["block"])
    cells = cells.join(_budgets(cells["loop"].unique()), on="loop")

    few_samples = pl.col("latency_p99_ns").is_null() & (pl.col("rounds") > 0) & ~has_flag(*SPOILS_LATENCY)
    flags = _blurred("latency_p50_ns", run), WakeFlags.few_samples.where(few_samples)
    return {"wake": finish(wake, cells, run, *flags), "latency_tails": _tails_table(wake, run, cells, tails)}


def with_fronts(cells: pl.DataFrame, block: list[str]) -> pl.DataFrame:
    """Marks the loops that no other of their block beats in both cost and latency."""
    cost = ranked_by(cells)
    cells = cells.with_row_index("row")
    for mark, latency in {"pareto": "latency_p99_ns", "pareto_p50": "latency_p50_ns"}.items():
        points = cells.select("row", *block, cost=cost, latency=latency).drop_nulls(["cost", "latency"])
        dearer, slower = pl.col("cost") - pl.col("cost_right"), pl.col("latency") - pl.col("latency_right")
        is_beaten = (dearer >= 0) & (slower >= 0) & ((dearer > 0) | (slower > 0))
        rivals = points.join(points, on=block, nulls_equal=True).group_by("row")
        marks = rivals.agg(is_beaten.any().not_().alias(mark))
        cells = cells.drop(mark, strict=False).join(marks, on="row", how="left")
    return cells.sort("row").drop("row")


def _with_load_flags(cells: pl.DataFrame, kept: pl.DataFrame, run: Run) -> pl.DataFrame:
    sent_hz = pl.col("signals") / pl.col("waiters") / pl.col("duration_s")
    # Each round replays another slice of a trace, whose rate shows in the window that sent the most.
    slices = run.last_tries.filter(arrival="trace").group_by("block", "round").agg(slice_hz=sent_hz.max())
    is_short = sent_hz.sum() < LEAST_CARRIED * pl.coalesce("slice_hz", "rate_hz").sum()
    # Format 1 raised waker_behind at a fixed millisecond, which says nothing about the load.
    is_behind = (has_flag(WakeFlags.waker_behind).mean() > 0.5) & (run.manifest["format_version"] > 1)
    loads = kept.join(slices, on=["block", "round"], how="left").group_by("cell")
    short = loads.agg(short=is_short | is_behind).filter("short")
    fell_short = pl.col("cell").is_in(short["cell"].implode())
    piled_up = WakeFlags.mostly_coalesced.where(pl.col("coalesced") > _WAKEUPS / 2)
    return cells.with_columns(joined_flags("flags", WakeFlags.load_not_carried.where(fell_short), piled_up))


def _blurred(latency_ns: str, run: Run) -> pl.Expr:
    """Two readings one step apart may be any time from nothing to two steps apart."""
    resolution_ns = run.manifest["clock"]["resolution_ns"]
    return WakeFlags.below_clock_resolution.where(pl.col(latency_ns) < 1.5 * resolution_ns)


def _budgets(loops: pl.Series) -> pl.DataFrame:
    schema = {"loop": str, "loop_family": str, "budget_ns": float, "budget_checks": float}
    return pl.DataFrame([(loop, *first_budget(loop)) for loop in loops], schema=schema, orient="row")


def _tails_table(wake: Experiment, run: Run, cells: pl.DataFrame, tails: pl.DataFrame) -> pl.DataFrame:
    keys = ["loop", *wake.keys]
    rows = in_order(wake, cells.select("cell", *keys, "flags").join(tails, on="cell"), "quantile")
    flags = joined_flags("flags", _blurred("ns", run))
    return rows.select(*identity(run), *keys, "quantile", *renamed("ns", "latency_ns"), flags)
