"""`--trace` through the real binary. The parser's many forms are tested beside it, in Rust."""

import shutil

import pytest
from support.measured import manifest, rows

BURSTS_MS = [burst * 10 + within / 10 for burst in range(4) for within in range(5)]


def test_a_short_trace_is_replayed_whole_and_travels_with_the_run(spinwatt, tmp_path):
    trace, first, second = tmp_path / "service.csv", tmp_path / "first", tmp_path / "second"
    lines = ["id;Zeit (ms)", *(f"{n};{time:.1f}".replace(".", ",") for n, time in enumerate(BURSTS_MS))]
    trace.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    args = ("--loop", "futex", "--waiters", 1, "--rounds", 4, "--settle", "5ms", "--meter", "none")
    spinwatt("measure", *args, "--trace", trace, "--trace-column", 2, "--out", first, "--no-analyze")
    # 20 arrivals over 30.4 ms and one mean gap are 625 a second. Seven repeats pass 200 ms.
    assert {(row["arrival"], row["rate_hz"], row["wakeups"]) for row in rows(first, kind="cell")} == {
        ("trace", "625.0", "140")
    }
    trace.unlink()
    moved = shutil.move(first, tmp_path / "moved")
    spinwatt("measure", "--plan", moved / "plan.toml", "--rounds", 4, "--out", second, "--no-analyze")
    assert manifest(second)["trace_sha256"] == manifest(moved)["trace_sha256"]


def test_a_long_trace_is_sampled_and_its_rate_is_the_replayed_one(measure, tmp_path):
    busy_then_quiet = [n / 1000 for n in range(10_000)] + [10 + n / 100 for n in range(1000)]
    (tmp_path / "trace").write_text("\n".join(map(str, busy_then_quiet)))
    run = measure("--loop", "futex", "--waiters", 1, "--trace", tmp_path / "trace", "--window", "100ms")
    cells = rows(run, kind="cell")
    # The second slice starts half way, 4 ms before the quiet part.
    assert [row["signals"] for row in cells] == ["100", "14"]
    assert {row["rate_hz"] for row in cells} == {"570.0"}
    warnings = " ".join(manifest(run)["warnings"])
    assert "2 slices of 100ms" in warnings and "read as s" in warnings


def test_a_wrong_line_is_named(spinwatt, tmp_path):
    (tmp_path / "trace").write_text("0\n1\n\nn/a\n")
    assert "line 4" in spinwatt("measure", "--trace", "trace", status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("text", "column"),
    [
        ("Time (µs)\n0\n500\n1000\n", None),
        ("Time (µS)\n0\n500\n1000\n", None),
        ("0µs\n500 µs\n1000µs\n", None),
        ("id;Arrivés (µs)\n1;0\n2;500\n3;1000\n", "Arrivés (µs)"),
        ("id;time_ms (reçus, comptés)\n1;0\n2;0,5\n3;1\n", "2"),
    ],
)
def test_a_trace_in_microseconds_reads_alike_in_every_encoding(spinwatt, tmp_path, encoding, text, column):
    (tmp_path / "trace").write_bytes(text.encode(encoding))
    args = ("--trace", tmp_path / "trace", *(("--trace-column", column) if column else ()))
    assert "wake: rate 2k," in spinwatt("measure", "--dry-run", "--meter", "none", *args).stdout


@pytest.mark.parametrize("flag", [("--rate", "1k"), ("--arrival", "periodic")])
def test_a_trace_goes_with_no_other_arrivals(spinwatt, tmp_path, flag):
    (tmp_path / "trace").write_text("0ms\n1ms\n")
    refusal = spinwatt("measure", "--dry-run", "--trace", tmp_path / "trace", *flag, status=2)
    assert f"{flag[0]} cannot be used with" in refusal.stderr
