"""Files, pipes, encodings and sizes."""

import gzip
import resource
import subprocess

import pytest
from support.command import BINARY, REPOSITORY
from support.imported import import_file, import_text, parse_rows, refusal
from support.large_log import FORMS, PACKAGE_WATTS, write_log

LOG = REPOSITORY / "fixtures/logs/perf-stat-report-german.txt"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings(encoding, tmp_path):
    saved = tmp_path / "log"
    saved.write_text("größe\n" + LOG.read_text().replace(".", "\xa0"), encoding=encoding, newline="\r\n")
    assert import_file(saved) == import_file(LOG)


def test_without_a_name_it_reads_standard_input(spinwatt):
    assert parse_rows(spinwatt("import", input=LOG.read_text()).stdout) == import_file(LOG)


@pytest.mark.parametrize("form", FORMS)
def test_a_log_larger_than_its_memory_streams_through(spinwatt, form, tmp_path):
    def limit_heap():
        resource.setrlimit(resource.RLIMIT_DATA, (4_000_000, 4_000_000))

    intervals = write_log(form, 5, tmp_path / "log")
    rows = parse_rows(spinwatt("import", tmp_path / "log", preexec_fn=limit_heap).stdout)
    assert [row.watts for row in rows if row.domain == "package"] == [PACKAGE_WATTS] * intervals


def test_rows_appear_while_the_tool_still_runs():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", "60", BINARY, "import"], **pipes) as process:
        process.stdin.write(LOG.read_text())
        process.stdin.flush()
        assert process.stdout.readline().startswith("interval,")
        assert process.stdout.readline() == "0,25,package,1250.5,50.02,\n"


def test_a_closed_pipe_ends_it_quietly(spinwatt, tmp_path):
    write_log("turbostat-summary", 1, tmp_path / "log")
    process = spinwatt.start("import", tmp_path / "log")
    process.stdout.readline()
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", 0)


def test_a_full_disk_is_a_failure(spinwatt):
    done = spinwatt("import", LOG, wrapper=["sh", "-c", '"$@" >/dev/full', "sh"], status=1)
    assert "cannot write the CSV" in done.stderr


def test_a_line_may_have_one_mebibyte():
    assert import_text("x" * 2**20 + "\n" + LOG.read_text()) == import_file(LOG)
    assert "line 2 is longer than the limit of 1 MiB" in refusal("\r\n" + "x" * (2**20 + 1))


def test_what_is_no_log_is_refused(spinwatt, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "log.gz").write_bytes(gzip.compress(LOG.read_bytes()))
    causes = {"absent": "cannot open", ".": "cannot read", "empty": "no energy", "log.gz": "compressed"}
    for name, cause in causes.items():
        assert cause in spinwatt("import", tmp_path / name, status=2).stderr


@pytest.mark.parametrize(
    ("interval", "cause"), [("5", "needs its unit"), ("0s", "longer than zero"), ("fast", "expected a time")]
)
def test_an_interval_needs_a_length_and_a_unit(interval, cause):
    assert cause in refusal(LOG.read_text(), "--interval", interval)
