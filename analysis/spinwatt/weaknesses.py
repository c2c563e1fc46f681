"""What limits the conclusions that a run supports, the gravest first."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.flag_meanings import FLAGS, Flag
from spinwatt.flags import NOISY, has_flag
from spinwatt.results import Run, Weakness
from spinwatt.words import counted, flags_of, listed

FEW_ROUNDS = 4
"""Under this many, Student's t is at least twice the normal quantile."""
MOST_DISAGREEMENT = 0.05
SPINNING_WAKER = Weakness(
    "spinning_waker",
    "Each waker spun between signals, so the package never slept, and net power leaves out most of what "
    "a futex_wake costs the waker. waker_ns_per_wakeup shows that cost as time.",
    "Measure with --waker sleep to see the other side.",
)


def weaknesses(run: Run, tables: Mapping[str, pl.DataFrame], strict: bool) -> list[Weakness]:
    cells = [tables[name] for name in (*KEYS, "idle") if name in tables]
    has_energy = any(table["package_watts"].count() for table in cells)
    return [
        *_energy(run, has_energy),
        *_turbostat(run),
        *_extent(run),
        *_host(run),
        *_noise(run, strict),
        *_flagged_cells(cells),
        *_method(tables, has_energy),
        *_said_by_the_collector(run),
    ]


def _energy(run: Run, has_energy: bool) -> Iterator[Weakness]:
    bare_metal = "Run spinwatt doctor to see what this host lacks."
    if run.manifest["meter"] == "simulated":
        text = "Every watt and joule here is simulated: it comes from a model of CPU time, not from a meter."
        yield Weakness("simulated", text, "Measure on a host that has an energy meter.")
    elif not has_energy:
        why = (
            "This run had no energy meter"
            if run.manifest["meter"] == "none"
            else "No window has usable energy"
        )
        text = f"{why}, so watts and joules are empty and loops are ranked by CPU time. "
        text += "CPU time cannot tell a frugal wait instruction from a plain spin."
        yield Weakness("no_energy", text, bare_metal)


def _turbostat(run: Run) -> Iterator[Weakness]:
    agreement = run.manifest.get("turbostat")
    difference = agreement.get("relative_difference") if isinstance(agreement, dict) else None
    if isinstance(difference, float) and abs(difference) > MOST_DISAGREEMENT:
        text = f"turbostat's package energy differs from the meter's by {difference:+.1%}, so one is wrong."
        yield Weakness("turbostat_disagrees", text, "Run spinwatt doctor, which compares the meters.")


def _extent(run: Run) -> Iterator[Weakness]:
    status, rounds = run.manifest["status"], run.windows["round"].n_unique()
    planned = run.manifest["rounds"] * run.manifest["windows_per_round"]
    held = f"it holds {len(run.windows)} of its {planned} windows"
    if status != "complete":
        state = "was interrupted" if status == "interrupted" else "is still running, or was killed"
        text = f"The run is unfinished: it {state}, and {held}."
        yield Weakness("unfinished", text, "Finish it with spinwatt measure --resume --out and its folder.")
    elif len(run.windows) < planned:
        yield Weakness(
            "windows_missing", f"The run is marked complete, but {held}.", "Copy windows.csv again."
        )
    if 1 < rounds < FEW_ROUNDS:
        yield Weakness(
            "few_rounds", f"With only {rounds} rounds, the intervals are wide.", "Use more --rounds."
        )


def _host(run: Run) -> Iterator[Weakness]:
    if hypervisor := run.manifest["host"].get("hypervisor"):
        text = (
            f"The host is a virtual machine ({hypervisor}), so sleeping and waking go through its hypervisor."
        )
        yield Weakness("virtual_machine", text, "Measure on bare metal before publishing.")


def _noise(run: Run, strict: bool) -> Iterator[Weakness]:
    for name in NOISY:
        if noisy := len(run.windows.filter(has_flag(name))):
            fate = "left out" if strict else "kept"
            text = (
                f"{FLAGS[name].meaning} That affects {noisy} of {len(run.windows)} windows, which are {fate}."
            )
            yield Weakness(name, text, None if strict else FLAGS[name].remedy)


def _flagged_cells(tables: list[pl.DataFrame]) -> Iterator[Weakness]:
    rows = [row for table in tables for row in table.iter_rows(named=True)]
    counts = Counter(name for row in rows for name in flags_of(row) if name not in NOISY)
    for name in [*(name for name in FLAGS if name in counts), *sorted(counts.keys() - FLAGS.keys())]:
        flag = FLAGS.get(name, Flag(f"The collector raised the flag {name}."))
        if flag.weakens:
            loops = dict.fromkeys(row.get("loop") for row in rows if name in flags_of(row))
            which = f" ({listed(filter(None, loops), 4)})" if counts[name] < len(rows) and any(loops) else ""
            text = f"{flag.meaning} That affects {counts[name]} of {counted(len(rows), 'cell')}{which}."
            yield Weakness(name, text, flag.remedy)


def _method(tables: Mapping[str, pl.DataFrame], has_energy: bool) -> Iterator[Weakness]:
    if "wake" in tables and "spin" in tables["wake"]["waker"]:
        if has_energy:
            yield SPINNING_WAKER
        else:
            text = (
                "A waiter's CPU share leaves out what a futex_wake costs the waker: see waker_ns_per_wakeup."
            )
            yield Weakness(SPINNING_WAKER.code, text)
    if has_energy and (names := [name for name in ("neighbor", "storm", "pool") if name in tables]):
        text = f"Energy in {listed(names)} is net of an idle host, so it includes waking the package."
        yield Weakness("net_of_idle", text)


def _said_by_the_collector(run: Run) -> Iterator[Weakness]:
    skips: dict[tuple[str, str], list[str]] = {}
    for skipped in run.manifest["skipped"]:
        skips.setdefault((skipped["experiment"], skipped["reason"]), []).append(skipped["what"])
    for (experiment, reason), what in skips.items():
        yield Weakness("skipped", f"Not measured in {experiment}: {listed(what)} ({reason}).")
    for warning in dict.fromkeys(run.manifest["warnings"]):
        if not warning.startswith("energy is simulated"):
            yield Weakness("warning", f"The collector warned: {warning.rstrip('.')}.")
