"""The real `perf stat`, on a made-up power PMU whose events are the CPU clock at a known scale."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support.command import require
from support.imported import import_file

WATTS = {"package": 9000, "dram": 300}  # Large enough for thousands marks in a short run.
EVENTS = {"package": "energy-pkg", "dram": "energy-ram"}
SOFTWARE_PMU_TYPE = 1
LAYOUTS = [
    "",
    "-r 2 --table",
    "--per-socket",
    "--per-core",
    "-A",
    "-I 100",
    "-I 100 --per-die --summary",
    "-x, -e duration_time",
    "-x, --per-socket",
    "-x; -A --summary",
    "-x; -r 2 --per-node",
    "-x, -I 100 --summary",
    "-x:: -I 100 --per-core --summary --no-csv-summary",
    "-j -e duration_time",
    "-j --per-socket",
    "-j -I 100 -A --summary",
]
SECONDS = 0.25
# Each is compiled first, and then takes every layout again.
OTHER_LOCALES = [pytest.param(name, marks=pytest.mark.slow) for name in ("de_DE", "fr_FR")]


@pytest.fixture(scope="module")
def perf_environment(tmp_path_factory):
    require(shutil.which("perf") and os.geteuid() == 0, "needs perf, and root for system-wide events")
    root = tmp_path_factory.mktemp("perf")
    files = {"type": SOFTWARE_PMU_TYPE, "cpumask": min(os.sched_getaffinity(0)), "format/event": "config:0-7"}
    for domain, event in EVENTS.items():
        files |= {
            f"events/{event}": "event=0x00",
            f"events/{event}.unit": "Joules",
            f"events/{event}.scale": WATTS[domain] / 1e9,
        }
    for name, content in files.items():
        path = root / "bus/event_source/devices/power" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{content}\n")
    (root / "devices").symlink_to("/sys/devices")
    return {**os.environ, "SYSFS_PATH": str(root), "LOCPATH": str(root)}


@pytest.fixture(scope="module", params=["C", *OTHER_LOCALES])
def localised(request, perf_environment):
    if request.param == "C":
        return {**perf_environment, "LC_ALL": "C"}
    source = Path(os.environ.get("I18NPATH", "/usr/share/i18n"), "locales", request.param)
    require(source.exists(), "needs the package locales")
    name = f"{request.param}.UTF-8"
    compiled = Path(perf_environment["LOCPATH"], name)
    subprocess.run(["localedef", "-i", request.param, "-f", "UTF-8", compiled], check=True)
    return {**perf_environment, "LC_ALL": name}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_two_appended_runs_give_the_known_power(localised, layout, tmp_path):
    log = tmp_path / "log"
    events = ",".join(f"power/{event}/" for event in EVENTS.values())
    program = ["sh", "-c", f"echo 12.50 items; sleep {SECONDS}"]
    with log.open("w") as output:
        for _ in range(2):
            command = ["perf", "stat", "-a", "-e", events, *layout.split(), "--", *program]
            subprocess.run(command, env=localised, stdout=output, stderr=output, check=True)

    rows = import_file(log)
    for domain, watts in WATTS.items():
        of_domain = [row for row in rows if row.domain == domain]
        assert len(of_domain) > 2 if "-I" in layout else len(of_domain) == 2
        seconds = sum(row.duration_s for row in of_domain)
        assert seconds > 2 * SECONDS * 0.9
        # A total counted twice, or a misread mark, is off by a factor of two at least.
        assert sum(row.joules for row in of_domain) / seconds == pytest.approx(watts, rel=0.4), (
            log.read_text()
        )


@pytest.mark.parametrize("layout", ["", "-x, -e duration_time", "-j --per-socket -e duration_time"])
def test_counters_that_were_on_for_part_of_the_run_are_flagged(perf_environment, layout, tmp_path):
    os.mkfifo(tmp_path / "control")
    program = "echo enable >control; sleep 0.1; echo disable >control; sleep 0.3"
    command = ["perf", "stat", "-a", "-e", "power/energy-pkg/", *layout.split(), "-D", "-1"]
    with (tmp_path / "log").open("w") as log:
        command += ["--control", "fifo:control", "--", "sh", "-c", program]
        subprocess.run(command, env=perf_environment, cwd=tmp_path, stderr=log, check=True)

    [row] = import_file(tmp_path / "log")
    assert {"paused", "run_time_differs"} & set(row.flags.split(";"))
    if "--per-socket" in layout:
        assert row.watts == pytest.approx(WATTS["package"], rel=0.1)
