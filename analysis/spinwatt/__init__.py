"""Measures what waiting costs, in joules and in latency.

`load(path)` gives a run's raw and derived tables as polars frames, and its figures.
"""

from spinwatt.analysis import Results, load
from spinwatt.model.errors import BadInput
from spinwatt.model.run import Finding, Run, Weakness

__all__ = ["BadInput", "Finding", "Results", "Run", "Weakness", "load"]
