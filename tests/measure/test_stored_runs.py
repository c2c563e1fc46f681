"""A run that a release stored opens, whole, in every later one."""

import shutil

import pytest
from support.command import REPOSITORY
from support.measured import ONE_CELL, manifest, rows

STORED = sorted((REPOSITORY / "fixtures" / "runs").iterdir())


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_stored_run_gives_every_cell_of_every_experiment(spinwatt, tmp_path, stored):
    run = shutil.copytree(stored, tmp_path / "run")
    spinwatt("analyze", run)
    for experiment in ("wake", "cost", "neighbor", "storm", "pool"):
        analysed = sum(int(row["windows"]) for row in rows(run / "results", experiment))
        assert analysed == len(rows(run, experiment=experiment, kind="cell")) > 0
    wakeups = [
        sum(int(row["wakeups"] or 0) for row in table) for table in (rows(run / "results", "wake"), rows(run))
    ]
    assert wakeups[0] == wakeups[1]


def test_the_format_that_is_written_has_a_stored_run_with_the_same_fields(measure):
    run = measure(*ONE_CELL)
    stored = REPOSITORY / "fixtures" / "runs" / f"format-{manifest(run)['format_version']}"
    assert manifest(stored).keys() == manifest(run).keys()
    for table in run.glob("*.csv"):
        assert (stored / table.name).read_text().split("\n")[0] == table.read_text().split("\n")[0]
