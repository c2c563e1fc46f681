"""Sets runs side by side: repeats pooled, ratios to a reference, and the generations table."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from spinwatt.columns import KEYS
from spinwatt.compare.differences import comparison_weaknesses
from spinwatt.compare.findings import comparison_findings
from spinwatt.compare.generations import generations_table
from spinwatt.compare.groups import Member, read_members, reference_group, runs_table
from spinwatt.compare.pooling import pooled
from spinwatt.compare.ratios import with_ratios
from spinwatt.results import Comparison
from spinwatt.tables.wake import with_fronts


def compare(
    folders: Sequence[Path],
    reference: str | None = None,
    p99_target_ns: float | None = None,
    strict: bool = False,
) -> Comparison:
    members = read_members(folders, strict)
    groups: dict[str, list[Member]] = {}
    for member in members:
        groups.setdefault(member.group, []).append(member)
    reference = reference_group(members, reference)

    tables = {}
    for experiment in KEYS:
        repeats = [
            [each.table(experiment) for each in group if experiment in each.tables]
            for group in groups.values()
        ]
        parts = [pooled(runs, experiment) for runs in repeats if runs]
        if experiment == "wake":
            parts = [with_fronts(part, list(KEYS["wake"])) for part in parts]
        if parts:
            tables[experiment] = with_ratios(pl.concat(parts), experiment, reference)
    for name in ("break_even", "claims", "idle"):
        if parts := [member.table(name) for member in members if name in member.tables]:
            # Idle has columns for each socket, and hosts differ in how many they have.
            tables[name] = pl.concat(parts, how="diagonal")
    tables["runs"] = runs_table(members)
    if tables.keys() & {"wake", "cost"}:
        tables["generations"] = generations_table(tables, p99_target_ns)

    return Comparison(
        tables=tables,
        groups=list(groups),
        reference=reference,
        manifests=[member.manifest for member in members],
        findings=comparison_findings(tables, reference, p99_target_ns),
        weaknesses=comparison_weaknesses(members, tables, reference),
        strict=strict,
    )
