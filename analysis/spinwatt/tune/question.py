"""What a search is asked. The collector's `commands/tune/` has checked it against the host."""

from dataclasses import dataclass
from typing import Any

from spinwatt.advice.question import SHARES

USUAL_SLOWER = 0.02


@dataclass(frozen=True)
class Goal:
    p50_ns: float | None = None
    p90_ns: float | None = None
    p99_ns: float | None = None
    slower: float | None = None

    @property
    def targets_ns(self) -> dict[str, float]:
        given = zip(SHARES, (self.p50_ns, self.p90_ns, self.p99_ns), strict=True)
        return {name: limit_ns for name, limit_ns in given if limit_ns}

    @property
    def most_slowdown(self) -> float | None:
        """Whoever names a latency target has said what matters, so throughput is then free by default."""
        return USUAL_SLOWER if self.slower is None and not self.targets_ns else self.slower


@dataclass(frozen=True)
class Workload:
    experiment: str
    keys: dict[str, Any]
    """By their columns."""
    host: str
    window_s: float
    least_window_s: float
    is_window_fixed: bool
    settle_s: float
    least_settle_s: float
    baselines: int
    """How many windows of a round are controls or idle."""
    samples_per_s: float
    hint: str
    hint_ns: float
    run_s: float | None
    """How long a program that ends by itself took in its first run."""


@dataclass(frozen=True)
class Question:
    goal: Goal
    workload: Workload
    searched: dict[str, Any]
    """Either `families` or a `knob`."""
    seed: int
    label: str | None = None

    @property
    def is_about_program(self) -> bool:
        return "knob" in self.searched
