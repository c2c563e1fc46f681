"""What spoils a comparison: everything but the CPU that differs between its runs."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.compare.groups import Member
from spinwatt.flag_meanings import FLAGS
from spinwatt.results import Weakness
from spinwatt.words import cpu_ranges, key_text, listed

# Covered by another warning, or free to differ.
_NOT_OF_THE_PLAN = {
    "label",
    "out",
    "seed",
    "cpus",
    "meter",
    "require-meter",
    "turbostat",
    "description",
    "counters",
}
_CELL_KEYS = ("waker", "arrival", "waiters", "policy", "timer_slack_ns", "idle_latency_us", "placement")


def comparison_weaknesses(
    members: Sequence[Member], tables: Mapping[str, pl.DataFrame], reference: str
) -> list[Weakness]:
    return [
        *_simulated(members),
        *_unpooled(members),
        *_differences(members),
        *_plans(members),
        *_unmatched(tables, reference),
        *_of_each_run(members),
    ]


def _simulated(members: Sequence[Member]) -> Iterator[Weakness]:
    simulated = dict.fromkeys(member.group for member in members if member.manifest["meter"] == "simulated")
    if simulated:
        text = f"The energy of {listed(simulated)} is simulated: it comes from a model, not from a meter."
        if any(member.manifest["meter"] not in ("simulated", "none") for member in members):
            text += " It has no ratio to measured energy."
        yield Weakness("simulated", text)


def _unpooled(members: Sequence[Member]) -> Iterator[Weakness]:
    groups_by_label: dict[str, dict[str, None]] = {}
    for member in members:
        groups_by_label.setdefault(member.manifest["label"], {})[member.group] = None
    for groups in groups_by_label.values():
        if len(groups) > 1:
            yield Weakness(
                "not_pooled",
                f"{listed(groups)} share a label, but differ in CPU, sockets or meter, so are not pooled.",
            )


def _of_cells(key: str) -> Callable[[Member], object]:
    def values(member: Member) -> object:
        # Placement is what neighbor varies, not a setting of it.
        names = ["wake"] if key == "placement" else KEYS
        tables = [member.tables[name] for name in names if name in member.tables and key in KEYS[name]]
        found = {key_text(value) or "as found" for table in tables for value in table[key].unique()}
        return sorted(found) or None

    return values


def _governors(member: Member) -> object:
    as_found = member.manifest["host"].get("governor") or "unknown"
    used = {value for table in member.tables.values() if "governor" in table for value in table["governor"]}
    return sorted({str(value or as_found) for value in used}) or None


def _domains(member: Member) -> object:
    description = member.manifest.get("meter_description")
    return description.get("domains") or None if isinstance(description, dict) else None


def _of_host(key: str) -> Callable[[Member], object]:
    return lambda member: member.manifest["host"].get(key)


def _restriction(key: str, text: Callable[[Any], str]) -> Callable[[Member], object]:
    def value(member: Member) -> object:
        host = member.manifest["host"]
        # A run of format 1 lacks the key, and says nothing either way.
        if key not in host:
            return None
        return "none" if host[key] in (None, []) else text(host[key])

    return value


_ASPECTS: dict[str, Callable[[Member], object]] = {
    "meter": lambda member: member.manifest["meter"],
    "domains": _domains,
    **{key: _of_cells(key) for key in _CELL_KEYS},
    "governor": _governors,
    **{key: _of_host(key) for key in ("kernel", "turbo", "smt", "energy_performance_preference")},
    "idle_limit": _restriction("idle_limit_us", "{} us".format),
    "resume_latency": _restriction("resume_latency_us", "{} us".format),
    "isolated_cpus": _restriction("isolated", cpu_ranges),
    "nohz_full_cpus": _restriction("nohz_full", cpu_ranges),
    "counters": lambda member: member.counters,
    "hypervisor": lambda member: member.manifest["host"].get("hypervisor") or "none",
    "tool_version": lambda member: member.manifest["tool_version"],
}


def _differences(members: Sequence[Member]) -> Iterator[Weakness]:
    for name, read in _ASPECTS.items():
        if sides := _sides(members, [read(member) for member in members]):
            yield Weakness(f"{name}_differs", f"The runs differ in {name}: {sides}.")


def _plans(members: Sequence[Member]) -> Iterator[Weakness]:
    plans = [_flat(member.manifest["plan"]) for member in members]
    keys = dict.fromkeys(key for plan in plans for key in plan)
    differing = [key for key in keys if len({json.dumps(plan.get(key)) for plan in plans}) > 1]
    if differing:
        text = f"The runs' plans differ in {listed(differing, 10)}."
        yield Weakness("plan_differs", text, "Measure every host with the same --plan.")


def _flat(plan: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in plan.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in _flat(value).items()}
        elif key not in _NOT_OF_THE_PLAN:
            flat[key] = sorted(map(str, value)) if isinstance(value, list) else value
    return flat


def _sides(members: Sequence[Member], values: Sequence[object]) -> str | None:
    """`a in X; b in Y and Z`, or None if all that have a value agree."""
    holders: dict[str, dict[str, None]] = {}
    for member, value in zip(members, values, strict=True):
        if value is not None:
            text = listed(map(str, value)) if isinstance(value, list) else key_text(value)
            holders.setdefault(text, {})[member.group] = None
    sides = [f"{text} in {listed(groups, 4)}" for text, groups in holders.items()]
    return "; ".join(sides) if len(sides) > 1 else None


def _unmatched(tables: Mapping[str, pl.DataFrame], reference: str) -> Iterator[Weakness]:
    for experiment in (name for name in KEYS if name in tables):
        ratios = pl.col("^.*_ratio_resolved$").is_not_null()
        groups = (
            tables[experiment].filter(pl.col("group") != reference).group_by("group", maintain_order=True)
        )
        lonely = groups.agg(matched=pl.any_horizontal(ratios).any()).filter(~pl.col("matched"))["group"]
        if len(lonely):
            text = f"No ratios in {experiment}: {reference} has no cell in common with {listed(lonely)}."
            yield Weakness("no_common_cells", text, "Choose another --reference, or measure with one --plan.")


def _of_each_run(members: Sequence[Member]) -> Iterator[Weakness]:
    """Each weakness once, with the groups that have it. Its counts are in each run's own report."""
    holders: dict[Weakness, dict[str, None]] = {}
    for member in members:
        for weakness in member.weaknesses:
            if weakness.code in FLAGS:
                weakness = replace(
                    weakness, text=f"Flagged {weakness.code} in places. {FLAGS[weakness.code].meaning}"
                )
            holders.setdefault(weakness, {})[member.group] = None
    for weakness, groups in holders.items():
        if weakness.code != "simulated":
            yield replace(weakness, text=f"{listed(groups, 4)}: {weakness.text}")
