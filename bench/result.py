"""One line of the benchmark, and the interleaved pairs that most lines come from."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median, quantiles

PAIRS = 41


class Unavailable(Exception):
    """This host cannot run a benchmark. The text says why."""


@dataclass(frozen=True)
class Target:
    low: float | None = None
    high: float | None = None

    def holds(self, ratio: float) -> bool:
        return (self.low is None or ratio >= self.low) and (self.high is None or ratio <= self.high)

    def __str__(self) -> str:
        if self.low is None:
            return f"at most {self.high}"
        return f"at least {self.low}" if self.high is None else f"{self.low} to {self.high}"


@dataclass(frozen=True)
class Result:
    what: str
    unit: str
    ours: float
    reference: float
    ratio: float
    target: Target
    quartiles: tuple[float, float] | None = None


def against(what: str, unit: str, ours: float, reference: float, target: Target) -> Result:
    return Result(what, unit, ours, reference, ours / reference, target)


def under_limit(what: str, unit: str, ours: float, limit: float) -> Result:
    return against(what, unit, ours, limit, Target(high=1))


def interleave(
    ours: Callable[[], float], reference: Callable[[], float], pairs: int = PAIRS
) -> list[tuple[float, float]]:
    """Each side goes first in every other pair."""

    def pair(index: int) -> tuple[float, float]:
        if index % 2:
            theirs = reference()
            return ours(), theirs
        return ours(), reference()

    return [pair(index) for index in range(pairs)]


def of_pairs(what: str, unit: str, pairs: list[tuple[float, float]], target: Target) -> Result:
    low, middle, high = quantiles([ours / theirs for ours, theirs in pairs], method="inclusive")
    ours, theirs = map(median, zip(*pairs, strict=True))
    return Result(what, unit, ours, theirs, middle, target, (low, high))
