"""Sums over sockets. A made-up socket idles at 20 W, and waking it adds 10 W."""

import pytest
from pytest import approx
from spinwatt import load, present
from spinwatt.compare import compare
from spinwatt.present.display_table import display_tables
from spinwatt.present.methods import methods_text
from support.made_up_run import make_run

EXACT = {"loops": ("pause",), "rates": (1000,), "noise_watts": 0, "jitter": 0, "rounds": 4}
IDLE = {"experiments": (), "manifest": {"plan": {"experiments": ["idle"]}}}
BOTH_PLACES = ("same-l3", "other-socket")


@pytest.fixture
def analysed(tmp_path):
    return lambda **choices: load(make_run(tmp_path / "run", **EXACT | choices))


def add_watts(reading, watts):
    reading["joules"] += watts * reading["duration_s"]


def lacks_socket_1(_row, energy):
    del energy[2:]


def freezes_socket_1(_row, energy):
    energy[2].update(joules=None, flags="meter_frozen")


def one_counter(flags=None):
    def edit(_row, energy):
        watts = sum(each["joules"] / each["duration_s"] for each in energy[::2])
        energy[:] = [energy[0] | {"socket": None, "joules": watts * energy[0]["duration_s"], "flags": flags}]

    return edit


def test_the_idle_host_is_all_its_sockets_with_the_share_of_each(analysed):
    results = analysed(**IDLE, edit=lambda _, energy: add_watts(energy[2], 5))
    names = ("package_watts", "dram_watts", "socket_0_package_watts", "socket_1_package_watts_hi")
    assert results.tables["idle"].select(names).rows() == [approx((45, 6, 20, 25))]
    assert results.tables["idle"].select("sockets", "flags").rows() == [("0;1", "")]
    said = "The idle host's 2 packages draw 45 W: 20 W on socket 0 and 25 W on socket 1."
    assert results.findings[0].text == said
    (shown,) = display_tables(results)
    assert shown.more == ["socket_0_package_watts", "socket_1_package_watts"]
    assert shown.notes == ["Power is that of sockets 0 and 1."]


@pytest.mark.parametrize(
    ("choices", "sockets", "flags", "said"),
    [
        ({"host": {"sockets": 1}}, "0", "", "The idle package draws 20 W."),
        ({"edit": one_counter()}, "0;1", "", "The idle host's 2 packages draw 40 W."),
        ({"edit": lacks_socket_1}, "0", "socket_unmetered", "the meter covers draws 20 W."),
        ({"edit": freezes_socket_1}, "0", "socket_unmetered", "the meter covers draws 20 W."),
        ({"edit": one_counter("partial")}, None, "partial", "the meter covers draws 40 W."),
        ({"edit": one_counter("named_sensor")}, None, "named_sensor", "the meter covers draws 40 W."),
        (
            {"meter": "simulated"},
            "0;1",
            "simulated",
            "draw a simulated 40 W: 20 W on socket 0 and 20 W on socket 1.",
        ),
    ],
)
def test_idle_says_what_the_meter_covers(analysed, choices, sockets, flags, said):
    results = analysed(**IDLE | choices)
    assert results.tables["idle"].select("sockets", "flags").rows() == [(sockets, flags)]
    assert results.findings[0].text.endswith(said)


def test_without_a_meter_no_socket_is_summed_or_warned_of(analysed):
    results = analysed(meter="none", wake_placements=("other-socket",), format_version=1)
    assert results.tables["wake"].select("sockets", "flags").rows() == [(None, "")]
    assert "socket 0" not in methods_text(results)


def test_a_storm_draws_the_same_pinned_or_not(analysed):
    def roam(row, _):
        if row.get("pinned") == "false":
            row["sockets"] = "0;1"

    storm = analysed(experiments=("storm",), loops=("sched_yield",), threads=(1,), edit=roam).tables["storm"]
    assert storm.select("package_watts", "net_watts").rows() == [approx((53.2, 13.2))] * 6
    assert set(storm["sockets"]) == {"0;1"}


@pytest.mark.parametrize(
    ("experiment", "waker", "sockets", "net_watts"),
    [
        ("wake", "spin", "0", 2.4),
        ("cost", "spin", "0", 2.4),
        ("wake", "sleep", "0;1", 2.4 + 12 / 4),
        ("wake", ("spin", "sleep"), "0;1", 2.4 + 12 / 4),
        ("neighbor", "spin", "0;1", 10 + 4 + 2.4 + 12),
        ("storm", "spin", "0;1", 10 + 3.2 + 12),
        ("pool", "spin", "0;1", 10 + 2.6 + 12),
    ],
)
def test_what_the_other_socket_adds_counts_where_the_baseline_sleeps(
    analysed, experiment, waker, sockets, net_watts
):
    def stir(row, energy):
        add_watts(energy[2], 12 * (row["kind"] == "cell"))

    results = analysed(experiments=(experiment,), waker=waker, threads=(1,), placements=("smt",), edit=stir)
    table = results.tables[experiment]
    net = table["net_watts_per_waiter" if experiment == "wake" else "net_watts"]
    assert set(table["sockets"]) == {sockets} and (net.min(), net.max()) == approx((net_watts, net_watts))


def test_a_keeper_cancels_and_every_placement_sums_the_same_sockets(analysed):
    results = analysed(
        experiments=("wake", "neighbor", "cost"), wake_placements=BOTH_PLACES, placements=BOTH_PLACES
    )
    wake, neighbor = results.tables["wake"], results.tables["neighbor"]
    assert wake.select("placement", "sockets", "flags").rows() == [
        ("other-socket", "0;1", ""),
        ("same-l3", "0;1", ""),
    ]
    assert wake.select("net_watts_per_waiter", "control_watts", "idle_watts").rows() == [
        approx((2.4, 63, 40)),
        approx((2.4, 50, 40)),
    ]
    assert neighbor.select("net_watts", "idle_watts").rows() == [approx((16.4, 53)), approx((16.4, 40))]
    text = methods_text(results)
    assert text.count("In placement other-socket, a keeper thread spun") == 2 and "asleep" not in text
    assert "Package power is that of sockets 0 and 1 in wake and neighbor, and of socket 0 in cost." in text


