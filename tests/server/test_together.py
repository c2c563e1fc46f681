"""`queue` and `barrier` with several threads, on the emulated server's two sockets."""

import pytest
from support.server import AWAKE_SOCKET_WATTS, CORE_WATTS, cpus, each_of_four, net_of_idle, numbers, row

QUEUE = "queue --loop pause --rate 200 --task 10us"


def test_four_spinning_workers_draw_four_cores_net_of_the_control(server):
    results = server.measure(QUEUE)
    assert cpus(results, kind="cell") == [2, 4, 6, 8]
    queue = row(results.tables["queue"], threads=4)
    assert queue["net_watts"] == each_of_four(4 * CORE_WATTS)
    assert queue["joules_per_task"] == pytest.approx(4 * CORE_WATTS / queue["achieved_rate_hz"], rel=0.05)
    assert (queue["lost_tasks"], numbers(queue["sockets"])) == (0, [0])


def test_workers_on_the_other_socket_are_not_charged_for_waking_it(server):
    results = server.measure(f"{QUEUE} --cpus 0,2,4,14,16,18 --threads 4")
    queue = row(results.tables["queue"])
    assert len(cpus(results, "awake_cpus", experiment="queue")) == 1
    assert queue["net_watts"] == each_of_four(4 * CORE_WATTS)
    assert numbers(queue["sockets"]) == [0, 1]


def test_a_barrier_of_four_draws_four_cores_and_their_socket(server):
    results = server.measure("barrier --loop pause --threads 4 --pinned true --task 10us --lag 10us")
    barrier = row(results.tables["barrier"])
    assert barrier["net_watts"] == net_of_idle(AWAKE_SOCKET_WATTS + 4 * CORE_WATTS)
    joules = barrier["net_watts"] / barrier["episodes_per_s"]
    assert barrier["joules_per_episode"] == pytest.approx(joules, rel=0.05)
    assert (barrier["lost_wakeups"], numbers(barrier["sockets"])) == (0, [0, 1])


def test_a_barrier_that_blocks_runs_with_two_threads_on_every_cpu(server):
    results = server.measure("barrier --loop futex --threads 48 --lag 10us --window 1s", rounds=1)
    window = row(results.raw.windows, kind="cell")
    assert "oversubscribed" in window["flags"]
    assert window["episodes"] > 0 and window["lost_wakeups"] == 0
