"""What `wake` records, and its sweeps."""

import os
import shutil
from collections import Counter

import pytest
from support.command import require
from support.measured import ONE_CELL, SHORT, cpu_share, manifest, rows, wait_for


def median_latency_ns(run, windows):
    ids = {window["window_id"] for window in windows}
    buckets = [row for row in rows(run, "latency", series="wakeup") if row["window_id"] in ids]
    latencies = sorted(int(row["low_ns"]) for row in buckets for _ in range(int(row["count"])))
    return latencies[len(latencies) // 2]


def test_each_round_has_every_cell_two_controls_a_block_and_one_idle_window(measure):
    run = measure("--loop", "spin,futex", "--rate", "1k,5k", "--rounds", 4, "--seed", 1)
    orders = [
        [(row["rate_hz"], row["kind"], row["loop"]) for row in rows(run, round=str(n))] for n in range(4)
    ]
    expected = Counter({("", "idle", ""): 1})
    for rate in ("1000.0", "5000.0"):
        expected.update({(rate, "cell", "spin"): 1, (rate, "cell", "futex"): 1, (rate, "control", ""): 2})
    assert all(Counter(order) == expected for order in orders)
    assert len(set(map(tuple, orders))) == 4
    assert [int(row["window_id"]) for row in rows(run)] == list(range(36))
    assert manifest(run)["status"] == "complete"


@pytest.mark.parametrize("waker", ["spin", "sleep"])
@pytest.mark.parametrize("arrival", ["poisson", "periodic"])
def test_every_signal_is_one_wakeup_with_one_latency(measure, waker, arrival):
    run = measure(
        *ONE_CELL, "--loop", "sleep=5ms", "--window", "100ms", "--waker", waker, "--arrival", arrival
    )
    for window in rows(run, kind="cell", waker=waker, arrival=arrival):
        buckets = rows(run, "latency", window_id=window["window_id"], series="wakeup")
        assert int(window["signals"]) == int(window["wakeups"]) == sum(int(row["count"]) for row in buckets)
        assert window["signals"] == "100" or "waker_behind" in window["flags"]
    sleeper = rows(run, loop="sleep=5ms")
    assert all(int(window["coalesced"]) > 50 for window in sleeper)
    assert median_latency_ns(run, sleeper) > 1_000_000
    assert all(window["wakeups"] == "" for window in rows(run, kind="control"))


def test_a_spinning_thread_takes_more_cpu_than_a_sleeping_one(measure):
    run = measure(*ONE_CELL, "--loop", "spin", "--waker", "spin,sleep", "--window", "100ms")

    def share(role, **keys):
        return sum(cpu_share(run, window, role) for window in rows(run, kind="cell", **keys))

    assert share("waiter", loop="spin") > 2 * share("waiter", loop="futex")
    assert share("lead", waker="spin") > 2 * share("lead", waker="sleep")


def test_a_window_holds_a_whole_number_of_signals_at_exactly_its_rate(spinwatt):
    args = ("--dry-run", "--meter", "none", "--rate", 8, "--window", "200ms")
    assert "window 250ms" in spinwatt("measure", *args).stdout


def test_a_waker_that_cannot_keep_up_is_flagged(measure):
    run = measure("--loop", "spin", "--rate", "50M", "--waiters", 1, "--rounds", 1, "--waker", "sleep")
    (cell,) = rows(run, kind="cell")
    assert "waker_behind" in cell["flags"] or float(cell["duration_s"]) < 0.023


def test_timer_slack_reaches_the_waiter(measure):
    args = ("--loop", "sleep=200us", "--rate", "1k", "--waiters", 1, "--window", "100ms")
    run = measure(*args, "--timer-slack", "1ns,20ms")

    def switches(slack_ns):
        ids = [window["window_id"] for window in rows(run, kind="cell", timer_slack_ns=slack_ns)]
        counts = rows(run, "counters", role="waiter", event="context_switches")
        return sum(float(row["value"]) for row in counts if row["window_id"] in ids)

    assert switches("1") > 2 * switches("20000000") > 0


def test_placements_that_the_host_lacks_are_skipped_with_the_reason(measure):
    asked = {"same-cpu", "smt", "same-l3", "other-l3", "other-socket"}
    run = measure(*ONE_CELL, "--placement", ",".join(asked))
    measured = {row["placement"] for row in rows(run, kind="cell")}
    skipped = {entry["what"].removeprefix("placement "): entry for entry in manifest(run)["skipped"]}
    assert measured == asked - set(skipped)
    assert all("no usable CPU" in entry["reason"] for entry in skipped.values())
    assert all((row["cpus"] == row["lead_cpu"]) == (row["placement"] == "same-cpu") for row in rows(run))


@pytest.mark.parametrize("policy", ["other", "fifo"])
def test_threads_are_pinned_and_only_the_waiter_is_real_time(spinwatt, tmp_path, policy):
    require(policy == "other" or os.geteuid() == 0, "real-time scheduling needs root")
    run = tmp_path / "run"
    process = spinwatt.start(
        "measure", *SHORT, *ONE_CELL, "--window", "100ms", "--policy", policy, "--out", run
    )
    wanted = os.SCHED_FIFO if policy == "fifo" else os.SCHED_OTHER

    def seats():
        try:
            lead, waiter = sorted(map(int, os.listdir(f"/proc/{process.pid}/task")), key=process.pid.__ne__)  # noqa: PTH208
            found = [(os.sched_getaffinity(tid), os.sched_getscheduler(tid)) for tid in (lead, waiter)]
        except (ValueError, OSError):
            return None
        return found[0][0] != found[1][0] and len(found[0][0]) == 1 and found[1][1] == wanted and found

    lead, waiter = wait_for(seats, timeout_s=20)
    process.communicate()
    cell = rows(run, kind="cell")[0]
    assert (lead, waiter) == (({int(cell["lead_cpu"])}, os.SCHED_OTHER), ({int(cell["cpus"])}, wanted))
    assert cell["policy"] == policy


def test_system_calls_do_not_grow_with_the_window(measure, tmp_path):
    require(shutil.which("strace"), "needs strace")

    def calls(window):
        log = tmp_path / window
        args = ("--loop", "hint", "--rate", "100k", "--waiters", 1, "--rounds", 1, "--window", window)
        measure(*args, wrapper=("strace", "-f", "-o", log))
        return sum("resumed>" not in line for line in log.read_text().splitlines())

    # 150,000 more signals.
    assert calls("510ms") - calls("10ms") < 60
