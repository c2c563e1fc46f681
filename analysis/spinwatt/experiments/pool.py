"""`pool`: workers that back off from one queue's lock."""

from collections.abc import Iterator

import polars as pl

from spinwatt.derive.cells import CPUS_BUSY, finish, summarise
from spinwatt.derive.verdicts import ranking
from spinwatt.experiments.common import TASKS_PER_S, Common
from spinwatt.model.chart import Chart
from spinwatt.model.columns import Key
from spinwatt.model.experiment import Experiment, Layout, Methods, Raw, Tables
from spinwatt.model.flags import Flags, has_flag
from spinwatt.model.run import Run
from spinwatt.model.words import counted
from spinwatt.present.charts import parts
from spinwatt.present.numbers import amount, energy_text, with_interval
from spinwatt.present.verdicts import leader_text
from spinwatt.stats.intervals import Mean

_MEANS = {
    "tasks_per_s": Mean(TASKS_PER_S),
    "joules_per_task": Mean(pl.col("net_watts"), TASKS_PER_S),
    "cpus_busy": Mean(CPUS_BUSY),
    "net_watts": Mean(pl.col("net_watts")),
}
_SHOWN = ("tasks_per_s", "cpus_busy", "package_watts", "joules_per_task")


class Pool(Experiment):
    name, role, baseline = "pool", "worker", "idle"
    threads = Common.threads
    task_ns = Key("Task size", "ns", dtype=pl.Int64, phrase="{} tasks")
    chooses_core_type = False  # It follows from the number of threads.
    raw = (Raw("tasks"),)
    needed = ("threads", "task_ns", "tasks")

    layouts = (Layout(name, "A thread pool's back-off", _SHOWN, names=("loop", "threads")),)
    compared, compared_along = ("tasks_per_s", "joules_per_task", "net_watts"), "threads"

    def tables(self, run: Run, windows: pl.DataFrame) -> Tables:
        no_progress = Common.no_progress.where(pl.col("tasks_per_s") == 0)
        return {"pool": finish(self, summarise(self, windows, _MEANS), run, no_progress)}

    def charts(self, tables: Tables) -> Iterator[Chart]:
        text = "Workers take tasks from one locked queue, and back off with the loop."
        has_energy = tables["pool"]["joules_per_task"].count() > 0
        is_log = {"tasks_per_s": True} | ({"joules_per_task": True} if has_energy else {"cpus_busy": False})
        return parts.sweep_charts(self, tables["pool"], "threads", "task_ns", text, is_log)

    def findings(self, rows: pl.DataFrame, tables: Tables) -> Iterator[str]:
        crowded = rows.filter(threads=rows["threads"].max())
        block = crowded.filter(task_ns=crowded["task_ns"].min())
        if not (quickest := ranking(block, "tasks_per_s")):
            return
        best = quickest.best
        text = f"With {counted(best['threads'], 'thread')} and {amount(best['task_ns'], 'ns')} tasks, "
        if block["tasks_per_s"].count() > 1:
            text += f"{leader_text(quickest, 'the highest throughput')}: "
        is_named = bool(quickest.worse) and len(quickest.contenders) == 1
        text += f"{'it' if is_named else best['loop']} finishes {with_interval(best, 'tasks_per_s')}"
        for worst in quickest.worse[-1:]:
            text += f", and {worst['loop']} only {with_interval(worst, 'tasks_per_s')}"
        if thrifty := ranking(block.filter(~has_flag(Flags.below_baseline)), "joules_per_task"):
            has_rivals = len(thrifty.contenders) + len(thrifty.worse) > 1
            text += f". There, {leader_text(thrifty, 'the lowest energy')}: with" if has_rivals else ". With"
            text += f" {thrifty.best['loop']} a task costs {energy_text(thrifty.best, 'joules_per_task')}"
        yield text

    def methods(self, run: Run, table: pl.DataFrame) -> Methods:
        return Methods(
            "workers took tasks from one queue behind a test-and-test-and-set lock, and backed off with "
            "the loop"
        )
