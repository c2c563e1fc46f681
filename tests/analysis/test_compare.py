"""Pooling, ratios, warnings and the generations table."""

import shutil
import statistics
from dataclasses import replace

import pytest
from pytest import approx
from spinwatt import BadInput
from spinwatt.compare import compare
from support.made_up_run import BROADWELL, make_run, waiting

SMALL = {"loops": ("pause", "futex"), "rates": (10_000,), "noise_watts": 0.01, "rounds": 4}


@pytest.fixture
def runs(tmp_path):
    def make(*choices):
        return [make_run(tmp_path / str(seed), seed=seed, **SMALL | own) for seed, own in enumerate(choices)]

    return make


def scaled(watts=1.0, latency=1.0):
    def truth(loop, rate_hz):
        usual = waiting(loop, rate_hz)
        return replace(usual, watts=usual.watts * watts, median_ns=usual.median_ns * latency)

    return truth


def pause(comparison, table="wake"):
    return {row["group"]: row for row in comparison.tables[table].filter(loop="pause").to_dicts()}


def warnings(comparison):
    return {weakness.code: weakness.text for weakness in comparison.weaknesses}


def test_ratios_to_the_reference_with_intervals(runs):
    folders = runs({"label": "old"}, {"label": "new", "truth": scaled(watts=0.5)})
    old, new = pause(compare(folders)).values()
    assert (
        new["net_watts_per_waiter_ratio"] == approx(0.5, rel=0.01)
        and new["net_watts_per_waiter_ratio_resolved"]
    )
    assert new["latency_p50_ns_ratio_lo"] < 1 < new["latency_p50_ns_ratio_hi"]
    assert new["latency_p50_ns_ratio_resolved"] is False
    assert (old["net_watts_per_waiter_ratio"], old["net_watts_per_waiter_ratio_resolved"]) == (1, None)
    for name in ("new", str(folders[1])):
        assert pause(compare(folders, name))["old"]["net_watts_per_waiter_ratio"] == approx(2, rel=0.01)
    with pytest.raises(BadInput, match="'old' and 'new'"):
        compare(folders, "newer")


def test_repeats_are_pooled_with_the_spread_between_hosts(runs):
    factors = (0.9, 1.0, 1.1)
    (row,) = pause(compare(runs(*({"truth": scaled(each, each**8)} for each in factors)))).values()
    half_width = 4.303 * statistics.stdev(2.4 * each for each in factors) / 3**0.5
    assert (row["runs"], row["windows"], row["wakeups"], row["run_id"].count(";")) == (3, 12, 96_000, 2)
    assert (row["net_watts_per_waiter"], row["net_watts_per_waiter_hi"]) == approx(
        (2.4, 2.4 + half_width), rel=0.01
    )
    assert 0 < row["latency_p50_ns_lo"] < 110 * 0.9**8 and row["latency_p50_ns_hi"] > 110 * 1.1**8
    assert row["pareto"]


def test_repeats_that_agree_by_chance_keep_their_own_noise(runs):
    (folder,) = runs({})
    twin = shutil.copytree(folder, folder.with_name("twin"))
    with pytest.raises(BadInput, match="are the same run"):
        compare([folder, twin])
    (twin / "manifest.json").write_text((folder / "manifest.json").read_text().replace("made-up-0", "twin"))
    rows = [pause(compare(folders))["Skylake"] for folders in ([folder], [folder, twin])]
    alone, both = (row["net_watts_per_waiter_hi"] - row["net_watts_per_waiter"] for row in rows)
    assert both == approx(alone / 2**0.5)


def test_one_label_is_not_pooled_across_cpus_or_meters(runs):
    cascade_lake = {"host": {"cpu_id": "GenuineIntel-6-55-7"}}
    comparison = compare(runs({}, cascade_lake, {"meter": "perf"}))
    assert comparison.groups == [
        "Skylake (GenuineIntel-6-55-4; powercap)",
        "Skylake (GenuineIntel-6-55-7; powercap)",
        "Skylake (GenuineIntel-6-55-4; perf)",
    ]
    assert set(comparison.tables["wake"]["runs"]) == {1} and "not_pooled" in warnings(comparison)


