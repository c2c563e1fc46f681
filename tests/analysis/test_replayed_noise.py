"""The intervals, on the noise of real RAPL counters under effects of known size."""

import numpy as np
import polars as pl
import pytest
from spinwatt import load
from support.made_up_run import DEFAULT_LOOPS, Waiting, make_run

pytestmark = pytest.mark.slow

# By default the waker spins in every cell and control, so the noise is that of a socket with one busy thread.
BUSY = {"broadwell-2s-busywait": "N1", "icelake-2s-busywait": "N0"}
ASLEEP = {"broadwell-2s-sleep": "N0", "icelake-2s-sleep": "N0"}
BLOCKS = 200
SETTLE_S, WINDOWS_PER_BLOCK = 0.15, len(DEFAULT_LOOPS) + 2
FIELDS = ("timestamp", "interval", "socket", "domain", "energy", "power")
EFFECT_WATTS = 0.33
WITH_EFFECT = DEFAULT_LOOPS[::2]


class Replay:
    """Hands out a trace's watts as a run would meet them: window after window, with settling between.

    A trace lasts 10 s, so after each block's worth of windows it jumps to another place.
    """

    def __init__(self, path, socket):
        rows = pl.read_csv(path, has_header=False, comment_prefix="#", new_columns=FIELDS).filter(
            socket=socket
        )
        self.seconds, self.joules = (
            np.cumsum(rows["interval"].to_numpy()),
            np.cumsum(rows["energy"].to_numpy()),
        )
        self.mean_watts = self.joules[-1] / self.seconds[-1]
        self.random, self.windows, self.now_s = np.random.default_rng(7), 0, 0.0

    def __call__(self, socket, duration_s):
        if socket != 0:
            return 0.0
        if self.windows % WINDOWS_PER_BLOCK == 0:
            self.now_s = self.random.uniform(0, self.seconds[-1] - WINDOWS_PER_BLOCK * 0.355)
        before, after = np.interp([self.now_s, self.now_s + duration_s], self.seconds, self.joules)
        self.windows, self.now_s = self.windows + 1, self.now_s + duration_s + SETTLE_S
        return (after - before) / duration_s - self.mean_watts


@pytest.fixture(scope="module")
def replayed(recorded, tmp_path_factory):
    """For each trace, the cells of many blocks of the default plan: six rounds, four waiters, 200 ms."""

    def truth(loop, _rate_hz):
        return Waiting(EFFECT_WATTS * (loop in WITH_EFFECT), 1, 100)

    def cells(trace, socket):
        noise = Replay(recorded / "wait-studies" / f"{trace}-5ms-package-deltas.csv", socket)
        # Rates this low send no signals, so that no time goes into histograms.
        rates = tuple(1 + block / BLOCKS for block in range(BLOCKS))
        run = make_run(tmp_path_factory.mktemp(trace) / "run", rates=rates, noise_watts=noise, truth=truth)
        wake = load(run).tables["wake"].with_columns(truth=pl.col("loop").is_in(WITH_EFFECT) * EFFECT_WATTS)
        return wake.with_columns(
            covered=pl.col("truth").is_between("net_watts_per_waiter_lo", "net_watts_per_waiter_hi"),
            resolved=~pl.col("flags").str.contains("unresolved"),
        )

    return {trace: cells(trace, socket) for trace, socket in (BUSY | ASLEEP).items()}


@pytest.mark.parametrize("trace", BUSY | ASLEEP)
def test_intervals_hold_the_truth_93_to_98_percent_of_the_time(replayed, trace):
    coverage = replayed[trace]["covered"].mean()
    print(f"{trace}: {coverage:.1%} of {len(replayed[trace])} intervals hold the truth")
    assert 0.93 <= coverage <= 0.98


@pytest.mark.parametrize("trace", BUSY | ASLEEP)
def test_no_effect_is_rarely_called_one(replayed, trace):
    alarms, found = replayed[trace].group_by("truth").agg(pl.col("resolved").mean()).sort("truth")["resolved"]
    print(f"{trace}: resolved {alarms:.1%} with no effect, {found:.1%} with {EFFECT_WATTS} W a waiter")
    assert alarms <= 0.07


@pytest.mark.parametrize("trace", BUSY)
def test_the_default_plan_resolves_a_third_of_a_watt_a_waiter(replayed, trace):
    assert replayed[trace].filter(pl.col("truth") > 0)["resolved"].mean() >= 0.9
