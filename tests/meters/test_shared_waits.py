"""The joules of `queue` and `barrier` on a meter whose power the test knows."""

import statistics

import pytest
from support.measured import cpu_share, rows
from support.testbed import zone

IDLE_WATTS, CPU_WATTS = 20, 8
TIMING = ("--rounds", 4, "--window", "300ms", "--settle", "50ms", "--no-figures")


def measure(bed, experiment, flags):
    tree = zone("0", "package-0", IDLE_WATTS, watts_per_busy_cpu=CPU_WATTS)
    bed.run(tree, "measure", experiment, *flags.split(), *TIMING, "--out", bed.out)
    (cell,) = bed.rows(f"results/{experiment}")
    return cell


def true_watts(bed, kind, *roles):
    """From the threads' own clocks, which say how much of their CPUs a busy host left them."""
    windows = rows(bed.out, kind=kind, retaken="false")
    busy = statistics.mean(sum(cpu_share(bed.out, window, role) for role in roles) for window in windows)
    return CPU_WATTS * busy


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["hint", "futex"])
def test_joules_per_task(bed, loop):
    cell = measure(bed, "queue", f"--loop {loop} --threads 1 --rate 500 --task 600us --arrival periodic")
    net_watts = true_watts(bed, "cell", "lead", "worker") - true_watts(bed, "control", "lead")
    assert float(cell["joules_per_task"]) == pytest.approx(net_watts / 500, rel=0.05)
    assert net_watts > 0.1 * CPU_WATTS


@pytest.mark.slow
@pytest.mark.parametrize(("loop", "threads"), [("hint", 2), ("futex", 6)])
def test_joules_per_episode(bed, loop, threads):
    cell = measure(bed, "barrier", f"--loop {loop} --threads {threads} --task 200us --lag 300us")
    windows = rows(bed.out, kind="cell", retaken="false")
    episodes_per_s = statistics.mean(int(row["episodes"]) / float(row["duration_s"]) for row in windows)
    net_watts = true_watts(bed, "cell", "lead", "worker")
    truths = {"joules_per_episode": net_watts, "gross_joules_per_episode": IDLE_WATTS + net_watts}
    assert {name: float(cell[name]) * episodes_per_s for name in truths} == pytest.approx(truths, rel=0.05)
