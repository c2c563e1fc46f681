"""Joins a run's raw files into one row for each window of a cell, beside that round's baselines."""

import polars as pl

from spinwatt.flags import INVALID, NOISY, all_flags, has_flag, joined_flags, only_flags
from spinwatt.results import Run
from spinwatt.stats.intervals import ordered_sum
from spinwatt.tables.sockets import table_sockets

EVENTS = ("cpu_time_ns", "context_switches", "migrations", "cycles", "instructions")
CONDITIONS = ("effective_mhz", "deep_idle_share", "package_deep_idle_share")
WATTS = pl.when(pl.col("duration_s") > 0).then(pl.col("joules") / pl.col("duration_s"))
HAS_CONTROLS = pl.col("experiment").is_in(["wake", "cost", "neighbor"])
# In neighbor, the control is the worker alone, and the worker's energy is part of what a task costs.
_NET_OF_CONTROL = pl.col("experiment").is_in(["wake", "cost"])
_BLOCK = ["experiment", "block", "round"]
_SAME_AS_IDLE = ["governor", "idle_latency_us", "round", "awake_in_idle"]
# The waiter of cost has no placement, and spans two sockets only where the lead's has no room for it.
_WAITS_ON_ANOTHER_SOCKET = (pl.col("placement") == "other-socket") | (
    (pl.col("experiment") == "cost") & pl.col("sockets").str.contains(";")
)


def cell_windows(run: Run, strict: bool) -> pl.DataFrame:
    """`cell` numbers the cells. `dropped` marks the windows that no metric may use."""
    windows = run.windows.with_columns(
        dropped=_is_dropped(strict),
        noisy=has_flag(*NOISY),
        tasks_per_s=pl.col("tasks") / pl.col("duration_s"),
        # Wake's keeper is in its controls, so its idle power is that of a host at rest.
        awake_in_idle=pl.when(~_NET_OF_CONTROL).then("awake_cpus"),
    )
    cells = windows.filter(kind="cell").with_columns(
        joined_flags(
            pl.col("flags"),
            socket_asleep_in_control=_WAITS_ON_ANOTHER_SOCKET
            & pl.col("awake_cpus").is_null()
            # With a sleeping waker, waking the packages is part of what is asked for.
            & pl.col("waker").ne_missing("sleep")
            & pl.lit(run.manifest["meter"] != "none"),
        ),
        cell=pl.struct("experiment", "block", "loop").rank("dense"),
    )
    cells = _on_their_tables_sockets(run, cells)
    power = _power(run.energy, cells["sockets"].unique())
    baselines = windows.filter(~pl.col("dropped")).drop("sockets").with_columns(only_flags(*NOISY))
    baselines = baselines.join(power.drop("meter_flags"), on="window_id", how="left")

    cells = (
        cells.join(power, on=["window_id", "sockets"], how="left")
        .pipe(_with_baseline, baselines, "control", _BLOCK)
        .pipe(_with_baseline, baselines, "idle", _SAME_AS_IDLE)
        .join(_control_task_rates(baselines), on=_BLOCK, how="left")
        .join(_counters(run), on="window_id", how="left")
        .join(_wide(run.conditions, "quantity", CONDITIONS), on="window_id", how="left")
    )
    baseline_watts = pl.when(_NET_OF_CONTROL).then("control_watts").otherwise("idle_watts")
    lacks_baseline = (pl.col("package_watts").is_not_null() & baseline_watts.is_null()) | (
        (pl.col("experiment") == "neighbor") & pl.col("control_tasks_per_s").is_null()
    )
    flags = joined_flags(
        *map(pl.col, ("flags", "meter_flags", "counter_flags", "control_flags")),
        pl.when(~_NET_OF_CONTROL).then("idle_flags"),
        simulated=pl.lit(run.manifest["meter"] == "simulated"),
        meter_fault=_lacks_power(run),
        no_baseline=lacks_baseline,
    )
    return cells.with_columns(flags, net_watts=pl.col("package_watts") - baseline_watts).sort("window_id")


def idle_windows(run: Run, strict: bool) -> pl.DataFrame:
    idle = run.windows.filter(pl.col("awake_cpus").is_null(), kind="idle")
    idle = idle.with_columns(dropped=_is_dropped(strict), noisy=has_flag(*NOISY))
    idle = _on_their_tables_sockets(run, idle)
    power = _power(run.energy, idle["sockets"].drop_nulls().unique())
    idle = idle.join(power, on=["window_id", "sockets"], how="left")
    return idle.with_columns(
        joined_flags(pl.col("flags"), pl.col("meter_flags"), meter_fault=_lacks_power(run))
    )


