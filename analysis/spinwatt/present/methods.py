"""A paper's methods paragraph, from what the run recorded. It claims nothing that the run did not do."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import polars as pl

from spinwatt.columns import KEYS, SETTINGS, column
from spinwatt.flag_meanings import FLAGS
from spinwatt.flags import has_flag
from spinwatt.present import cells, escape
from spinwatt.present.caveats import NET_OF_IDLE, SPINNING_WAKER
from spinwatt.present.quantity import NANOSECONDS, brief
from spinwatt.results import Results
from spinwatt.words import cpu_ranges, sockets_text

_METERS = {
    "powercap": "the RAPL counters, through Linux's powercap interface",
    "perf": "the RAPL counters, through Linux's perf power events",
    "hwmon": "the host's hwmon sensors",
}
_EXPERIMENTS = {
    "wake": "waiting threads were signalled on an open-loop schedule, the same for every loop, and "
    "latency ran from just before a signal's store to the waiter's return",
    "cost": "one thread repeated a single wait step, and the overhead of the loop around it was removed",
    "neighbor": "a worker counted Mandelbrot points while a waiter waited for it, and its rate was "
    "compared with that of the worker alone",
    "storm": "threads yielded as fast as their loop allowed",
    "pool": "workers took tasks from one queue behind a test-and-test-and-set lock, and backed off with "
    "the loop",
}


def methods_text(results: Results) -> str:
    sentences = [
        *_host(results.manifest),
        *_design(results),
        *_experiments(results),
        *_energy(results),
        *_statistics(results),
    ]
    return " ".join(sentences)


def methods_markdown(results: Results) -> str:
    return escape.markdown(methods_text(results)) + "\n"


def methods_latex(results: Results) -> str:
    # Loop names are long and cannot be hyphenated.
    return f"\\begin{{sloppypar}}\n{escape.latex(methods_text(results))}\n\\end{{sloppypar}}\n"


def _listed(items: Iterable[Any], show: Callable[[Any], str] = str) -> str:
    *most, last = map(show, items)
    return f"{', '.join(most)} and {last}" if most else last


def _counted(count: Any, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _host(manifest: dict[str, Any]) -> Iterator[str]:
    host = manifest["host"]
    details = [str(host[key]) for key in ("microarchitecture", "cpu_id") if host.get(key)]
    details += [
        _counted(host[key], noun)
        for key, noun in (("sockets", "socket"), ("cores", "core"), ("cpus", "logical CPU"))
        if host.get(key)
    ]
    details += [f"microcode {host['microcode']}"] if host.get("microcode") else []
    kernel = f", under Linux {host['kernel']}" if host.get("kernel") else ""
    guest = " in a virtual machine" if host.get("hypervisor") else ""
    cpu = f"{host.get('cpu_model')} ({', '.join(details)})"
    yield f"We measured with spinwatt {manifest.get('tool_version')} on {cpu}{kernel}{guest}."
    state = [f"the {host['governor']} frequency governor"] if host.get("governor") else []
    state += [
        f"{name} {'on' if host[key] else 'off'}"
        for key, name in (("turbo", "turbo"), ("smt", "SMT"))
        if host.get(key) is not None
    ]
    state += [f"the isolated CPUs {cpu_ranges(host['isolated'])}"] if host.get("isolated") else []
    state += [
        f"{name} of {host[key]} us"
        for key, name in (
            ("idle_limit_us", "an idle latency limit"),
            ("resume_latency_us", "a resume latency limit"),
        )
        if host.get(key) is not None
    ]
    if state:
        yield f"At the start the host had {_listed(state)}."


def _design(results: Results) -> Iterator[str]:
    manifest, windows = results.manifest, results.raw.windows
    durations = windows["duration_s"].sort()
    lengths = " to ".join(
        dict.fromkeys(brief(float(f"{durations[end] * 1e9:.2g}"), NANOSECONDS) for end in (0, -1))
    )
    settle = (manifest.get("plan") or {}).get("settle")
    settling = (
        f", after {re.sub('(?<=[0-9])(?=[a-z])', ' ', settle)} of settling under the same load"
        if isinstance(settle, str)
        else ""
    )
    rounds = _counted(windows["round"].n_unique(), "round")
    yield (
        f"Each cell (a loop with its settings) ran once a round for {lengths}{settling}, "
        f"over {rounds} in shuffled order (seed {manifest.get('seed')})."
    )
    if manifest["plan"].get("counters") == "off":
        yield "The hardware counters were off."
    if manifest.get("status") != "complete":
        planned = _counted(manifest.get("rounds"), "planned round")
        yield f"The run stopped before the end of its {planned}, so its last round may lack cells."


def _experiments(results: Results) -> Iterator[str]:
    for experiment, procedure in _EXPERIMENTS.items():
        table = results.tables.get(experiment)
        if table is None or table.is_empty():
            continue
        keys = [
            key
            for key in cells.filled(table, KEYS[experiment])
            if key not in SETTINGS or set(table[key]) != {"other"}
        ]
        settings = "; ".join(f"{column(key).label.lower()}: {_values(table, key)}" for key in keys)
        yield f"In the {experiment} experiment, {procedure}{f' ({settings})' if settings else ''}."
        loops = table["loop"].unique(maintain_order=True)
        yield f"The {'loops were' if len(loops) > 1 else 'loop was'} {_listed(loops)}."
        yield from _helpers(results.raw.windows.filter(experiment=experiment, kind="cell"), experiment)
    if "idle" in results.tables:
        yield "Only the idle host was measured."
    clock = results.manifest.get("clock") or {}
    if "wake" in results.tables and clock.get("name"):
        unsynchronised = ", which was not known to agree between CPUs" * (clock.get("synchronised") is False)
        yield f"Timestamps came from the {clock['name']} counter{unsynchronised}."
    libraries = results.manifest.get("libraries") or {}
    used = {
        loop for table in results.tables.values() if "loop" in table for loop in table["loop"].drop_nulls()
    }
    if versions := [
        f"{name} {version}"
        for name, version in libraries.items()
        if any(name.startswith(loop) for loop in used)
    ]:
        yield f"Library loops used {_listed(versions)}."


def _helpers(windows: pl.DataFrame, experiment: str) -> Iterator[str]:
    """The threads that ran beside those under test."""
    if experiment == "wake":
        # Format 1 had one waker, and names no CPU for it.
        wakers = (windows["waker_cpus"].str.count_matches(";").fill_null(0) + 1).unique().sort()
        if wakers[-1] == 1:
            yield "One waker sent all signals."
        else:
            span = (
                f"{wakers[0]} to {wakers[-1]} wakers, by block," if len(wakers) > 1 else f"{wakers[0]} wakers"
            )
            yield f"The waiters were shared among {span} in cell and control alike."
    if len(kept := windows.drop_nulls("awake_cpus")):
        where = "".join(f"In placement {name}, " for name in kept["placement"].drop_nulls().unique().sort())
        yield (
            f"{where or 'Throughout, '}a keeper thread spun on the waiters' socket to keep it awake, "
            "in the cell and in its baseline."
        )


def _values(table: pl.DataFrame, key: str) -> str:
    def show(value: Any) -> str:
        if value is None:
            return "as found"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return value if isinstance(value, str) else brief(value, cells.unit_of(key), 7)

    return _listed(table[key].unique().sort(), show)


def _energy(results: Results) -> Iterator[str]:
    manifest, tables = results.manifest, results.tables
    if not results.has_energy:
        yield "No energy was measured, so the waiters' CPU time stands for their cost."
        return
    if results.simulated:
        yield "Energy was SIMULATED by a power model and was not measured."
    else:
        yield f"Energy came from {_METERS.get(manifest['meter'], manifest['meter'])}."
        if coverage := (manifest.get("meter_description") or {}).get("coverage"):
            yield str(coverage)
    yield from _sums(tables)
    if "wake" in tables:
        yield (
            "Net power is a cell's package power, less that of control windows in which "
            "each waker ran the same schedule and nobody waited; energy per wakeup is net power divided by "
            "the wakeups a second."
        )
        if "spin" in tables["wake"]["waker"]:
            yield SPINNING_WAKER
    if "cost" in tables:
        yield "The energy of a step is net of control windows without the waiting thread."
    if net_of_idle := [name for name in ("neighbor", "storm", "pool") if name in tables]:
        yield f"In {_listed(net_of_idle)}, {NET_OF_IDLE[0].lower()}{NET_OF_IDLE[1:]}"


def _sums(tables: dict[str, pl.DataFrame]) -> Iterator[str]:
    measured = {name: tables[name] for name in (*KEYS, "idle") if name in tables}
    experiments: dict[str, list[str]] = {}
    for name, table in measured.items():
        if sockets := table["sockets"][0]:
            experiments.setdefault(sockets, []).append(name)
    if sums := [f"{sockets_text(sockets)} in {_listed(names)}" for sockets, names in experiments.items()]:
        yield f"Package power is that of {', and of '.join(sums)}."
    for flag in ("socket_unmetered", "socket_asleep_in_control"):
        if names := [name for name, table in measured.items() if len(table.filter(has_flag(flag)))]:
            yield f"In {_listed(names)}, {FLAGS[flag].meaning[0].lower()}{FLAGS[flag].meaning[1:]}"


def _statistics(results: Results) -> Iterator[str]:
    if results.raw.windows["round"].n_unique() > 1:
        yield "Intervals are 95%, from Student's t over rounds."
        yield "An effect whose interval includes zero is reported as unresolved."
    else:
        yield "One round gives no interval for a mean."
    if "wake" in results.tables:
        yield "Latency quantiles come from the pooled histograms of all rounds."
    tables = [table for name, table in results.tables.items() if name in (*KEYS, "idle")]
    excluded, total = (sum(table[name].sum() for table in tables) for name in ("windows_excluded", "windows"))
    noisy = "dropped" if results.strict else "kept and flagged"
    yield f"Any window disturbed by steal time, other load, throttling or a power cap was {noisy}."
    if excluded:
        yield f"Of the cells' {_counted(total, 'window')}, we left {excluded} out of at least one metric."
    else:
        yield "No window was left out."
