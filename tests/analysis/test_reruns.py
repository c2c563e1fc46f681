"""How often a conclusion is wrong, or missed. With `-s`, this prints the figures of docs/statistics.md."""

import itertools
import math

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from spinwatt import load
from spinwatt.derive.verdicts import differences, ranking
from spinwatt.experiments.wake.break_even import break_even_table
from spinwatt.experiments.wake.experiment import WAKE
from spinwatt.experiments.wake.fronts import FRONTS, with_fronts
from support.made_up_run import DEFAULT_LOOPS, Waiting, make_run, waiting

pytestmark = pytest.mark.slow

WATTS = "net_watts_per_waiter"
RUNS = 100


def reruns(folder, truth, count=RUNS, **choices):
    """The wake tables of many runs of the default plan, with 0.15 W of noise on the package in each window.

    One folder loads far sooner than many, so the runs are made as a sweep, and judged one at a time.
    """
    names = tuple(f"run-{index}" for index in range(count))
    run = make_run(folder / "run", truth=truth, arrivals=names, noise_watts=0.15, **choices)
    tables = load(run).with_rounds["wake"].partition_by("arrival")
    return [with_fronts(table.drop(FRONTS), WAKE.keys, WATTS) for table in tables]


def share(what, outcomes):
    outcomes = list(outcomes)
    print(f"{what}: {sum(outcomes)} of {len(outcomes)}")
    return np.mean(outcomes)


def test_equal_loops_rarely_differ(tmp_path):
    runs = reruns(tmp_path, lambda *_: Waiting(2.4, 1, 100, log_sd=0.2))
    assert all(run["pareto"].count() == len(run) for run in runs)
    assert share("a break-even", (len(break_even_table(WAKE, run)) > 0 for run in runs)) <= 0.05
    assert share("a loop off a front", (not run.select(*FRONTS).to_numpy().all() for run in runs)) <= 0.1

    def has_loser(run):
        blocks = run.partition_by("rate_hz")
        return any(ranking(block, name).worse for block in blocks for name in (WATTS, "latency_p50_ns"))

    assert share("a loop called worse", map(has_loser, runs)) <= 0.05


def test_a_saving_of_three_tenths_of_a_watt_is_found(tmp_path):
    def truth(loop, _rate_hz):
        return Waiting(2.1 if loop == "pause" else 2.4, 1, 100, log_sd=0.02)

    blocks = [block for run in reruns(tmp_path, truth, RUNS // 4) for block in run.partition_by("rate_hz")]
    assert len(blocks[0]) == len(DEFAULT_LOOPS)
    leaders = ([row["loop"] for row in ranking(block, WATTS).contenders] for block in blocks)
    assert share("named alone as the cheapest", (loops == ["pause"] for loops in leaders)) > 0.9
    verdicts = (
        differences(block.filter(pl.col("loop").is_in(["pause", "spin"])).to_dicts(), WATTS, 112)
        for block in blocks
    )
    assert (
        share(
            "better than one rival, among a whole run's pairs",
            (each.verdict[0, 1] == "better" for each in verdicts),
        )
        > 0.9
    )


BENT = {
    "spin budget": lambda hz: waiting("pause:20us+futex", hz).watts,
    "saturating": lambda hz: 3 * (1 - math.exp(-hz / 20_000)),
    "root": lambda hz: 2.4 * math.sqrt(hz / 3000),
    "square": lambda hz: 2.4 * (hz / 60_000) ** 2,
}


def test_a_break_evens_interval_holds_on_a_bent_curve(tmp_path):
    curves = dict(zip(("futex", "spin", "mfence", "sched_yield"), BENT, strict=True))

    def truth(loop, rate_hz):
        return Waiting(2.4 if loop == "pause" else BENT[curves[loop]](rate_hz), 1, 100, log_sd=0.02)

    runs = reruns(tmp_path, truth, loops=("pause", *curves))
    found = pl.concat(break_even_table(WAKE, run) for run in runs).filter(loop_b="pause")
    for loop, name in curves.items():
        true_hz = brentq(lambda hz, name=name: BENT[name](hz) - 2.4, 100, 100_000)
        rows = found.filter(loop_a=loop)
        holds = (rows["rate_hz_lo"] <= true_hz) & (true_hz <= rows["rate_hz_hi"])
        span = (rows["rate_hz_hi"] / rows["rate_hz_lo"]).median()
        assert share(f"{name}, ends a factor {span:.1f} apart", holds) >= 0.9
        # An interval as wide as the measured rates would always hold.
        assert len(rows) >= RUNS / 2 and span < 10


@pytest.fixture(scope="module")
def skylakes(recorded):
    return [load(recorded / "runs" / f"skylake-vm-{name}") for name in ("wake-cost", "disturbed")]


def test_spin_and_pause_break_even_in_no_real_run(recorded, skylakes):
    others = [load(recorded / "runs" / name) for name in ("skylake-vm-classics", "zen5-vm-wake-cost")]
    tables = [run.tables["break_even"] for run in (*skylakes, *others)]
    pairs = [set(pair) for table in tables for pair in table.select("loop_a", "loop_b").rows()]
    assert {"futex", "sleep=1ms"} in pairs and {"spin", "pause"} not in pairs


@pytest.mark.parametrize("name", ["latency_p50_ns", "latency_p99_ns", "waiter_cpu_share"])
def test_two_real_runs_of_one_host_never_conflict(skylakes, name):
    answers = []
    for blocks in zip(*(run.with_rounds["wake"].partition_by("rate_hz") for run in skylakes), strict=True):
        assert blocks[0]["loop"].to_list() == blocks[1]["loop"].to_list()
        first, second = (differences(block.to_dicts(), name).verdict for block in blocks)
        answers += [{first[at], second[at]} for at in itertools.combinations(range(len(first)), 2)]
        leaders = [{row["loop"] for row in ranking(block, name).contenders} for block in blocks]
        assert leaders[0] & leaders[1]
    decided = [both for both in answers if "undecided" not in both]
    print(f"{name}: {len(decided)} of {len(answers)} pairs decided in both")
    assert len(decided) > 5 and all(len(both) == 1 for both in decided)


def test_two_real_runs_of_one_host_agree_on_their_break_evens(skylakes):
    first, second = (run.tables["break_even"] for run in skylakes)
    both = first.join(second, on=["loop_a", "loop_b"])
    assert len(both) >= 4
    assert (both["rate_hz_lo"] <= both["rate_hz_hi_right"]).all()
    assert (both["rate_hz_lo_right"] <= both["rate_hz_hi"]).all()
    assert first.join(second, left_on=["loop_a", "loop_b"], right_on=["loop_b", "loop_a"]).is_empty()
