"""The cost, neighbor, storm and pool tables, and the verdicts drawn from them."""

import polars as pl
import pytest
from pytest import approx
from spinwatt import load
from spinwatt.claims.studies import CLAIMS
from spinwatt.experiments.published import published_cycles
from support.made_up_run import BROADWELL, make_run

EXACT = {"jitter": 0.001, "noise_watts": 0.001}
UNTESTABLE = "cannot be tested here"


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    return load(make_run(tmp_path_factory.mktemp("classics") / "run", "classics", **EXACT)).tables


def one(table, **keys):
    (row,) = table.filter(**keys).to_dicts()
    return row


def claims_of(folder, **choices):
    claims = load(make_run(folder / "run", **EXACT | choices)).tables["claims"]
    return {row["claim_id"]: row for row in claims.to_dicts()}


def test_cost_of_a_step(tables):
    pause, sleep = one(tables["cost"], loop="pause"), one(tables["cost"], loop="sleep=50us")
    expected = {"ns_per_call": 140 / 3, "ticks_per_call": 98, "cycles_per_call": 140, "published_cycles": 140}
    assert {name: pause[name] for name in expected} == approx(expected, rel=0.005)
    assert pause["joules_per_call"] == approx(2.4 * 140 / 3e9, rel=0.005)
    assert (pause["overshoot_ns"], sleep["published_cycles"], pause["flags"]) == (None, None, "")
    assert (sleep["requested_ns"], sleep["overshoot_ns"]) == approx((50_000, 55_000), rel=0.005)


def test_without_a_pmu_cycles_come_from_the_chain_and_count_only_cpu_time(tmp_path, tables):
    cost = load(make_run(tmp_path / "run", experiments=("cost",), pmu=False, **EXACT)).tables["cost"]
    assert cost["flags"].str.contains("cycles_from_chain").all()
    assert cost["cycles_per_call"].to_list() == approx(tables["cost"]["cycles_per_call"].to_list(), rel=0.01)
    assert one(cost, loop="sleep=50us")["cycles_per_call"] == approx(6000 * 3, rel=0.01)


def test_a_thousand_pauses_on_other_generations_at_this_clock(tables):
    lasts = dict(tables["pause_generations"].select("microarchitecture", "ns_per_1000_pauses").rows())
    assert (lasts["Skylake"], lasts["Haswell"], lasts["Zen 2"]) == approx(
        (140e3 / 3, 3000, 65e3 / 3), rel=0.005
    )


@pytest.mark.parametrize(
    ("cpu_id", "core_type", "cycles"),
    [
        ("GenuineIntel-6-55-4", None, 140),
        ("GenuineIntel-6-55-7", None, 40),
        ("GenuineIntel-6-55-B", None, None),
        ("GenuineIntel-6-8F-8", None, None),
        ("GenuineIntel-6-97-2", "P-core", 160),
        ("GenuineIntel-6-97-2", "E-core", 62),
        ("GenuineIntel-6-AA-4", "LP-E-core", None),
        ("AuthenticAMD-23-1-2", None, 3),
        ("AuthenticAMD-23-31-0", None, 65),
        ("AuthenticAMD-25-11-1", None, 65),
        ("AuthenticAMD-25-1-1", None, 65),
        ("0x413fd0c1", None, None),
    ],
)
def test_published_cycles_go_by_model_stepping_and_core_type(cpu_id, core_type, cycles):
    assert published_cycles(cpu_id, core_type, "pause") == cycles


def test_neighbor(tables):
    shared, apart = (
        one(tables["neighbor"], loop="sched_yield", placement=at) for at in ("same-cpu", "same-l3")
    )
    assert (shared["slowdown_ratio"], shared["waiter_cpu_share"]) == approx((2, 0.5), rel=0.005)
    assert apart["slowdown_ratio"] == approx(1, rel=0.005) and "slowdown_unresolved" not in shared["flags"]
    # Net of idle: the awake package and the worker, and on another core the waiter too.
    assert (shared["joules_per_task"], apart["joules_per_task"]) == approx((14 / 1e4, 17.2 / 2e4), rel=0.005)
    assert 330 < shared["yield_min_ns"] < 450 and 1450 < shared["yield_max_ns"] < 2000
    assert (shared["yield_mean_ns"], shared["calls_per_s"]) == approx((809, 1e9 / 800), rel=0.005)
    assert one(tables["neighbor"], loop="spin", placement="smt")["yield_mean_ns"] is None


