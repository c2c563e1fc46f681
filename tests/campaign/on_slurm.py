"""Campaigns on two real Slurm nodes. scripts/test-slurm.sh runs this file; plain pytest leaves it."""

import csv
import json
import os
from collections import Counter
from pathlib import Path

import pytest
from support.slurm_cluster import NODES, cluster, environment, slurm, wait_until

ROUNDS = 12
PLAN = f"""\
experiments = ["storm"]
loop = ["sched_yield"]
threads = [1]
window = "50ms"
settle = "20ms"
rounds = {ROUNDS}
meter = "simulated"
"""


@pytest.fixture(scope="module", autouse=True)
def two_nodes(tmp_path_factory):
    unpacked, state = Path(os.environ["SPINWATT_SLURM"]), tmp_path_factory.mktemp("slurm")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(unpacked, state).items():
            patch.setenv(name, value)
        with cluster(unpacked, state):
            yield


class Study:
    def __init__(self, spinwatt, parent):
        self.spinwatt = spinwatt
        self.folder = parent / "Jo's 100%j study"
        self.plan = parent / "plan.toml"
        self.plan.write_text(PLAN)

    def __call__(self, action, *options, **expected):
        return self.spinwatt("campaign", action, self.folder, *options, timeout=400, **expected)

    def start(self, nodes, *options, **expected):
        return self("start", "--nodes", nodes, "--plan", self.plan, *options, **expected)

    def status(self, **options):
        return {entry["node"]: entry for entry in json.loads(self("status", "--json", **options).stdout)}

    def rows(self, node):
        windows = self.folder / "runs" / node / "windows.csv"
        return list(csv.DictReader(windows.read_text().splitlines())) if windows.exists() else []

    def freeze_midway(self, node):
        """Holds the job, so that it cannot finish before the test has ended it. Slurm thaws it then."""
        wait_until(lambda: any(row["round"] == "1" for row in self.rows(node)), f"{node} has done a round")
        job = slurm("squeue", "--noheader", "--format=%A", f"--nodelist={node}").strip()
        slurm("scancel", "--batch", "--signal=STOP", job)
        return job, [row for row in self.rows(node) if row["round"] == "0"]

    def assert_resumed(self, node, first_round):
        rows = self.rows(node)
        assert rows[: len(first_round)] == first_round
        assert Counter(row["round"] for row in rows) == {str(n): len(first_round) for n in range(ROUNDS)}
        assert (self.folder / "logs" / f"{node}.log").read_text().count(f" on {node}\n") == 2


@pytest.fixture
def study(spinwatt, tmp_path):
    yield Study(spinwatt, tmp_path)
    slurm("scancel", "--user=root")
    wait_until(lambda: not slurm("squeue", "--noheader"), "the queue is empty")


def test_a_cancelled_job_is_named_then_resumed_and_compared(study):
    study.start("node[1-2]")
    job, first_round = study.freeze_midway("node2")
    assert {"NumCPUs=2", "OverSubscribe=NO", "Partition=new"} <= set(
        slurm("scontrol", "show", "job", job).split()
    )
    slurm("scancel", job)

    stopped = study("wait", status=1)
    assert "1 of 2 nodes did not finish" in stopped.stderr
    assert "  node2: cancelled" in stopped.stderr
    assert (study.folder / "runs/node1/results/storm.csv").exists()

    resumed = study("resume", "--wait")
    assert "node2: submitted" in resumed.stderr
    assert "node1: submitted" not in resumed.stderr
    study.assert_resumed("node2", first_round)
    with (study.folder / "comparison/storm.csv").open() as table:
        assert {row["label"] for row in csv.DictReader(table)} == set(NODES)


def test_a_requeued_job_goes_on_by_itself_with_the_plan_as_submitted(study):
    study.start("node1", "--sbatch=--hold")
    study.plan.write_text("rounds = 1\n")
    slurm("scontrol", "release", study.status()["node1"]["job"])
    job, first_round = study.freeze_midway("node1")
    slurm("scontrol", "requeue", job)
    assert "submitted" not in study("wait").stderr
    study.assert_resumed("node1", first_round)


def test_waiting_resumes_a_job_that_timed_out(study):
    study.start("node1", "--time", "10")
    job, first_round = study.freeze_midway("node1")
    slurm("scontrol", "update", f"JobId={job}", "EndTime=now+2")
    assert "node1: timeout" in study("wait").stderr
    study.assert_resumed("node1", first_round)


def test_a_queued_job_is_not_submitted_twice_and_can_be_cancelled(study):
    study.start("node1,node2,node1", "--sbatch=--hold")
    hiding = {"SQUEUE_PARTITION": "old"}
    assert "submitted" not in study("resume", env=hiding).stderr
    assert [(entry["state"], entry["detail"][:7]) for entry in study.status().values()] == [
        ("pending", "JobHeld")
    ] * 2
    study("cancel")
    assert [entry["state"] for entry in study.status().values()] == ["cancelled"] * 2


def test_a_failed_job_is_named_with_its_error_and_not_repeated(study):
    failed = study.start("node1", "--no-check", "--wait", "--", "--loop", "nonsense", status=1)
    assert failed.stderr.count("submitted") == 1
    assert study.status()["node1"]["state"] == "failed"
    assert "nonsense" in study.status()["node1"]["detail"]


def test_a_refused_job_is_reported_and_can_be_submitted_again(study):
    assert "sbatch failed" in study.start("node1", "--time", "soon", status=1).stderr
    assert "sbatch failed" in study.status()["node1"]["detail"]
    study("resume", "--time", "10", "--sbatch=--hold")
    assert study.status()["node1"]["state"] == "pending"


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (["node[1-3]"], "no node node3"),
        (["node1", "--partition", "new"], "no node node1 in partition new"),
        (["node1", "--binary", __file__], "not a Linux binary"),
        (["node1", "--", "--window", "200"], "dry run"),
    ],
)
def test_a_wrong_call_leaves_no_job_and_no_folder(study, call, cause):
    assert cause in study.start(*call, status=2).stderr
    assert not study.folder.exists()
    assert slurm("squeue", "--noheader") == ""


def test_a_campaign_is_never_overwritten(study):
    study.start("node1", "--sbatch=--hold")
    assert "exists already" in study.start("node2", status=2).stderr
    assert list(study.status()) == ["node1"]
