"""Joins a run's raw files into one row for each window of a cell, beside that round's baselines."""

import polars as pl

from spinwatt.derive.disturbed import dated_energy, judged_windows
from spinwatt.derive.sockets import table_sockets
from spinwatt.model.experiment import Experiment
from spinwatt.model.flags import NOISY, Flags, all_flags, has_flag, joined_flags, only_flags
from spinwatt.model.run import Run
from spinwatt.stats.intervals import ordered_sum

EVENTS = ("cpu_time_ns", "context_switches", "migrations", "cycles", "instructions")
CONDITIONS = ("effective_mhz", "deep_idle_share", "package_deep_idle_share")
METER_WATTS = pl.when(pl.col("duration_s") > 0).then(pl.col("joules") / pl.col("duration_s"))
KEPT = ~pl.col("dropped")
_BLOCK = ["block", "round"]
_SAME_AS_IDLE = ["governor", "idle_latency_us", "round", "awake_in_idle"]


def cell_windows(run: Run, experiment: Experiment, strict: bool) -> pl.DataFrame:
    """`cell` numbers the cells. `dropped` marks the windows that no metric may use."""
    is_idle, count = pl.col("kind") == "idle", experiment.control_count
    windows = judged_windows(run, strict).filter(is_idle | (pl.col("experiment") == experiment.name))
    windows = windows.with_columns(
        # Where the keeper is in the controls, idle power is that of a host at rest.
        awake_in_idle=pl.when(is_idle | (experiment.baseline == "idle")).then("awake_cpus"),
        per_s=pl.col(count) / pl.col("duration_s") if count else pl.lit(None, pl.Float64),
    )
    is_asleep = experiment.wakes_another_socket & pl.col("awake_cpus").is_null() & _is_metered(run)
    cells = windows.filter(kind="cell").with_columns(
        joined_flags("flags", Flags.socket_asleep_in_control.where(is_asleep)),
        cell=pl.struct("block", "loop").rank("dense"),
    )
    cells, power = _with_power(run, experiment, cells)
    baselines = windows.filter(KEPT).drop("sockets").with_columns(only_flags(*NOISY))
    baselines = baselines.join(power, on="window_id", how="left")
    controls = windows.filter(KEPT, pl.col("per_s").is_not_null(), kind="control").group_by(_BLOCK)

    cells = (
        cells.pipe(_with_baseline, baselines, "control", _BLOCK)
        .pipe(_with_baseline, baselines, "idle", _SAME_AS_IDLE)
        .join(controls.agg(control_per_s=ordered_sum(pl.col("per_s")) / pl.len()), on=_BLOCK, how="left")
        .join(_counters(run, experiment.role), on="window_id", how="left")
        .join(_wide(run.conditions, "quantity", CONDITIONS), on="window_id", how="left")
    )
    watts, baseline_watts = pl.col("package_watts"), pl.col(f"{experiment.baseline}_watts")
    flags = joined_flags(
        *("flags", "counter_flags", "control_flags", f"{experiment.baseline}_flags"),
        Flags.simulated.where(run.manifest["meter"] == "simulated"),
        Flags.no_baseline.where(watts.is_not_null() & baseline_watts.is_null()),
        Flags.no_baseline.where(pl.col("control_per_s").is_null() & bool(count)),
    )
    return cells.with_columns(flags, net_watts=watts - baseline_watts).sort("window_id")


def idle_windows(run: Run, strict: bool) -> pl.DataFrame:
    at_rest = judged_windows(run, strict).filter(pl.col("awake_cpus").is_null(), kind="idle")
    return _with_power(run, None, at_rest)[0]


def _is_metered(run: Run) -> bool:
    return bool(run.manifest["meter"] != "none")


def _with_power(
    run: Run, experiment: Experiment | None, rows: pl.DataFrame
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The windows with their power, and every window's power on the same sockets.

    It turns `sockets` from those that a window used into those that its power is summed over.
    """
    sockets = table_sockets(run, experiment)
    needed = pl.Series("sockets", [sockets.needed_by(used) for used in rows["sockets"]], dtype=pl.String)
    power = _power(dated_energy(run), needed.drop_nulls().unique())
    flags = joined_flags(
        "flags",
        "meter_flags",
        Flags.socket_unmetered.where(sockets.one_is_unmetered),
        Flags.meter_fault.where(pl.col("package_watts").is_null() & _is_metered(run)),
    )
    rows = rows.with_columns(needed).join(power, on=["window_id", "sockets"], how="left")
    return rows.with_columns(flags), power


def _power(energy: pl.DataFrame, socket_lists: pl.Series) -> pl.DataFrame:
    """Watts of every window on each list of sockets."""
    used = pl.col("sockets").str.split(";").cast(pl.List(pl.Int64))
    in_use = socket_lists.to_frame().with_columns(used=used)
    readings = energy.filter(pl.col("domain").is_in(["package", "dram"])).join(in_use, how="cross")
    is_whole_host = pl.col("socket").is_null()
    readings = readings.filter(is_whole_host | pl.col("used").list.contains(pl.col("socket")))
    readings = readings.with_columns(
        watts=METER_WATTS,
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
    # Without a meter, a noisy baseline spoils nothing but what is measured against its count.
    noise = rows.filter(watts.is_not_null() | pl.col("per_s").is_not_null()).group_by(same)
    flags = noise.agg(all_flags(pl.col("flags")).alias(f"{kind}_flags"))
    return cells.join(flags, on=same, how="left", nulls_equal=True)


def _counters(run: Run, role: str) -> pl.DataFrame:
    counted = run.counters.filter(pl.col("event").is_in(EVENTS), role=role)
    # Counters that are open cost time at each context switch, so a row says when they were kept shut.
    shown = counted.filter(pl.col("value").is_not_null() | has_flag(Flags.not_permitted, Flags.counters_off))
    flags = shown.group_by("window_id").agg(counter_flags=all_flags(pl.col("flags")))
    return _wide(counted, "event", EVENTS).join(flags, on="window_id", how="left")


def _wide(rows: pl.DataFrame, name: str, wanted: tuple[str, ...]) -> pl.DataFrame:
    values = {each: pl.col("value").filter(pl.col(name) == each).first() for each in wanted}
    return rows.group_by("window_id").agg(**values)
