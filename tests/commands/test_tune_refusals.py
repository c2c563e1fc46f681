"""What `tune` refuses: exit 2, with the cause, and nothing written."""

import shlex

import pytest

REFUSED = {
    "--loop hint+futex": "it has no `*`",
    "--loop hint:2us+futex": "it has no `*`",
    "--loop spin:*+sched_yield:*+futex": "more than one `*`",
    "--loop hint:*": "nothing takes over",
    "--loop hint:*us+futex": "whole budget",
    "--loop nonsense:*+futex": "unknown loop",
    "--time 1s": "too short for one confirmed answer",
    "--time 0s": "too short for one confirmed answer",
    "--time 5": "unit",
    "--rate 1k,10k": "give --rate one value",
    "--slower 2%": "takes no --slower",
    "barrier --slower 2": "percentage",
    "pool --p99 1us": "has no latency",
    "cost": "cost",
    "wake queue": "one experiment",
    "--resume": "holds no search",
    "program -- true": "NAME=LOW..HIGH",
    "program --env N=9..1 -- true": "reversed: write 1..9",
    "program --env N=5..5 -- true": "empty",
    "program --env N=.. -- true": "empty",
    "program --env N=-1..5 -- true": "whole number",
    "program --env N=0.5..5 -- true": "whole number",
    "program --env N=0..5 --env M=0..5 -- true": "exactly one",
    "program --env N=0..5 --env M=1,2 -- true": "one value",
    "program --param N=0..5 -- true": "N",
    "program --env N=0..5 --time 1s -- true": "too short for one confirmed answer",
    "program --env N=0..5 --loop hint:*+futex -- true": "--loop",
}


@pytest.mark.parametrize(("words", "cause"), REFUSED.items(), ids=REFUSED)
def test_bad_input_is_refused(spinwatt, tmp_path, words, cause):
    flags = ("--meter", "none", "--out", "deep/out", *shlex.split(words))
    done = spinwatt(
        "tune", *flags, status=2, cwd=tmp_path, env={"SPINWATT_LOCK": tmp_path.with_suffix(".lock")}
    )
    assert cause in done.stderr.partition("error: ")[2]
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


def test_a_folder_that_holds_a_search_is_not_overwritten(spinwatt, tmp_path):
    (tmp_path / "tune.json").write_text("{")
    assert "already holds a search" in spinwatt("tune", "--out", tmp_path, status=2).stderr
    (tmp_path / "plan.toml").write_text('experiments = ["wake"]')
    assert spinwatt("tune", "--resume", "--out", tmp_path, status=2).stderr
    assert (tmp_path / "tune.json").read_text() == "{"
