"""Writes a large log of a host that draws 40 W: `python large_log.py FORM MEGABYTES FILE`."""

import itertools
import sys
from pathlib import Path

PACKAGE_WATTS = 40.0


def turbostat(second):
    stamp = f"{1_750_000_000 + second}.000000"
    per_cpu = "19\t0.79\t2404\t3395\t0.96\t31\t138\t756\t0.01\t0.27\t93.35"
    yield "Time_Of_Day_Seconds\tCore\tCPU\tAvg_MHz\tBusy%\tBzy_MHz\tTSC_MHz\tIPC\tIRQ\tC1\tC6"
    yield "\tPOLL%\tC1%\tC6%\tPkgWatt\tRAMWatt\n"
    yield f"{stamp}\t-\t-\t{per_cpu}\t40.00\t5.00\n{stamp}\t0\t0\t{per_cpu}\t40.00\t5.00\n"
    yield from (f"{stamp}\t{cpu}\t{cpu}\t{per_cpu}\n" for cpu in range(1, 16))


def turbostat_summary(second):
    if second == 1:
        yield "Avg_MHz\tBusy%\tBzy_MHz\tIRQ\tPkgTmp\tPkgWatt\tRAMWatt\n"
    yield "4032\t99.22\t4023\t676360\t65\t40.00\t5.00\n"


def perf_csv(second):
    for socket, (event, joules) in itertools.product("01", [("pkg", 20), ("ram", 2.5)]):
        yield f"{second:6}.000000000,S{socket},1,{joules:.2f},"
        yield f"Joules,power/energy-{event}/,1000000000,100.00,,\n"


def perf_json(second):
    for event, joules in [("pkg", 40), ("ram", 5)]:
        yield (
            f'{{"interval" : {second}.000000000, "counter-value" : "{joules:f}", "unit" : "Joules", '
            f'"event" : "power/energy-{event}/", "event-runtime" : 1000000000, "pcnt-running" : 100.00}}\n'
        )


def perf_reports(_second):
    yield "\n Performance counter stats for 'system wide':\n\n"
    yield "          2.400,00 Joules power/energy-pkg/\n    61.234.567.890        cycles\n\n"
    yield "      60,000000000 seconds time elapsed\n\n"


FORMS = {
    form.__name__.replace("_", "-"): form
    for form in (turbostat, turbostat_summary, perf_csv, perf_json, perf_reports)
}


def write_log(form, megabytes, path):
    """Returns the number of intervals."""
    intervals = written = 0
    with Path(path).open("w", encoding="ascii") as log:
        while written < megabytes * 1e6:
            intervals += 1
            written += log.write("".join(FORMS[form](intervals)))
    return intervals


if __name__ == "__main__":
    print(write_log(sys.argv[1], float(sys.argv[2]), sys.argv[3]))
