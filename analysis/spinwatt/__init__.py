"""Measures what waiting costs, in joules and in latency.

`load(path)` gives a run's raw and derived tables as polars frames, and its figures.
"""

from spinwatt.analysis import load
from spinwatt.errors import BadInput
from spinwatt.results import Finding, Results, Run, Weakness

__all__ = ["BadInput", "Finding", "Results", "Run", "Weakness", "load"]
