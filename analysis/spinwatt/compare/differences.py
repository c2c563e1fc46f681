"""What spoils a comparison: everything but the CPU that differs between its runs."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from spinwatt.compare.common_ground import no_ratios, nothing_shared
from spinwatt.compare.groups import Member
from spinwatt.experiments import EXPERIMENTS
from spinwatt.model.experiment import Tables, measured
from spinwatt.model.flags import FLAGS
from spinwatt.model.run import Weakness
from spinwatt.model.words import cpu_ranges, key_text, listed

_T = TypeVar("_T")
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
    "samples",
}
_RESTRICTIONS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "idle_limit": ("idle_limit_us", "{} us".format),
    "resume_latency": ("resume_latency_us", "{} us".format),
    "isolated_cpus": ("isolated", cpu_ranges),
    "nohz_full_cpus": ("nohz_full", cpu_ranges),
}


def comparison_weaknesses(members: Sequence[Member], tables: Tables, reference: str) -> list[Weakness]:
    return [
        *_simulated(members),
        *nothing_shared(members, tables, reference),
        *_unpooled(members),
        *_differences(members),
        *_plans(members),
        *no_ratios(tables, reference),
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
    for groups in _groups_by((member.manifest["label"], member) for member in members).values():
        if len(groups) > 1:
            text = f"{listed(groups)} share a label, but differ in CPU, sockets, meter or command"
            text += ", so are not pooled."
            yield Weakness("not_pooled", text)


def _groups_by(pairs: Iterable[tuple[_T, Member]]) -> dict[_T, dict[str, None]]:
    """For each value, the groups that have it, in the order of the command line."""
    groups: dict[_T, dict[str, None]] = {}
    for value, member in pairs:
        groups.setdefault(value, {})[member.group] = None
    return groups


def aspects_of(member: Member) -> dict[str, object]:
    """What should be the same in every run. None says nothing either way."""
    manifest, host = member.manifest, member.manifest["host"]
    description = manifest.get("meter_description")
    domains = description.get("domains") if isinstance(description, dict) else None
    settings: dict[str, set[str]] = {key: set() for each in EXPERIMENTS.values() for key in each.settings}
    for experiment, table in measured(EXPERIMENTS, member.tables):
        for key in experiment.settings:
            settings[key] |= {key_text(value) or "as found" for value in table[key].unique()}
    governors = {
        value for table in member.tables.values() if "governor" in table for value in table["governor"]
    }
    del settings["core_type"], settings["governor"]
    settings["governor"] = {str(value or host.get("governor") or "unknown") for value in governors}
    return {
        "meter": manifest["meter"],
        "domains": domains or None,
        **{key: sorted(values) or None for key, values in settings.items()},
        **{key: host.get(key) for key in ("kernel", "turbo", "smt", "energy_performance_preference")},
        # A run of format 1 lacks these keys.
        **{
            name: None if key not in host else "none" if host[key] in (None, []) else text(host[key])
            for name, (key, text) in _RESTRICTIONS.items()
        },
        "counters": member.counters,
        "hypervisor": host.get("hypervisor") or "none",
        "tool_version": manifest["tool_version"],
    }


def _differences(members: Sequence[Member]) -> Iterator[Weakness]:
    aspects = [aspects_of(member) for member in members]
    for name in aspects[0]:
        values = [(each[name], member) for each, member in zip(aspects, members, strict=True)]
        texts = _groups_by((_text(value), member) for value, member in values if value is not None)
        if len(texts) > 1:
            sides = "; ".join(f"{text} in {listed(groups, None)}" for text, groups in texts.items())
            yield Weakness(f"{name}_differs", f"The runs differ in {name}: {sides}.")


def _text(value: object) -> str:
    return listed(map(str, value)) if isinstance(value, list) else key_text(value)


def _plans(members: Sequence[Member]) -> Iterator[Weakness]:
    plans = [_flat(member.manifest["plan"]) for member in members]
    keys = dict.fromkeys(key for plan in plans for key in plan)
    differing = [key for key in keys if len({json.dumps(plan.get(key)) for plan in plans}) > 1]
    if differing:
        text = f"The runs' plans differ in {listed(differing, None)}."
        yield Weakness("plan_differs", text, "Measure every host with the same --plan.")


def _flat(plan: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in plan.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{inner}": each for inner, each in _flat(value).items()}
        elif key not in _NOT_OF_THE_PLAN:
            flat[key] = sorted(map(str, value)) if isinstance(value, list) else value
    return flat


def _of_each_run(members: Sequence[Member]) -> Iterator[Weakness]:
    """Each weakness once, with the groups that have it. Its counts are in each run's own report."""

    def without_counts(weakness: Weakness) -> Weakness:
        flag = FLAGS.get(weakness.code)
        return replace(weakness, text=f"Flagged {flag.name} in places. {flag.meaning}") if flag else weakness

    found = _groups_by((without_counts(each), member) for member in members for each in member.weaknesses)
    for weakness, groups in found.items():
        if weakness.code != "simulated":
            yield replace(weakness, text=f"{listed(groups, 4)}: {weakness.text}")