def test_a_starved_worker_has_no_slowdown_and_says_why(tmp_path):
    def starve(row, _):
        if row["loop"]:
            row["tasks"] = 0

    choices = {"experiments": ("neighbor",), "loops": ("spin",), "placements": ("same-cpu",)}
    row = one(load(make_run(tmp_path / "run", edit=starve, **choices)).tables["neighbor"], loop="spin")
    assert (row["slowdown_ratio"], row["joules_per_task"], row["flags"]) == (None, None, "no_progress")


def test_storm(tables):
    keys = {"loop": "sched_yield", "threads": 8, "pinned": False}
    plain, timed = (one(tables["storm"], timer=timer, **keys) for timer in ("none", "process"))
    expected = {
        "calls_per_s": 1e7,
        "cpus_busy": 8,
        "migrations_per_s": 40,
        "package_watts": 75.6,
        "net_watts": 35.6,
    }
    assert {name: plain[name] for name in expected} == approx(expected, rel=0.005)
    assert plain["throughput_kept"] is None and timed["throughput_kept"] == approx(800 / 1040, rel=0.005)


def test_pool(tables):
    row = one(tables["pool"], loop="pause", threads=2, task_ns=1000)
    assert (row["tasks_per_s"], row["joules_per_task"]) == approx((1e9 / 570, 15.2 * 570e-9), rel=0.005)
    assert one(tables["pool"], loop="sleep=0", threads=8, task_ns=1000)["cpus_busy"] == approx(3.1, rel=0.005)


def test_a_pool_says_which_loop_starves_a_thread(tmp_path):
    results = load(make_run(tmp_path / "run", experiments=("pool",), threads=(8,), **EXACT))
    for loop, shares in {"pause": (1, 1), "sleep.tick=15.6ms": (0.1, 1.9)}.items():
        row = one(results.tables["pool"], loop=loop, task_ns=100)
        assert (row["least_share"], row["most_share"]) == approx(shares, rel=0.005)
    [text] = [each.text for each in results.findings if "even share" in each.text]
    assert "load sleep.tick=15.6ms left one thread" in text and "it got 10" in text


def test_a_window_whose_load_stopped_early_is_left_out(tmp_path):
    def stop(row, _):
        if row["round"] == 0 and row["loop"]:
            row.update(tasks=1, flags="load_stopped_early")

    run = make_run(
        tmp_path / "run", experiments=("pool",), loops=("pause",), threads=(2,), edit=stop, **EXACT
    )
    row = one(load(run).tables["pool"], task_ns=1000)
    assert row["tasks_per_s"] == approx(1e9 / 570, rel=0.005)
    assert (row["windows_excluded"], row["flags"]) == (1, "load_stopped_early")


def test_each_verdict_follows_from_the_made_up_truth(tables):
    verdicts = tables["claims"].group_by("verdict").agg("claim_id")
    assert {verdict: set(claims) for verdict, claims in verdicts.rows()} == {
        "holds": {
            *(
                "spinner_takes_half",
                "yielder_takes_half",
                "mean_yield",
                "select0_keeps_cpu",
                "yielders_spread",
            ),
            *("few_polls_hurt_latency", "backoff_at_32_threads", "backoff_saves_power", "pause_on_skylake"),
        },
        "does not hold": {
            *("shortest_yield", "usleep0_is_slow", "many_polls_keep_cpu"),
            *("yielders_share_a_cpu", "backoff_at_8_threads"),
        },
        UNTESTABLE: {
            *("process_timer_contends", "throttling_cures_it", "sleep1_lasts_a_tick", "pause_before_skylake"),
        },
    }
    assert one(tables["claims"], claim_id="usleep0_is_slow")["measured"] == approx(55_000 / 800, rel=0.005)
    timer = one(tables["claims"], claim_id="process_timer_contends")
    assert timer["measured"] == approx(800 / 1760, rel=0.005) and "80 CPUs" in timer["reason"]


