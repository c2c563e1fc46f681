"""Reads the runs of a comparison, and decides which are repeats of each other."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from spinwatt.analysis import load
from spinwatt.experiments import EXPERIMENTS
from spinwatt.model.errors import BadInput
from spinwatt.model.flags import Flags, has_flag
from spinwatt.model.run import Run, Weakness
from spinwatt.model.words import counted, listed, printable
from spinwatt.present.methods import methods_sections
from spinwatt.run.manifest import read_manifest


@dataclass(frozen=True)
class Member:
    """What is kept of one run. Its raw frames are not, so memory holds one run's at a time."""

    folder: Path
    group: str
    manifest: dict[str, Any]
    tables: dict[str, pl.DataFrame]
    weaknesses: list[Weakness]
    rounds: int
    windows: int
    counters: str | None
    methods: dict[str, list[str]]

    def table(self, name: str) -> pl.DataFrame:
        own = self.tables[name].drop("run_id", strict=False)
        named = own.with_columns(group=pl.lit(self.group), run_id=pl.lit(self.manifest["run_id"]))
        return named.select("group", "run_id", *own.columns)


def read_members(folders: Sequence[Path], strict: bool) -> list[Member]:
    manifests = [read_manifest(folder) for folder in folders]
    seen: dict[tuple[str, ...], Path] = {}
    for folder, manifest in zip(folders, manifests, strict=True):
        # Pooled with itself, a run would seem twice as certain.
        if (run := (manifest["run_id"], *_identity(manifest))) in seen:
            raise BadInput(f"{seen[run]} and {folder} are the same run ({run[0]}): give it once")
        seen[run] = folder
    names = _group_names(manifests)
    # Much of one run's analysis keeps only one CPU busy. More than two at once would cost too much memory.
    with ThreadPoolExecutor(2) as threads:
        return list(threads.map(partial(_member, strict=strict), folders, names))


def reference_group(members: Sequence[Member], wanted: str | None) -> str:
    if wanted is None:
        return members[0].group
    by_name = {member.group for member in members if member.group == wanted}
    by_folder = {member.group for member in members if member.folder.resolve() == Path(wanted).resolve()}
    by_label = {member.group for member in members if member.manifest["label"] == wanted}
    if len(found := by_name or by_folder or by_label) != 1:
        names = listed(repr(name) for name in dict.fromkeys(member.group for member in members))
        raise BadInput(
            f"--reference {wanted} does not name exactly one of the compared runs or groups: {names}"
        )
    return found.pop()


def runs_table(members: Sequence[Member]) -> pl.DataFrame:
    def row(member: Member) -> dict[str, Any]:
        facts = member.manifest["host"] | member.manifest
        names = "run_id label cpu_model cpu_id microarchitecture hostname kernel meter governor status"
        texts = {name: None if facts.get(name) is None else str(facts[name]) for name in names.split()}
        counts = {"rounds": member.rounds, "windows": member.windows}
        last = {"path": printable(member.folder), "host_sockets": facts.get("sockets")}
        return {"group": member.group} | texts | counts | last

    return pl.DataFrame(map(row, members), infer_schema_length=None).cast({pl.Null: pl.String})


def _member(folder: Path, group: str, strict: bool) -> Member:
    results = load(folder, strict=strict)
    shown = ["claims", "idle", *(layout.table for each in EXPERIMENTS.values() for layout in each.layouts)]
    tables = {name: table for name, table in results.with_rounds.items() if name in shown}
    run = results.raw
    counts = run.last_tries["round"].n_unique(), len(run.last_tries)
    return Member(
        folder,
        group,
        run.manifest,
        tables,
        results.weaknesses,
        *counts,
        _counters(run),
        methods_sections(results),
    )


def _counters(run: Run) -> str | None:
    """Whether the hardware counters were open, which costs time at each context switch."""
    cycles = run.counters.filter(event="cycles")
    if run.manifest["plan"].get("counters") == "off":
        return "off"
    if cycles["value"].count():
        return "on"
    if len(cycles.filter(has_flag(Flags.not_permitted))):
        return "not permitted"
    return "not available" if len(cycles) else None


class _Identity(NamedTuple):
    """Runs that agree in all of this are repeats. One `cpu_id` can cover models of 8 and of 64 cores."""

    label: str
    cpu_id: str
    cpu_model: str
    sockets: str
    meter: str
    work: str
    """What a command's variants ran: its words, and the hashes of its files."""


def _identity(manifest: dict[str, Any]) -> _Identity:
    host = manifest["host"]
    sockets = counted(host["sockets"], "socket") if host.get("sockets") else "sockets unknown"
    words = [manifest["plan"].get(name) for name in ("command", "prepare", "units")]
    work = repr([*words, sorted((manifest.get("files") or {}).values())])
    return _Identity(manifest["label"], host["cpu_id"], host["cpu_model"], sockets, manifest["meter"], work)


def _group_names(manifests: Sequence[dict[str, Any]]) -> list[str]:
    """One name for each identity, which says no more than is needed to tell them apart."""
    keys = [_identity(manifest) for manifest in manifests]
    names: dict[_Identity, str] = {}
    for own in dict.fromkeys(keys):
        namesakes = [key for key in keys if key.label == own.label]
        same_id = [key for key in namesakes if key.cpu_id == own.cpu_id]
        marks = [own.cpu_id] if len(same_id) < len(namesakes) else []
        if any(key.cpu_model != own.cpu_model for key in same_id):
            marks.append(own.cpu_model)
        if any(key.sockets != own.sockets for key in same_id if key.cpu_model == own.cpu_model):
            marks.append(own.sockets)
        if own.meter == "simulated" or any(key.meter not in (own.meter, "simulated") for key in namesakes):
            marks.append("no meter" if own.meter == "none" else own.meter)
        works = list(dict.fromkeys(key.work for key in keys if key._replace(work=own.work) == own))
        if len(works) > 1:
            marks.append(f"command {works.index(own.work) + 1}")
        name = (own.label.strip() or "unlabelled") + (f" ({'; '.join(marks)})" if marks else "")
        # One label may spell out what another is given.
        while name in names.values():
            name += "'"
        names[own] = name
    return [names[key] for key in keys]
