"""`--meter` on any host."""

import csv

import pytest


def test_the_simulated_meter_follows_its_model_and_marks_every_row(spinwatt, tmp_path):
    cell = [
        "--loop",
        "spin",
        "--rate",
        "1k",
        "--waiters",
        1,
        "--rounds",
        2,
        "--window",
        "100ms",
        "--settle",
        "1ms",
    ]
    done = spinwatt("measure", *cell, "--meter", "simulated", "--no-analyze", "--out", tmp_path / "run")
    assert "simulated" in done.stderr
    windows, energy = (
        list(csv.DictReader((tmp_path / "run" / file).read_text().splitlines()))
        for file in ("windows.csv", "energy.csv")
    )
    assert {(row["meter"], row["flags"]) for row in energy} == {("simulated", "simulated")}
    kinds = {row["window_id"]: row["kind"] for row in windows}
    highest = dict.fromkeys(kinds.values(), 0)
    for row in energy:
        kind = kinds[row["window_id"]]
        highest[kind] = max(highest[kind], float(row["joules"]) / float(row["duration_s"]))
    # Other load takes CPU time from the spinning threads, so only the bounds are fixed.
    assert highest["idle"] == pytest.approx(20, abs=2)
    assert 20.5 < highest["control"] < 34.5 and 20.5 < highest["cell"] < 38.5


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--meter", "powercup"], "did you mean `powercap`"),
        (["--meter", "none", "--require-meter"], "contradicts"),
        (["--meter", "perf", "--sensor", "amdgpu"], "contradicts"),
        (["--sensor", "no-such-chip"], "no sensor `no-such-chip`"),
    ],
)
def test_a_wrong_choice_is_refused(spinwatt, tmp_path, flags, cause):
    assert cause in spinwatt("measure", *flags, "--out", tmp_path / "run", status=2).stderr
    assert not (tmp_path / "run").exists()
