"""Each cell's main metrics as ratios to the same cell of the reference group."""

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.flags import joined_flags
from spinwatt.stats.contrasts import ratio, renamed
from spinwatt.stats.intervals import bounds, is_unresolved
from spinwatt.tables.cells import COUNTS

METRICS = {
    "wake": (
        "latency_p50_ns",
        "latency_p99_ns",
        "net_watts_per_waiter",
        "joules_per_wakeup",
        "waiter_cpu_share",
    ),
    "cost": ("ns_per_call", "cycles_per_call", "joules_per_call"),
    "neighbor": ("slowdown_ratio", "waiter_cpu_share", "joules_per_task"),
    "storm": ("calls_per_s", "cpus_busy", "net_watts"),
    "pool": ("tasks_per_s", "joules_per_task", "net_watts"),
}
# These say what was asked of a loop, so two cells that differ in one are never the same cell.
_WORKLOAD = {
    "wake": ("rate_hz",),
    "cost": (),
    "neighbor": ("placement",),
    "storm": ("threads", "timer", "pinned"),
    "pool": ("threads", "task_ns"),
}


def is_energy(metric: str) -> bool:
    return "watts" in metric or "joules" in metric


def with_ratios(table: pl.DataFrame, experiment: str, reference: str) -> pl.DataFrame:
    metrics = METRICS[experiment]
    base = table.filter(group=reference)
    # A setting that the reference sweeps must match. Any other may differ, and is flagged if it does.
    workload = _WORKLOAD[experiment]
    variety = base.group_by("loop", *workload).agg(pl.exclude("loop", *workload).n_unique())
    swept = [key for key in KEYS[experiment] if key not in workload and (variety[key] > 1).any()]
    matched = [*workload, *swept]
    loose = [key for key in KEYS[experiment] if key not in matched]
    base = base.select(
        "loop",
        *matched,
        pl.col("meter", *loose).name.prefix("base_"),
        *(end for metric in metrics for end in renamed(metric, f"base_{metric}")),
    )
    pairs = table.join(base, on=["loop", *matched], how="left", nulls_equal=True, maintain_order="left")

    has_base = pl.col("base_meter").is_not_null()
    differs = [pl.col(key).ne_missing(pl.col(f"base_{key}")) for key in loose]
    flags = joined_flags(
        pl.col("flags"),
        settings_differ=has_base & pl.any_horizontal(pl.lit(False), *differs),
        meter_differs=pl.col("meter") != pl.col("base_meter"),
    )
    names = [f"{metric}_ratio" for metric in metrics]
    is_other = pl.col("group") != reference
    pairs = pairs.with_columns(end for metric in metrics for end in _ratio(metric, is_other))
    pairs = pairs.with_columns(
        pl.when(is_other, pl.col(name).is_not_null()).then(~is_unresolved(name, 1)).alias(f"{name}_resolved")
        for name in names
    )
    added = [column for name in names for column in (*bounds(name), f"{name}_resolved")]
    own = table.drop("runs", *COUNTS, "flags", "sockets").columns
    return pairs.select(*own, *added, "runs", *COUNTS, flags, "sockets")


def _ratio(metric: str, is_other: pl.Expr) -> list[pl.Expr]:
    """The reference is 1 by definition, and has no interval."""
    value, low, high = ratio(metric, f"base_{metric}", f"{metric}_ratio")
    is_alike = pl.lit(True)
    if is_energy(metric):
        is_alike = (pl.col("meter") == "simulated") == (pl.col("base_meter") == "simulated")
    return [pl.when(is_alike).then(value), *(pl.when(is_alike & is_other).then(end) for end in (low, high))]
