"""Which variant uses less, by how much, what that costs in time, and how sure it is."""

from collections.abc import Iterator
from operator import itemgetter

import polars as pl

from spinwatt.derive.selection import filled
from spinwatt.derive.verdicts import judge, margin_of, ranking
from spinwatt.experiments.program.columns import KNOBS, ProgramFlags
from spinwatt.model.columns import column
from spinwatt.model.experiment import Yardsticks
from spinwatt.model.flags import has_flag
from spinwatt.model.words import Row, listed
from spinwatt.present.numbers import amount, energy_text, with_interval
from spinwatt.present.verdicts import leader_text
from spinwatt.stats.comparison import Verdict, pairs_among
from spinwatt.stats.intervals import bounds

_NAMED = itemgetter("variant")
_NOUNS = {
    "joules": "energy",
    "joules_per_unit": "energy per unit",
    "net_watts": "power above idle",
    "cpu_s": "CPU time",
    "cpu_s_per_unit": "CPU time per unit",
    "cpus_busy": "number of busy CPUs",
    "wall_s": "wall time",
    "units_per_s": "throughput",
}


def yardsticks(rows: pl.DataFrame) -> Yardsticks:
    """A service that counts no work has no pace."""
    is_service, has_units = bool(filled(rows, ["window_ns"])), bool(filled(rows, ["units_per_s"]))
    # A service's window has a fixed length, so only what it adds to the idle host tells variants apart.
    of_energy = filled(rows, ["joules_per_unit", "net_watts" if is_service else "joules"])
    if len(rows.filter(has_flag(ProgramFlags.too_short_for_meter))):
        of_energy = []
    cost = [*of_energy, *filled(rows, ["cpu_s_per_unit"]), "cpus_busy" if is_service else "cpu_s"][0]
    return Yardsticks(cost, "units_per_s" if has_units else None if is_service else "wall_s")


def program_findings(rows: pl.DataFrame) -> Iterator[str]:
    cost, pace = yardsticks(rows)
    # Any two variants could have been named, for their cost or for their pace.
    among = pairs_among(len(rows)) * (2 if pace else 1)
    if cheapest := ranking(rows, cost, among=among):
        best, ranked = cheapest.best, [*cheapest.contenders, *cheapest.worse]
        own = f"With {best['variant']}, {_own_text(best, cost, pace)}"
        if len(ranked) == 1:
            yield own
        else:
            leader = leader_text(cheapest, f"the lowest {_NOUNS[cost]}", _NAMED)
            yield f"Of the {len(ranked)} variants, {leader}. {own}"
            first = rows.row(0, named=True)
            other = min((row for row in ranked if row["variant"] != first["variant"]), key=itemgetter(cost))
            if first[cost] is not None:
                yield _against_first(other, first, Yardsticks(cost, pace), among)
            if pace and len(ranked) > 2 and (quickest := ranking(rows, pace, among=among)):
                title = "the shortest wall time" if pace == "wall_s" else "the highest throughput"
                yield f"For speed alone, {leader_text(quickest, title, _NAMED)}"
    if stopped := rows.filter(has_flag(ProgramFlags.timed_out))["variant"].to_list():
        yield f"With {listed(stopped, 4)}, the program was stopped at its timeout, so that is not ranked"
    loaded = rows.drop_nulls("runtimes").group_by("runtimes", KNOBS, maintain_order=True).agg("variant")
    for runtimes, knobs, variants in loaded.iter_rows():
        where = "The" if len(variants) == len(rows) else f"With {listed(variants, 4)}, the"
        yield f"{where} program has loaded {listed(runtimes.split(';'))}, whose waiting is set by {knobs}"


def _own_text(row: Row, cost: str, pace: str | None) -> str:
    def said(name: str) -> str:
        text = energy_text(row, name) if column(name).is_energy else with_interval(row, name)
        return f"the {_NOUNS[name]} is {text}"

    names = [cost, pace, "cpus_busy" if pace is None else None]
    return listed(said(name) for name in dict.fromkeys(names) if name and row[name] is not None)


def _against_first(row: Row, first: Row, judged: Yardsticks, among: int) -> str:
    verdicts = {name: judge(row, first, name, among) for name in judged if name}
    changes = "; ".join(_change_text(row, first, name, verdict) for name, verdict in verdicts.items())
    text = f"Going from {first['variant']} to {row['variant']}, {changes}"
    is_dearer = judged.cost.startswith("joules") and verdicts[judged.cost] is Verdict.WORSE
    if is_dearer and judge(row, first, "package_watts", among) is Verdict.BETTER:
        text += ". It draws fewer watts, but keeps the host on for longer"
    return text


def _change_text(row: Row, first: Row, name: str, verdict: Verdict) -> str:
    """`the energy is 46% lower (44% to 48%), which is better`."""
    ratio, low, high = (row.get(end) for end in bounds(f"{name}_ratio"))
    if ratio is None:
        change = f"goes from {with_interval(first, name)} to {with_interval(row, name)}"
    elif ratio >= 2:
        change = f"is {with_interval(row, f'{name}_ratio')} times as high"
    else:
        change = f"is {_percent(ratio)}"
        if low is not None and high is not None:
            ends = sorted([low, high], key=lambda end: abs(end - 1))
            is_one_way = (low < 1) == (high < 1)
            change += f" ({' to '.join(map(_share, ends) if is_one_way else map(_percent, (low, high)))})"
    same = f"the same to within {margin_of(name).share:.0%}" if ratio is not None else "the same"
    return f"the {_NOUNS[name]} {change}, which is {same if verdict is Verdict.SAME else verdict}"


def _share(ratio: float) -> str:
    share = abs(ratio - 1)
    return amount(round(share, 2 if 0.1 <= share < 0.9 else 3), "share")


def _percent(ratio: float) -> str:
    return f"{_share(ratio)} {'lower' if ratio < 1 else 'higher'}"
