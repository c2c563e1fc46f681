"""Measures what waiting costs, in joules and in latency.

`load(path)` gives the tables of a run or a comparison as polars frames, and a run's raw files and figures.
"""

from spinwatt.analysis import Results
from spinwatt.folders import load
from spinwatt.model.errors import BadInput
from spinwatt.model.results import Compared
from spinwatt.model.run import Finding, Run, Weakness

__all__ = ["BadInput", "Compared", "Finding", "Results", "Run", "Weakness", "load"]
