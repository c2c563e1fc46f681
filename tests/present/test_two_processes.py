import os
import time

import pytest
from spinwatt.present.two_processes import run_both


def test_both_jobs_run_and_the_second_in_a_child_if_there_is_a_cpu_for_it(tmp_path):
    def sign(name):
        return lambda: (tmp_path / name).write_text(str(os.getpid()))

    run_both(sign("own"), sign("forked"))
    own, forked = ((tmp_path / name).read_text() for name in ("own", "forked"))
    assert own == str(os.getpid())
    assert (forked != own) == (len(os.sched_getaffinity(0)) > 1)


def test_an_error_of_the_second_job_reaches_the_caller(tmp_path, capfd):
    with pytest.raises(FileNotFoundError):
        run_both(lambda: None, (tmp_path / "missing" / "file").touch)
    assert capfd.readouterr().err == ""


def test_an_error_of_the_first_job_stops_the_second(tmp_path):
    def slow():
        time.sleep(60)
        (tmp_path / "finished").touch()

    with pytest.raises(FileNotFoundError):
        run_both((tmp_path / "missing" / "file").touch, slow)
    assert not (tmp_path / "finished").exists()


def test_a_refused_fork_only_makes_it_slower(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    done = []
    run_both(lambda: done.append("own"), lambda: done.append("forked"))
    assert done == ["own", "forked"]