@pytest.mark.parametrize("experiment", ["wake", "neighbor"])
def test_a_socket_that_slept_in_the_control_is_warned_of(analysed, experiment):
    results = analysed(
        experiments=(experiment,), wake_placements=BOTH_PLACES, placements=BOTH_PLACES, format_version=1
    )
    assert results.tables[experiment]["flags"].str.contains("socket_asleep_in_control").to_list() == [
        True,
        False,
    ]
    assert "socket_asleep_in_control" in [weakness.code for weakness in results.weaknesses]
    text = methods_text(results)
    assert f"In {experiment}, the control left a waiter's socket asleep" in text and "keeper" not in text


def test_a_sleeping_waker_is_meant_to_leave_the_socket_asleep(analysed):
    wake = analysed(waker="sleep", wake_placements=("other-socket",), format_version=1).tables["wake"]
    assert wake.select("net_watts_per_waiter", "flags").rows() == [(approx(2.4 + 10 / 4), "")]


def test_an_idle_window_with_a_keeper_is_not_the_idle_host(analysed):
    def keep_awake(row, energy):
        if row["round"] == 0:
            row["awake_cpus"] = "31"
            add_watts(energy[2], 13)

    idle = analysed(**IDLE, edit=keep_awake).tables["idle"]
    assert idle.select("package_watts", "rounds").rows() == [(approx(40), 3)]


def test_cost_on_another_socket_without_a_keeper_is_flagged(analysed):
    results = analysed(experiments=("cost",), edit=lambda row, _: row.update(sockets="0;1"))
    assert results.tables["cost"]["flags"].to_list() == ["socket_asleep_in_control"]


def test_an_unmetered_socket_voids_only_the_rows_that_use_it(analysed):
    results = analysed(
        experiments=("wake", "pool"), wake_placements=BOTH_PLACES, threads=(1,), edit=lacks_socket_1
    )
    assert results.tables["wake"].select("net_watts_per_waiter", "sockets", "flags").rows() == [
        (None, "0", "meter_fault"),
        (approx(2.4), "0", ""),
    ]
    pool = results.tables["pool"].select("net_watts", "sockets", "flags")
    assert pool.rows() == [(approx(12.6), "0", "socket_unmetered")] * 3
    assert "In pool, a socket has no working package counter" in methods_text(results)


def test_a_meter_that_never_gave_a_value_says_why(analysed):
    def freeze(_row, energy):
        for reading in energy:
            reading.update(joules=None, flags="meter_frozen")

    wake = analysed(edit=freeze).tables["wake"]
    assert wake.select("package_watts", "sockets", "flags").rows() == [
        (None, None, "meter_fault;meter_frozen")
    ]


def test_one_counter_for_the_host_sums_every_socket_whatever_is_in_use(analysed):
    wake = analysed(edit=one_counter()).tables["wake"]
    assert wake.select("net_watts_per_waiter", "package_watts", "sockets").rows() == [
        (approx(2.4), approx(59.6), "0;1")
    ]


@pytest.mark.parametrize(
    ("waker_cpus", "said"),
    [
        ({1000: "0", 100_000: "0"}, "One waker sent all signals."),
        ({1000: "0;5", 100_000: "0;5"}, "shared among 2 wakers in"),
        ({1000: "0", 100_000: "0;5;6;7"}, "shared among 1 to 4 wakers, by block,"),
    ],
)
def test_further_wakers_cancel_and_are_counted_in_the_methods(analysed, waker_cpus, said):
    def share(row, energy):
        if row["experiment"] == "wake":
            row["waker_cpus"] = waker_cpus[row["rate_hz"]]
            add_watts(energy[0], 3 * row["waker_cpus"].count(";"))

    results = analysed(rates=tuple(waker_cpus), edit=share)
    assert (
        results.tables["wake"].select("net_watts_per_waiter", "waker_ns_per_wakeup").rows()
        == [approx((2.4, 20))] * 2
    )
    assert said in methods_text(results)


def test_repeats_that_summed_different_sockets_pool_only_net_power(tmp_path):
    alone = make_run(tmp_path / "a", **EXACT)
    swept = make_run(tmp_path / "b", seed=2, wake_placements=BOTH_PLACES, **EXACT)
    wake = compare([alone, swept]).tables["wake"]
    assert wake.select("runs", "net_watts_per_waiter", "package_watts", "sockets", "flags").rows() == [
        (1, approx(2.4), approx(72.6), "0;1", ""),
        (2, approx(2.4), None, None, "sockets_differ"),
    ]


def test_idle_hosts_of_one_and_two_sockets_compare(tmp_path):
    folders = [make_run(tmp_path / str(n), host={"sockets": n}, **EXACT | IDLE) for n in (1, 2)]
    comparison = compare(folders)
    assert comparison.tables["idle"].select("group", "package_watts", "socket_1_package_watts").rows() == [
        ("Skylake (1 socket)", approx(20), None),
        ("Skylake (2 sockets)", approx(40), approx(20)),
    ]
    present.write_comparison(comparison, tmp_path / "out")
    said = "Power is that of socket 0 in Skylake (1 socket); of sockets 0 and 1 in Skylake (2 sockets)."
    assert said in (tmp_path / "out" / "report.html").read_text()
