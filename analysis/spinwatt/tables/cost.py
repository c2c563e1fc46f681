"""The `cost` table, and what a fixed count of pauses lasts on each CPU generation."""

import polars as pl

from spinwatt.flags import joined_flags
from spinwatt.results import Run
from spinwatt.stats.intervals import bounds, effect, is_unresolved
from spinwatt.tables.cells import CPUS_BUSY, WAITER_CPU_SHARE, finish, summarise
from spinwatt.tables.published import GENERATIONS, SOURCE, published_cycles

_STEP_NS = pl.col("step_ns")
# Cycles for each nanosecond of wall time. A thread that sleeps spends none, and the chain cannot tell.
_PMU_GHZ = pl.col("cycles") / pl.col("duration_s") / 1e9
_CHAIN_GHZ = pl.col("chain_ghz") * CPUS_BUSY.clip(0, 1)


def cost_tables(run: Run, windows: pl.DataFrame) -> dict[str, pl.DataFrame]:
    means = {
        "ns_per_call": effect(_STEP_NS),
        "ticks_per_call": effect(_STEP_NS * run.manifest["clock"]["ticks_per_second"] / 1e9),
        "cycles_per_call": effect(_STEP_NS * pl.coalesce(_PMU_GHZ, _CHAIN_GHZ)),
        "overshoot_ns": effect(_STEP_NS - pl.col("requested_ns")),
        "joules_per_call": effect(pl.col("net_watts") * _STEP_NS / 1e9),
        "waiter_cpu_share": WAITER_CPU_SHARE,
        "net_watts": effect(pl.col("net_watts")),
    }
    by_chain = _PMU_GHZ.is_null() & _CHAIN_GHZ.is_not_null()
    windows = windows.with_columns(joined_flags(pl.col("flags"), cycles_from_chain=by_chain))
    requests = windows.group_by("cell").agg(pl.col("requested_ns").max())
    cells = summarise(windows, means).join(requests, on="cell")
    cpu_id = run.manifest["host"]["cpu_id"]
    published = [published_cycles(cpu_id, *cell) for cell in cells.select("core_type", "loop").iter_rows()]
    cells = cells.with_columns(published_cycles=pl.Series(published, dtype=pl.Float64))

    cost = finish(cells, run, "cost", time_unresolved=is_unresolved("ns_per_call"))
    pause = cost.filter(pl.col("cycles_per_call") > 0, pl.col("ns_per_call") > 0, loop="pause").head(1)
    if pause.is_empty():
        return {"cost": cost}
    return {"cost": cost, "pause_generations": _pause_generations(run, pause)}


def _pause_generations(run: Run, pause: pl.DataFrame) -> pl.DataFrame:
    host = run.manifest["host"]
    # Time that the thread spent off its CPU says nothing about the clock.
    on_cpu_ns = pause["ns_per_call"].item() * (pause["waiter_cpu_share"].item() or 1)
    ns_per_cycle = on_cpu_ns / pause["cycles_per_call"].item()
    per_thousand = zip(bounds("cycles_per_call"), bounds("ns_per_1000_pauses"), strict=True)
    measured = pause.select(
        pl.lit(str(host.get("microarchitecture") or host["cpu_model"])).alias("microarchitecture"),
        pl.lit("measured").alias("source"),
        *bounds("cycles_per_call"),
        *((pl.col(one) * 1000 * ns_per_cycle).alias(thousand) for one, thousand in per_thousand),
        "flags",
    )
    published = pl.DataFrame(
        {
            "microarchitecture": [generation.name for generation in GENERATIONS],
            "cycles_per_call": [float(generation.pause_cycles) for generation in GENERATIONS],
        }
    ).with_columns(
        source=pl.lit(SOURCE),
        ns_per_1000_pauses=pl.col("cycles_per_call") * 1000 * ns_per_cycle,
        flags=pl.lit(""),
    )
    return pl.concat([measured, published], how="diagonal")
