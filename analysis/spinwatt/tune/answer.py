"""The answer, from the confirmation's windows alone: which setting, how sure, and which are as good."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from spinwatt.derive.verdicts import differences, gap, judge
from spinwatt.model.words import Row
from spinwatt.stats.comparison import Verdict, pairs_among
from spinwatt.stats.shares import MAYBE, NO, YES
from spinwatt.tune.families import Family, locate
from spinwatt.tune.question import Question
from spinwatt.tune.trial import Standing, Trial

_ROUNDING = 1.3
"""A neighbour is a round number, so it may lie this many strides away."""


@dataclass(frozen=True)
class Answer:
    question: Question
    families: Sequence[Family]
    trial: Trial
    nominee: str
    """The word of the setting that the search put forward."""

    @cached_property
    def best(self) -> Standing:
        """The nominee, unless another does clearly better: the best of many would look too good."""
        standings = self.trial.standings
        top = min(standings.values(), key=lambda it: (_tier(it), it.cost if it.is_promising else it.miss))
        nominee = standings.get(self.nominee, top)
        if nominee is top or _tier(nominee) > _tier(top) or not nominee.is_promising:
            return top
        less = differences([top.row, nominee.row], self.trial.cost)
        return top if less.high[0, 1] < 0 and less.value[0, 1] < -less.margin[0, 1] else nominee

    @property
    def meets_goal(self) -> bool:
        """Whether any setting does, or may."""
        return self.best.meets != NO

    @property
    def family(self) -> Family:
        return locate(self.families, self.best.word)[0]

    @property
    def value(self) -> float:
        return locate(self.families, self.best.word)[1]

    @cached_property
    def in_order(self) -> list[Standing]:
        """By family, and from the least value up."""
        standings = self.trial.standings
        lines = (family.members(standings).values() for family in (self.family, *self.families))
        return [standings[word] for word in dict.fromkeys(word for line in lines for word in line)]

    @cached_property
    def costs(self) -> dict[str, Verdict]:
        """How each other setting's cost stands to that of the best."""
        among = pairs_among(sum(each.meets != NO for each in self.in_order))
        others = (each for each in self.in_order if each is not self.best)
        return {each.word: judge(each.row, self.best.row, self.trial.cost, among) for each in others}

    @property
    def open_rivals(self) -> list[Standing]:
        """Those that may meet the goal, and may cost less."""
        is_open = (Verdict.BETTER, Verdict.UNDECIDED)
        return [each for each in self.in_order if each.meets != NO and self.costs.get(each.word) in is_open]

    @property
    def has_neighbours(self) -> bool:
        """It may not, if it took the nominee's place."""
        family, value = self.family, self.value
        for way in (-1, 1):
            reach = abs(family.place(family.neighbour(value, way)) - family.place(value))
            beyond = [each for each in family.members(self.trial.standings) if way * each > way * value]
            distances = [abs(family.place(each) - family.place(value)) for each in beyond]
            if distances and min(distances) > max(reach, _ROUNDING * family.stride):
                return False
        return True

    @property
    def is_decided(self) -> bool:
        is_best = self.best.meets == YES and math.isfinite(self.best.cost) and not self.open_rivals
        return not self.meets_goal or (is_best and self.has_neighbours)

    @property
    def as_good(self) -> tuple[float, float]:
        """The unbroken stretch of values that are shown to meet the goal at the same cost."""
        return self._stretch(lambda it: it.meets == YES and self.costs[it.word] == Verdict.SAME)

    @property
    def not_ruled_out(self) -> tuple[float, float]:
        return self._stretch(lambda it: it.meets != NO and self.costs[it.word] != Verdict.WORSE)

    @property
    def extremes(self) -> list[Standing]:
        """Those that the best is not, the greater first."""
        words = map(self.family.word, reversed(self.family.extremes))
        return [self.trial.standings[word] for word in words if word in self.costs]

    def saving(self, over: Standing, by: Standing | None = None) -> Row:
        """How much less the best costs, or else `by`, as `saving` with its interval."""
        return gap(over.row, (by or self.best).row, self.trial.cost, "saving")

    def _stretch(self, belongs: Callable[[Standing], bool]) -> tuple[float, float]:
        members, ends = self.family.members(self.trial.standings), [self.value, self.value]
        for side, way in enumerate((-1, 1)):
            for value, word in list(members.items())[::way]:
                if way * value > way * self.value:
                    if not belongs(self.trial.standings[word]):
                        break
                    ends[side] = value
        return ends[0], ends[1]


def _tier(own: Standing) -> int:
    """A latency target is a promise, so a sure setting goes before a cheaper one that only may keep it.

    Noise leaves most settings unsure to be within a few percent of the fastest, and there a near miss does
    little harm.
    """
    if not own.is_promising:
        return 3 if own.meets == NO else 2
    return 1 if own.meets_latency == MAYBE else 0
