"""Reads the runs of a comparison, and decides which are repeats of each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from spinwatt.analysis import load
from spinwatt.errors import BadInput
from spinwatt.results import Weakness
from spinwatt.run.manifest import read_manifest
from spinwatt.words import listed, printable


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
    return [_member(folder, group, strict) for folder, group in zip(folders, names, strict=True)]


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
        return {"group": member.group, **texts, **counts, "path": printable(member.folder)}

    return pl.DataFrame(map(row, members), infer_schema_length=None).cast({pl.Null: pl.String})


def _member(folder: Path, group: str, strict: bool) -> Member:
    results = load(folder, strict=strict)
    tables = {name: table for name, table in results.tables.items() if name != "latency_tails"}
    windows = results.raw.windows
    return Member(
        folder, group, results.manifest, tables, results.weaknesses, windows["round"].n_unique(), len(windows)
    )


def _identity(manifest: dict[str, Any]) -> tuple[str, str, str]:
    return manifest["label"], manifest["host"]["cpu_id"], manifest["meter"]


def _group_names(manifests: Sequence[dict[str, Any]]) -> list[str]:
    """One name for each label, CPU and meter, which says no more than is needed to tell them apart."""
    keys = [_identity(manifest) for manifest in manifests]
    names: dict[tuple[str, str, str], str] = {}
    for label, cpu_id, meter in dict.fromkeys(keys):
        namesakes = [key for key in keys if key[0] == label]
        marks = [cpu_id] if any(other != cpu_id for _, other, _ in namesakes) else []
        if meter == "simulated" or any(other not in (meter, "simulated") for _, _, other in namesakes):
            marks.append("no meter" if meter == "none" else meter)
        name = (label.strip() or "unlabelled") + (f" ({'; '.join(marks)})" if marks else "")
        # One label may spell out what another is given.
        while name in names.values():
            name += "'"
        names[label, cpu_id, meter] = name
    return [names[key] for key in keys]
