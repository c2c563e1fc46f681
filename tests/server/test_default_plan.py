"""The default loops, rates and waiters on the server, from `measure` to the report."""

import re

import polars as pl
import pytest
from spinwatt.model.flags import DISTURBED, has_flag
from support.server import CORE_WATTS, DRAM_WATTS, cpus, each_of_four, row

ROUNDS = 3
RATES_HZ = [100, 1_000, 10_000, 100_000]


@pytest.fixture(scope="module")
def results(server):
    return server.measure("--window 200ms", rounds=ROUNDS, timeout_s=400)


@pytest.fixture(scope="module")
def folder(results, spinwatt):
    spinwatt("analyze", results.raw.path)
    return results.raw.path / "results"


@pytest.fixture(scope="module")
def wake(folder):
    return pl.read_csv(folder / "wake.csv")


@pytest.mark.parametrize("rate_hz", RATES_HZ)
def test_each_of_four_waiters_in_pause_draws_a_cores_watts(wake, rate_hz):
    pause = row(wake, loop="pause", rate_hz=rate_hz)
    assert (pause["waiters"], pause["placement"], pause["meter"]) == (4, "same-l3", "powercap")
    assert pause["net_watts_per_waiter"] == each_of_four(CORE_WATTS)
    assert pause["dram_watts"] == each_of_four(DRAM_WATTS[0])


def test_a_wakeup_costs_a_cores_watts_over_the_rate(results, wake):
    # A stall of the emulator lengthens a window, so the rate that was reached is the one that counts.
    windows = results.raw.windows.filter(loop="pause", rate_hz=100, retaken=False)
    assert windows["wakeups"].to_list() == [4 * 20] * ROUNDS
    joules = CORE_WATTS * windows.filter(~has_flag(*DISTURBED))["duration_s"].mean() / 20
    assert row(wake, loop="pause", rate_hz=100)["joules_per_wakeup"] == each_of_four(joules)


def test_every_default_loop_has_watts_at_every_rate(wake):
    rates = wake.drop_nulls("net_watts_per_waiter").group_by("loop").agg(pl.col("rate_hz").sort())
    assert {"spin", "pause", "sched_yield", "futex", "pause:2us+futex", "sleep=1ms"} <= set(rates["loop"])
    assert rates["rate_hz"].to_list() == [RATES_HZ] * wake["loop"].n_unique()


def test_a_waiter_that_sleeps_is_far_cheaper_at_a_low_rate(wake):
    assert row(wake, loop="futex", rate_hz=100)["net_watts_per_waiter"] < CORE_WATTS / 2


def test_the_report_shows_the_true_watts_at_every_rate(folder):
    report = (folder / "report.html").read_text()
    assert "data:image/svg+xml" in report
    # At 100k the emulator stalls many windows, and a cell that is left with one round has no interval.
    shown = re.findall(r'<td class="loop">pause<(?:(?!</tr>).)*?>([\d.]+)(?: ± [\d.]+)?\sW<', report)
    assert list(map(float, shown)) == [each_of_four(CORE_WATTS)] * len(RATES_HZ)


def test_two_wakers_share_100k_in_cell_and_control_alike(results):
    wakers = cpus(results, "waker_cpus", rate_hz=100_000)
    waiters = cpus(results, rate_hz=100_000, kind="cell")
    assert (len(wakers), len(waiters)) == (2, 4)
    assert len({cpu // 2 for cpu in wakers + waiters}) == 6, "each has a core to itself"
    assert cpus(results, "waker_cpus", rate_hz=10_000) == wakers[:1] == [0]
    assert not results.raw.windows["flags"].str.contains("waker_overloaded").any()


def test_the_second_waker_really_spins_in_the_control(wake):
    one, two = (row(wake, loop="pause", rate_hz=rate_hz)["control_watts"] for rate_hz in (10_000, 100_000))
    assert two - one == pytest.approx(CORE_WATTS, abs=0.5)
