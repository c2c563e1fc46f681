import os
import time

import pytest
from spinwatt.present.two_processes import run_both


@pytest.mark.parametrize(("cpus", "forks"), [({0}, False), ({0, 1}, True)])
def test_both_jobs_run_and_the_second_in_a_child_if_there_is_a_cpu_for_it(tmp_path, monkeypatch, cpus, forks):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: cpus)

    def sign(name):
        return lambda: (tmp_path / name).write_text(str(os.getpid()))

    run_both(sign("own"), sign("forked"))
    own, forked = ((tmp_path / name).read_text() for name in ("own", "forked"))
    assert own == str(os.getpid())
    assert (forked != own) == forks


def test_an_error_of_the_second_job_reaches_the_caller(tmp_path, capfd):
    with pytest.raises(FileNotFoundError):
        run_both(lambda: None, (tmp_path / "missing" / "file").touch)
    assert capfd.readouterr().err == ""


def test_an_error_of_the_first_job_stops_the_second(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    # The child inherits the writing end, so the pipe ends only once the child has.
    reader, writer = os.pipe2(os.O_NONBLOCK)

    def slow():
        time.sleep(60)
        (tmp_path / "finished").touch()

    with pytest.raises(FileNotFoundError):
        run_both((tmp_path / "missing" / "file").touch, slow)
    os.close(writer)
    assert os.read(reader, 1) == b"" and not (tmp_path / "finished").exists()
    os.close(reader)


def test_a_refused_fork_only_makes_it_slower(monkeypatch):
    def refuse():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", refuse)
    done = []
    run_both(lambda: done.append("own"), lambda: done.append("forked"))
    assert done == ["own", "forked"]
