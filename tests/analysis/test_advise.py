"""`spinwatt advise`."""

import json
import shlex

import polars as pl
import pytest
from pytest import approx
from spinwatt.cli import main
from spinwatt.derive.selection import by_setting
from support.made_up_run import make_run, waiting

LOOPS = ("spin", "pause", "futex", "std-park")
CHOICES = {"loops": LOOPS, "rates": (1000, 10_000, 100_000), "noise_watts": 0.02}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return make_run(tmp_path_factory.mktemp("advise") / "run", **CHOICES)


@pytest.fixture
def advise(capsys):
    def call(run, rate, p99, *more, status=0):
        assert main(["advise", str(run), f"--rate={rate}", f"--p99={p99}", *more]) == status
        out, err = capsys.readouterr()
        return json.loads(out) if "--json" in more else out + err

    return call


@pytest.mark.parametrize(
    ("rate", "p99", "loop"),
    [("10k", "1ms", "futex"), ("10k", "1us", "pause"), ("10 kHz", "0.25µs", "spin"), ("1e5", "1s", "pause")],
)
def test_the_cheapest_loop_that_meets_the_target(advise, run, rate, p99, loop):
    advice = advise(run, rate, p99, "--json")
    assert (advice["loop"], advice["ties"], advice["interpolated"]) == (loop, [], False)
    assert f'Loop::new(&"{loop}".parse()?)' in advice["rust"]


def test_between_rates_it_interpolates_linearly_and_says_so(advise, run):
    advice = advise(run, "30k", "1ms", "--json")
    assert (advice["loop"], advice["measured_rates_hz"]) == ("futex", [10_000, 100_000])
    assert (advice["net_watts_per_waiter"], advice["joules_per_wakeup"]) == approx((1.8, 60e-6), rel=0.01)
    assert advice["saving_over"] == "pause" and advice["saving"] == approx(0.6, rel=0.02)
    assert advice["saving_lo"] < advice["saving"] < advice["saving_hi"]
    assert advise(run, "45k", "1ms", "--json")["loop"] == "pause"
    text = advise(run, "30k", "1ms")
    assert "interpolated between 10 kHz and 100 kHz" in text and "futex_wake" in text and "over pause" in text


def test_a_loop_that_costs_the_same_is_a_tie(advise, tmp_path):
    def twins(loop, rate_hz):
        return waiting("futex" if loop == "std-park" else loop, rate_hz)

    advice = advise(make_run(tmp_path / "run", truth=twins, **CHOICES), "10k", "1ms", "--json")
    assert sorted([advice["loop"], *advice["ties"]]) == ["futex", "std-park"]


def test_a_target_inside_the_interval_is_not_promised(advise, run):
    p99_ns = advise(run, "1k", "1ms", "--json")["latency_p99_ns"]
    assert "may miss it" in advise(run, "1k", f"{p99_ns + 1}ns")
    assert "may miss it" not in advise(run, "1k", f"{p99_ns * 2}ns")


def test_when_nothing_meets_the_target_it_names_the_closest(advise, run):
    assert "The closest is spin" in advise(run, "1k", "10ns", status=1)
    advice = advise(run, "1k", "10ns", "--json", status=1)
    assert (advice["loop"], advice["closest"], advice["rust"]) == (None, "spin", None)


def test_outside_the_measured_rates_it_gives_a_command_that_works(advise, spinwatt, tmp_path):
    run = make_run(
        tmp_path / "run", waiters=(1,), meter="none", waker="sleep", **CHOICES | {"loops": ("futex",)}
    )
    assert "--rate 200000" in advise(run, "200k", "1ms", status=2)
    _, *command = shlex.split(advise(run, "50", "1ms", status=2).splitlines()[-1])
    assert {"50", "futex", "sleep"} < set(command)
    assert "futex" in spinwatt(*command, "--dry-run").stdout


def test_without_energy_it_ranks_by_cpu_time_and_says_so(advise, tmp_path):
    run = make_run(tmp_path / "run", meter="none", **CHOICES)
    advice = advise(run, "100k", "1ms", "--json")
    assert (advice["loop"], advice["ranked_by"], advice["joules_per_wakeup"]) == (
        "futex",
        "waiter_cpu_share",
        None,
    )
    assert "ranked by CPU time" in advise(run, "100k", "1ms")


def test_in_a_sweep_it_names_the_setting_and_takes_another(advise, tmp_path):
    run = make_run(tmp_path / "run", waiters=(1, 4), meter="simulated", **CHOICES)
    text = advise(run, "1k", "1ms")
    assert "for waiters=1" in text and "simulated" in text
    four = advise(run, "1k", "1ms", "--where", "waiters=4", "--json")
    assert (four["setting"]["waiters"], four["saving"]) == (4, approx(2.4 - 0.06, rel=0.01))
    assert "this run has '1' and '4'" in advise(run, "1k", "1ms", "--where", "waiters=2", status=2)
    assert "knows no 'colour'" in advise(run, "1k", "1ms", "--where", "colour=red", status=2)


def test_a_run_that_cannot_answer(advise, tmp_path):
    cost_only = make_run(tmp_path / "cost", experiments=("cost",), rounds=1)
    assert "no wake experiment" in advise(cost_only, "1k", "1ms", status=2)
    too_short = make_run(tmp_path / "short", rates=(100,), rounds=1)
    assert "no loop has both a p99 and a cost" in advise(too_short, "100", "1ms", status=1)


@pytest.mark.parametrize(
    ("rate", "p99"),
    [("0", "1us"), ("-5", "1us"), ("nan", "1us"), ("1e999", "1us"), ("1k", "5"), ("1k", "0us")],
)
def test_bad_numbers(advise, run, rate, p99):
    assert "is not a" in advise(run, rate, p99, status=2)


@pytest.mark.parametrize(
    ("sweep", "key", "default"),
    [
        ({"waker": ("sleep", "spin")}, "waker", "spin"),
        ({"arrivals": ("periodic", "poisson")}, "arrival", "poisson"),
        ({"wake_placements": ("other-l3", "same-cpu", "same-l3")}, "placement", "same-l3"),
        ({"wake_placements": ("other-socket", "same-cpu", "smt")}, "placement", "smt"),
        (
            {"governors": ("performance", "schedutil"), "host": {"governor": "schedutil"}},
            "governor",
            "schedutil",
        ),
    ],
)
def test_a_sweep_is_read_at_its_default_which_is_named(advise, tmp_path, sweep, key, default):
    def dearer_elsewhere(row, energy):
        energy[0]["joules"] += 4 * energy[0]["duration_s"] * (row["kind"] == "cell" and row[key] != default)

    run = make_run(
        tmp_path / "run", loops=("pause",), rates=(1000,), noise_watts=0, edit=dearer_elsewhere, **sweep
    )
    advice = advise(run, "1k", "1ms", "--json")
    assert (advice["setting"][key], advice["net_watts_per_waiter"]) == (default, approx(2.4))
    assert f"this is for {key}={default}." in " ".join(advice["notes"])


@pytest.mark.parametrize(
    ("key", "order"),
    [
        ("timer_slack_ns", [None, 50_000, 1, 1_000_000]),
        ("idle_latency_us", [None, 100.0, 2.0, 0.0]),
        ("policy", ["other", "fifo"]),
        ("core_type", ["P-core", "E-core"]),
        ("waiters", [1, 4]),
    ],
)
def test_other_settings_go_by_their_distance_from_the_host_as_found(key, order):
    assert [rows[key].item() for rows in by_setting(pl.DataFrame({key: order[::-1]}), [key])] == order
