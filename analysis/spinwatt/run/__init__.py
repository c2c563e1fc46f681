"""Reads a run folder, and refuses one that is damaged."""

from pathlib import Path

import polars as pl

from spinwatt.errors import BadInput
from spinwatt.results import Run
from spinwatt.run.consistency import check_windows, whole_windows
from spinwatt.run.manifest import read_manifest
from spinwatt.run.raw_file import read_raw_file
from spinwatt.run.schema import DETAIL_FILES


def read_run(folder: Path) -> Run:
    manifest = read_manifest(folder)
    version = manifest["format_version"]
    # First, because a run that is still going writes a window's row after its other rows.
    windows = read_raw_file(folder, "windows", version)
    check_windows(windows, folder / "windows.csv")
    details = {name: read_raw_file(folder, name, version, windows["window_id"]) for name in DETAIL_FILES}

    windows = whole_windows(Run(folder, manifest, windows, **details)).sort("window_id")
    wanted = "idle" if manifest["plan"].get("experiments") == ["idle"] else "cell"
    if wanted not in windows["kind"]:
        raise BadInput(
            f"{folder / 'windows.csv'} holds nothing to analyse: the run ended before its first loop"
        )
    is_whole = pl.col("window_id").is_in(windows["window_id"].implode())
    return Run(folder, manifest, windows, **{name: rows.filter(is_whole) for name, rows in details.items()})