def test_simulated_energy_is_marked_and_has_no_ratio_to_measured(runs):
    comparison = compare(runs({}, {"meter": "simulated"}))
    row = pause(comparison)["Skylake (simulated)"]
    assert row["net_watts_per_waiter_ratio"] is None and row["latency_p50_ns_ratio"] == approx(1, rel=0.1)
    assert row["flags"] == "meter_differs;simulated" and comparison.simulated
    assert comparison.weaknesses[0].code == "simulated"


@pytest.mark.parametrize(
    ("other", "code"),
    [
        ({"meter": "perf"}, "meter_differs"),
        ({"manifest": {"meter_description": {"domains": ["package"]}}}, "domains_differs"),
        ({"waker": "sleep"}, "waker_differs"),
        ({"host": {"governor": "powersave"}}, "governor_differs"),
        ({"governors": ("powersave",)}, "governor_differs"),
        ({"host": {"kernel": "5.4.0"}}, "kernel_differs"),
        ({"window_s": 0.1}, "plan_differs"),
        ({"rates": (1000,)}, "no_common_cells"),
    ],
)
def test_each_difference_that_spoils_a_comparison_is_named(runs, other, code):
    first, same, different = runs({"label": "a"}, {"label": "b"}, {"label": "c"} | other)
    assert code not in warnings(compare([first, same])) and code in warnings(compare([first, different]))


def test_a_cell_with_another_waker_has_a_ratio_and_a_flag_but_is_no_repeat(runs):
    spinning, sleeping, namesake = runs(
        {"label": "a"}, {"label": "b", "waker": "sleep"}, {"label": "a", "waker": "sleep"}
    )
    row = pause(compare([spinning, sleeping]))["b"]
    assert row["flags"] == "settings_differ" and row["net_watts_per_waiter_ratio"] == approx(1, rel=0.01)
    assert compare([spinning, namesake]).tables["wake"]["runs"].to_list() == [1] * 4


def test_a_swept_setting_is_matched_cell_by_cell(runs):
    wake = compare(runs({"label": "a", "waiters": (1, 4)}, {"label": "b", "waiters": (2, 4)})).tables["wake"]
    ratios = wake.filter(group="b", loop="pause").select("waiters", "net_watts_per_waiter_ratio")
    assert ratios.rows() == [(2, None), (4, approx(1, rel=0.01))]


def test_generations_show_the_skylake_change_and_each_cpus_best_loop(runs):
    both = {"experiments": ("wake", "cost")}
    folders = runs(both | {"host": BROADWELL, "pause_cycles": 9.5}, both, {"label": "wake only"})
    comparison = compare(folders)
    rows = pause(comparison, "generations").values()
    assert [row["cycles_per_call"] for row in rows] == [approx(9.5, rel=0.05), approx(140, rel=0.05), None]
    assert [row["published_cycles"] for row in rows] == [9.5, 140, 140]
    assert [row["best_loop"] for row in rows] == ["futex"] * 3
    assert compare(folders, p99_target_ns=1000).tables["generations"]["best_loop"].to_list() == ["pause"] * 3
    assert any("clearest is pause on Skylake" in finding.text for finding in comparison.findings)


def test_runs_of_different_experiments(runs):
    every = {"experiments": ("cost", "neighbor", "storm", "pool"), "threads": (2,), "label": "classics"}
    comparison = compare(runs({"meter": "none", "rounds": 1}, every, every))
    for name in every["experiments"]:
        assert set(comparison.tables[name].select("group", "runs").rows()) == {("classics", 2)}
    assert comparison.tables["claims"]["run_id"].n_unique() == 2
