"""`analyze`, beside the analysis of the first release, which is taken from git's history."""

import json
import shutil
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from bench.programs import SPINWATT, Programs, output
from bench.result import Result, Target, against, interleave, of_pairs, under_limit

RELEASE = "600985a"
PAIRS = 5
_MAIN = "import sys; sys.path[0] = sys.argv[1]; from spinwatt.cli import main; sys.exit(main(sys.argv[2:]))"


@cache
def _released_package(programs: Programs) -> Path:
    archive, folder = programs.new_path(), programs.new_path()
    output("git", "archive", "--format=tar", "--output", archive, f"{RELEASE}:analysis")
    shutil.unpack_archive(archive, folder, "tar")
    output(sys.executable, "-m", "compileall", "-q", folder)
    return folder


def _released(programs: Programs, run: Path) -> tuple[float, float]:
    """The release reads only format 1. A run without retakes differs from that only in further columns."""
    copy = shutil.copytree(run, programs.new_path(), ignore=shutil.ignore_patterns("results"))
    manifest = json.loads((run / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps(manifest | {"format_version": 1}))
    usage = programs.usage(sys.executable, "-c", _MAIN, _released_package(programs), "analyze", copy)
    shutil.rmtree(copy)
    return usage


def analyze(programs: Programs) -> Iterator[Result]:
    run, _ = programs.default_run

    def pairs(*flags: str) -> list[tuple[float, float]]:
        ours = (SPINWATT, "analyze", run, *flags)
        return interleave(lambda: programs.usage(*ours)[0], lambda: _released(programs, run)[0], PAIRS)

    what = f"of the default run, to `analyze` of {RELEASE}"
    yield of_pairs(f"`analyze --no-figures` {what}", "s", pairs("--no-figures"), Target(high=0.4))
    yield of_pairs(f"`analyze` {what}", "s", pairs(), Target(high=1.3))


def _made_up(programs: Programs, plan: str, rounds: int) -> tuple[tuple[float, float], tuple[float, float]]:
    """Seconds and megabytes: ours, then the release's."""
    run = programs.new_path()
    programs.generate("made_up_run.py", run, plan, rounds)
    return programs.usage(SPINWATT, "analyze", run), _released(programs, run)


def many_loops(programs: Programs) -> Iterator[Result]:
    (seconds, _), (released, _) = _made_up(programs, "many_loops", 6)
    yield under_limit("`analyze` of 256 loops at two rates", "s", seconds, 60)
    yield against(f"The same, to {RELEASE}", "s", seconds, released, Target(high=1))


def many_windows(programs: Programs) -> Iterator[Result]:
    (_, megabytes), (_, released) = _made_up(programs, "paper", 100)
    yield under_limit("`analyze` of 24,400 windows, memory", "MB", megabytes, 1000)
    yield against(f"The same, to {RELEASE}", "MB", megabytes, released, Target(high=1))
