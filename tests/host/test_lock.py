"""One measurement at a time, among all of a host's users."""

import fcntl
import os

import pytest


def test_a_second_measurement_is_refused_until_the_first_dies(spinwatt, run, second_run, start):
    first = start(run)
    refused = spinwatt(*second_run.args(), env=run.env, status=1)
    assert f"{run.folder} (process {first.pid})" in refused.stderr
    assert not second_run.folder.exists()
    first.kill()
    first.wait()
    spinwatt(*second_run.args(), env=run.env)


def test_a_moved_lock_is_another_lock(spinwatt, run, second_run, start, tmp_path):
    start(run)
    spinwatt(*second_run.args(), env={"SPINWATT_LOCK": tmp_path / "elsewhere"})


def test_a_lock_in_no_folder_is_bad_input(spinwatt, run, tmp_path):
    done = spinwatt(*run.args(), env={"SPINWATT_LOCK": tmp_path / "absent" / "lock"}, status=2)
    assert "SPINWATT_LOCK" in done.stderr
    assert not run.folder.exists()


def test_a_user_is_told_of_roots_run(as_nobody, run, second_run, start):
    start(run)
    assert str(run.folder) in as_nobody(*second_run.args(), status=1).stderr


@pytest.mark.parametrize("mode", [0o600, 0o644], ids=oct)
def test_another_users_file_blocks_only_while_it_is_held(as_nobody, run, mode):
    lock = run.env["SPINWATT_LOCK"]
    lock.write_text("spinwatt lock: 1 /an/old/run\n")
    lock.chmod(mode)
    with lock.open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        refused = as_nobody(*run.args(), status=1)
    assert f"(process {os.getpid()})" in refused.stderr
    assert "/an/old/run" not in refused.stderr
    as_nobody(*run.args())