def test_the_timer_claims_need_80_threads_that_run_at_once(tmp_path):
    def crowd(row, _):
        row["flags"] = "oversubscribed"

    roomy = claims_of(tmp_path / "roomy", experiments=("storm",), threads=(80,))
    crowded = claims_of(tmp_path / "crowded", experiments=("storm",), threads=(80,), edit=crowd)
    for claim in ("process_timer_contends", "throttling_cures_it"):
        assert (roomy[claim]["verdict"], crowded[claim]["verdict"]) == ("holds", UNTESTABLE)


@pytest.mark.parametrize(
    ("choices", "verdict", "reason"),
    [
        ({"pause_cycles": 9.5}, "holds", "9.5 cycles"),
        ({"pause_cycles": 40}, "does not hold", "40 cycles"),
        ({"pause_cycles": 13.5, "jitter": 0.2}, UNTESTABLE, "both sides"),
        ({"pause_cycles": 9.5, "rounds": 1}, UNTESTABLE, "no interval"),
        ({"loops": ("spin",)}, UNTESTABLE, "loop=pause"),
    ],
)
def test_the_whole_interval_decides(tmp_path, choices, verdict, reason):
    claim = claims_of(tmp_path, experiments=("cost",), host=BROADWELL, **choices)["pause_before_skylake"]
    assert claim["verdict"] == verdict and reason in claim["reason"]


@pytest.mark.parametrize(
    ("flag", "noisy_rounds", "verdict"),
    [("foreign_load", 4, UNTESTABLE), ("steal", 1, "holds"), ("power_capped", 6, "holds")],
)
def test_a_cell_that_was_mostly_disturbed_gives_no_verdict(tmp_path, flag, noisy_rounds, verdict):
    def disturb(row, _):
        row["flags"] = flag if row["round"] < noisy_rounds else None

    results = load(make_run(tmp_path / "run", experiments=("cost",), edit=disturb, **EXACT))
    claim = one(results.tables["claims"], claim_id="pause_on_skylake")
    assert (claim["verdict"], claim["flags"]) == (verdict, flag if noisy_rounds > 1 else "")
    assert ("disturbed host" in results.findings[0].text) == (noisy_rounds > 3)


def test_simulated_power_settles_no_claim(tmp_path):
    claims = claims_of(tmp_path, experiments=("pool",), threads=(8,), meter="simulated")
    assert claims["backoff_saves_power"]["verdict"] == UNTESTABLE
    assert claims["spinner_takes_half"]["reason"] == "This run has no neighbor experiment."
    assert len(claims) == len(CLAIMS)


def test_a_claim_about_wakeups_takes_the_default_of_a_sweep(tmp_path):
    sweep = {"waker": ("sleep", "spin"), "loops": ("spin", "spin:1000x+sleep=0:1x"), "rates": (1000,)}
    claims = claims_of(tmp_path, experiments=("wake", "cost"), **sweep)
    assert "waker=spin" in claims["few_polls_hurt_latency"]["reason"]


def test_in_a_sweep_a_claim_names_the_setting_that_it_used(tmp_path):
    claims = claims_of(
        tmp_path,
        experiments=("cost",),
        governors=("powersave", "performance"),
        host={"governor": "powersave"},
    )
    assert "governor=powersave" in claims["usleep0_is_slow"]["reason"]


@pytest.mark.parametrize("choices", [{"rounds": 1}, {"meter": "none", "pmu": False}, {"strict": True}])
def test_a_thin_run_gives_empty_values_and_never_nan(tmp_path, choices):
    strict = choices.pop("strict", False)
    noisy = (lambda row, _: row.update(flags="steal")) if strict else None
    results = load(
        make_run(tmp_path / "run", "classics", **{"rounds": 2, "edit": noisy} | choices), strict=strict
    )
    for table in results.tables.values():
        assert all(column.is_finite().all() for column in table.select(pl.col(pl.Float64)))
    words = " ".join(each.text for each in [*results.findings, *results.weaknesses])
    assert words and "None" not in words and "nan" not in words.split()
    assert results.tables["pool"]["flags"].str.contains("all_dropped").all() == strict
