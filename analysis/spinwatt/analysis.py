"""Analyses one run."""

import os
from pathlib import Path

from spinwatt.claims import claims_table
from spinwatt.findings import findings
from spinwatt.results import Results
from spinwatt.run import read_run
from spinwatt.tables import derive_tables
from spinwatt.weaknesses import weaknesses


def load(path: str | os.PathLike[str], *, strict: bool = False) -> Results:
    """Reads the run folder at `path` and analyses it, without writing anything.

    With `strict`, windows flagged as noisy are left out. Raises `BadInput`, naming the file and the
    cause, if the run is damaged or of a newer format.
    """
    run = read_run(Path(path))
    tables = derive_tables(run, strict)
    if tables.keys() & {"cost", "neighbor", "storm", "pool"}:
        tables["claims"] = claims_table(tables, run.manifest)
    return Results(run, tables, findings(tables), weaknesses(run, tables, strict), strict)
