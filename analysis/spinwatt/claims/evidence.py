"""For each claim, the cells that bear on it and the quantity that decides."""

import polars as pl

from spinwatt.claims.scoring import Evidence, Measurements, NotMeasured
from spinwatt.experiments.published import generation_of
from spinwatt.model.flags import Flags
from spinwatt.model.words import Row, counted
from spinwatt.present.numbers import amount

STORM_CPUS = 80
THROTTLED = ["pause:10us+sched_yield:1x", "isb:10us+sched_yield:1x"]


def shared_cpu(run: Measurements, loop: str) -> Evidence:
    cells = run.cells("neighbor", "waiter_cpu_share", loop=loop, placement="same-cpu")
    return Evidence(cells.row(0, named=True), f"A waiter in {loop} takes {{}} of the worker's CPU.")


def mean_yield(run: Measurements) -> Evidence:
    cells = run.cells("neighbor", "yield_mean_ns", loop="sched_yield", placement="same-cpu")
    return Evidence(cells.row(0, named=True), "A yield on the worker's CPU takes {} on average.")


def shortest_yield(run: Measurements) -> Evidence:
    cells = run.cells("neighbor", "yield_mean_ns", loop="sched_yield").sort("yield_min_ns", "placement")
    shortest = pl.col("yield_min_ns")
    # One shorter yield refutes the claim, so the observed minimum needs no interval.
    row = cells.with_columns(measured=shortest, measured_lo=shortest, measured_hi=shortest).row(0, named=True)
    return Evidence(row, f"The shortest yield took {{}} in placement {row['placement']}.")


def sleep_against_yield(run: Measurements) -> Evidence:
    row = run.contrast("cost", "ns_per_call", ("sleep=0", "sched_yield"), "ratio").row(0, named=True)
    times = f"{amount(row['ns_per_call'], 'ns')} against {amount(row['other'], 'ns')}"
    return Evidence(row, f"usleep(0) takes {{}} times as long as sched_yield: {times}.")


def polling_latency(run: Measurements) -> Evidence:
    loop = "spin:1000x+sleep=0:1x"
    alike = ("rate_hz", "waiters", "waker", "arrival", "placement")
    row = run.contrast("wake", "latency_p50_ns", (loop, "spin"), "ratio", *alike).row(0, named=True)
    rate = amount(row["rate_hz"], "Hz")
    return Evidence(row, f"At {rate} the median latency of {loop} is {{}} times that of spin.")


def two_unpinned_threads(run: Measurements) -> Evidence:
    cells = run.cells("storm", "cpus_busy", loop="sched_yield", threads=2, timer="none", pinned=False)
    return Evidence(cells.row(0, named=True), "Two unpinned yielding threads keep {} CPUs busy.")


def process_timer(run: Measurements, throttled: bool) -> Evidence:
    loop = THROTTLED if throttled else "sched_yield"
    cells = run.cells("storm", "throughput_kept", loop=loop, timer="process")
    # Threads contend for the timer's total only while they run at once.
    fitting = [row for row in cells.iter_rows(named=True) if not Flags.oversubscribed.is_on(row)]
    row = max(fitting or cells.to_dicts(), key=lambda row: (row["threads"], row["pinned"]))
    obstacle = None
    if row["threads"] < STORM_CPUS:
        obstacle = f"There is no verdict without {STORM_CPUS} threads on {STORM_CPUS} CPUs."
    threads = counted(row["threads"], "throttled thread" if throttled else "thread")
    return Evidence(row, f"With {threads} the timer leaves {{}} of the calls a second.", obstacle)


def backoff_gain(run: Measurements, threads: int) -> Evidence:
    row = _best_gain(run, threads)
    where = f"at {threads} threads with {amount(row['task_ns'], 'ns')} tasks"
    return Evidence(row, f"At best intel-backoff gives {{}} times the throughput of sched_yield: {where}.")


def backoff_saving(run: Measurements) -> Evidence:
    task_ns = _best_gain(run, 8)["task_ns"]
    if run.manifest["meter"] in ("none", "simulated"):
        raise NotMeasured("This run has no measured energy.")
    loops = ("sched_yield", "intel-backoff")
    row = run.contrast("pool", "net_watts", loops, "difference", threads=8, task_ns=task_ns).row(
        0, named=True
    )
    return Evidence(row, f"intel-backoff saves {{}} at 8 threads with {amount(task_ns, 'ns')} tasks.")


def windows_tick(run: Measurements) -> Evidence:
    obstacle = "The claim is about the timer of Windows: sleep.tick only imitates it."
    try:
        loops = ("sleep.tick=15.6ms", "sched_yield")
        pairs = run.contrast("pool", "tasks_per_s", loops, "ratio", "threads", "task_ns")
    except NotMeasured as lack:
        raise type(lack)(obstacle) from lack
    row = pairs.sort(-pl.col("threads"), "task_ns").row(0, named=True)
    where = f"at {counted(row['threads'], 'thread')} with {amount(row['task_ns'], 'ns')} tasks"
    sentence = f"sleep.tick=15.6ms gives {{}} times the throughput of sched_yield {where}."
    return Evidence(row, sentence, obstacle)


def pause_cycles(run: Measurements, generations: tuple[str, ...]) -> Evidence:
    row = run.cells("cost", "cycles_per_call", loop="pause").row(0, named=True)
    generation = generation_of(row["cpu_id"], row["core_type"])
    obstacle = None
    if not (generation and generation.name.startswith(generations)):
        obstacle = f"This CPU is not a {' or '.join(generations)}."
    return Evidence(row, "One pause takes {}.", obstacle)


def _best_gain(run: Measurements, threads: int) -> Row:
    loops = ("intel-backoff", "sched_yield")
    gains = run.contrast("pool", "tasks_per_s", loops, "ratio", "task_ns", picks_best=True, threads=threads)
    # "Up to" fails only if it fails for every task size, so the interval is that of the greatest gain.
    best = gains.with_columns(pl.col("measured_lo", "measured_hi").max())
    return best.sort(-pl.col("measured"), "task_ns").row(0, named=True)
