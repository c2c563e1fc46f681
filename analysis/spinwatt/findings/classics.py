"""Sentences about `cost`, `neighbor`, `storm` and `pool`."""

from collections.abc import Iterator

import polars as pl

from spinwatt.flags import has_flag
from spinwatt.loop_names import HINTS
from spinwatt.selection import first, highest, lowest
from spinwatt.words import amount, counted, energy_text, flags_of, listed, value_of, with_interval

_PLACES = {"same-cpu": "on its CPU", "smt": "on its SMT sibling", "same-l3": "on another core"}


def cost(rows: pl.DataFrame) -> Iterator[str]:
    rows = rows.drop_nulls("ns_per_call")
    if hint := first(rows.filter(pl.col("loop").is_in(HINTS))):
        text = f"One {hint['loop']} takes {with_interval(hint, 'ns_per_call')}"
        if hint["cycles_per_call"] is not None:
            how = " as estimated without a PMU" if "cycles_from_chain" in flags_of(hint) else ""
            text += f", or {value_of(hint, 'cycles_per_call')}{how}"
        if hint["published_cycles"] is not None:
            text += f"; the published figure for this CPU is {value_of(hint, 'published_cycles')}"
        yield text
    calls = rows.filter(pl.col("loop").is_in(["sched_yield", "select0", "sleep=0"]))
    shown = calls if hint or len(calls) else rows
    if times := [f"{value_of(row, 'ns_per_call')} for {row['loop']}" for row in shown.iter_rows(named=True)]:
        yield f"One call takes {listed(times)}"
    if row := lowest(rows.filter(pl.col("requested_ns") > 0, pl.col("overshoot_ns_lo") > 0), "requested_ns"):
        yield f"One {row['loop']} overshoots by {with_interval(row, 'overshoot_ns')}"


def neighbor(rows: pl.DataFrame) -> Iterator[str]:
    for block in rows.drop_nulls("slowdown_ratio").partition_by("placement", maintain_order=True):
        placement = block["placement"][0]
        place = _PLACES.get(placement, f"in placement {placement}")
        worst = highest(block.filter(pl.col("slowdown_ratio_lo") > 1), "slowdown_ratio")
        mildest = lowest(block, "slowdown_ratio")
        if not (worst and mildest):
            yield f"This run resolves no slowdown of the worker by a waiter {place}"
            continue
        slowdown = with_interval(worst, "slowdown_ratio")
        text = f"With {worst['loop']} {place}, the worker takes {slowdown} times as long as alone"
        if mildest != worst:
            text += f"; with {mildest['loop']}, {with_interval(mildest, 'slowdown_ratio')} times"
        yield text


def storm(rows: pl.DataFrame) -> Iterator[str]:
    if row := highest(rows, "calls_per_s"):
        threads = counted(row["threads"], "thread")
        yield f"The storm peaks at {with_interval(row, 'calls_per_s')}, with {threads} in {row['loop']}"
    timed = rows.drop_nulls("throughput_kept").filter(timer="process")
    fitting = timed.filter(~has_flag("oversubscribed"))
    busiest_first = (fitting if len(fitting) else timed).sort(-pl.col("calls_per_s"), maintain_order=True)
    if row := highest(busiest_first, "threads"):
        doubt = ", which is no resolved change" if "timer_unresolved" in flags_of(row) else ""
        yield (
            f"A process-wide profiling timer leaves {counted(row['threads'], 'thread')} in {row['loop']} "
            f"{with_interval(row, 'throughput_kept', '%')} of the calls a second{doubt}"
        )


def pool(rows: pl.DataFrame) -> Iterator[str]:
    crowded = rows.filter(threads=rows["threads"].max())
    block = crowded.filter(task_ns=crowded["task_ns"].min())
    best, worst = highest(block, "tasks_per_s"), lowest(block, "tasks_per_s")
    if not (best and worst):
        return
    text = f"With {counted(best['threads'], 'thread')} and {amount(best['task_ns'], 'ns')} tasks, "
    if best == worst:
        text += f"{best['loop']} finishes {with_interval(best, 'tasks_per_s')}"
    else:
        text += f"throughput ranges from {with_interval(worst, 'tasks_per_s')} with {worst['loop']} "
        text += f"to {with_interval(best, 'tasks_per_s')} with {best['loop']}"
        if best["tasks_per_s_lo"] is None or best["tasks_per_s_lo"] <= (worst["tasks_per_s_hi"] or 0):
            text += ", a difference that may be noise"
    if thrifty := lowest(block.filter(~has_flag("unresolved", "below_baseline")), "joules_per_task"):
        text += f". With {thrifty['loop']} a task costs {energy_text(thrifty, 'joules_per_task')}"
        text += ", the lowest estimate" if len(block) > 1 else ""
    yield text