def _on_their_tables_sockets(run: Run, windows: pl.DataFrame) -> pl.DataFrame:
    """Turns `sockets` from those that a window used into those that its power is summed over."""
    parts = [windows.clear()]
    for (experiment,), own in windows.group_by("experiment", maintain_order=True):
        sockets = table_sockets(run, str(experiment))
        needed = pl.Series([sockets.needed_by(used) for used in own["sockets"]], dtype=pl.String)
        flags = joined_flags(pl.col("flags"), socket_unmetered=pl.lit(sockets.one_is_unmetered))
        parts.append(own.with_columns(flags, sockets=needed))
    return pl.concat(parts)


def _is_dropped(strict: bool) -> pl.Expr:
    return has_flag(*INVALID, *(NOISY if strict else ()))


def _lacks_power(run: Run) -> pl.Expr:
    return pl.col("package_watts").is_null() & pl.lit(run.manifest["meter"] != "none")


def _power(energy: pl.DataFrame, socket_lists: pl.Series) -> pl.DataFrame:
    """Watts of every window on each list of sockets."""
    in_use = socket_lists.to_frame().with_columns(
        used=pl.col("sockets").str.split(";").cast(pl.List(pl.Int64))
    )
    readings = energy.filter(pl.col("domain").is_in(["package", "dram"])).join(in_use, how="cross")
    is_whole_host = pl.col("socket").is_null()
    readings = readings.filter(is_whole_host | pl.col("used").list.contains(pl.col("socket")))
    readings = readings.with_columns(
        watts=WATTS,
        # A sum that lacks one of its sockets would look like a saving.
        share=pl.when(is_whole_host).then(1.0).otherwise(1 / pl.col("used").list.len()),
    )

    def total(domain: str) -> pl.Expr:
        is_known = (pl.col("domain") == domain) & pl.col("watts").is_not_null()
        is_complete = pl.col("share").filter(is_known).sum() > 0.999
        return pl.when(is_complete).then(ordered_sum(pl.col("watts").filter(is_known)))

    package_flags = pl.col("flags").filter(pl.col("domain") == "package").drop_nulls().str.join(";")
    return readings.group_by("window_id", "sockets").agg(
        package_watts=total("package"), dram_watts=total("dram"), meter_flags=package_flags
    )


def _with_baseline(cells: pl.DataFrame, baselines: pl.DataFrame, kind: str, same: list[str]) -> pl.DataFrame:
    rows, watts = baselines.filter(kind=kind), pl.col("package_watts")
    metered = rows.filter(watts.is_not_null()).group_by(*same, "sockets")
    power = metered.agg((ordered_sum(watts) / pl.len()).alias(f"{kind}_watts"))
    cells = cells.join(power, on=[*same, "sockets"], how="left", nulls_equal=True)
    # Without a meter, a noisy baseline spoils nothing but neighbor's slowdown.
    noise = rows.filter(watts.is_not_null() | pl.col("tasks").is_not_null()).group_by(same)
    return cells.join(noise.agg(all_flags().alias(f"{kind}_flags")), on=same, how="left", nulls_equal=True)


def _control_task_rates(baselines: pl.DataFrame) -> pl.DataFrame:
    controls = baselines.filter(pl.col("tasks").is_not_null(), kind="control").unique("window_id")
    return controls.group_by(_BLOCK).agg(control_tasks_per_s=ordered_sum(pl.col("tasks_per_s")) / pl.len())


def _counters(run: Run) -> pl.DataFrame:
    """The counters of the threads that run the loop under test."""
    role = pl.when(HAS_CONTROLS).then(pl.lit("waiter")).otherwise(pl.lit("worker"))
    counters = run.counters.join(run.windows.select("window_id", role=role), on=["window_id", "role"])
    counted = counters.filter(pl.col("event").is_in(EVENTS))
    # Counters that are open cost time at each context switch, so a row says when they were kept shut.
    shown = counted.filter(pl.col("value").is_not_null() | has_flag("not_permitted", "counters_off"))
    flags = shown.group_by("window_id").agg(counter_flags=all_flags())
    return _wide(counted, "event", EVENTS).join(flags, on="window_id", how="left")


def _wide(rows: pl.DataFrame, name: str, wanted: tuple[str, ...]) -> pl.DataFrame:
    values = {each: pl.col("value").filter(pl.col(name) == each).first() for each in wanted}
    return rows.group_by("window_id").agg(**values)
