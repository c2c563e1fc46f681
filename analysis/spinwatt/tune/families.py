"""A family: settings that differ in one number, which is a loop's budget or a program's knob.

A setting goes by its word: the loop's name, or `NAME=VALUE`.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from spinwatt.model.loop_names import NS_PER_UNIT
from spinwatt.tune.question import Question

LEAST_BUDGET_NS = 250
"""A shorter one would be a few hints, and mostly the reading of the clock."""
_NEIGHBOUR_FACTOR, _LEAST_NEIGHBOURS_IN_RANGE = 2, 8


@dataclass(frozen=True)
class Family(ABC):
    least: int
    most: int

    @property
    @abstractmethod
    def name(self) -> str:
        """With `*` for the number."""

    @property
    @abstractmethod
    def extremes(self) -> tuple[float, float]: ...

    @abstractmethod
    def word(self, value: float) -> str: ...

    @abstractmethod
    def value_of(self, name: str) -> float | None:
        """Of a word, or of a table's loop or variant. None if that is of another family."""

    @abstractmethod
    def flags(self, words: Sequence[str]) -> list[str]:
        """Those that make `measure` run these settings."""

    def members(self, words: Iterable[str]) -> dict[float, str]:
        """Its own among `words`, by value, from the least up."""
        values = ((self.value_of(word), word) for word in words)
        return dict(sorted((value, word) for value, word in values if value is not None))

    def place(self, value: float) -> float:
        """On a log scale that has room for zero. An extreme beyond the range lies at its end."""
        return math.log1p(min(max(value, self.least), self.most))

    @property
    def span(self) -> float:
        return self.place(self.most) - self.place(self.least)

    @property
    def stride(self) -> float:
        """How far a setting's neighbours lie from it: a factor of two, or less in a narrow range."""
        return min(math.log(_NEIGHBOUR_FACTOR), self.span / _LEAST_NEIGHBOURS_IN_RANGE)

    def near(self, place: float, leeway: float) -> int:
        """The roundest value within `leeway` of a place, since somebody will have to read it."""
        exact = max(math.expm1(place), 0.1)
        power = 10.0 ** math.floor(math.log10(exact))
        plainest = min((power * step for step in (1, 2, 5, 10)), key=lambda it: abs(math.log(it / exact)))
        for value in (plainest, *(float(f"{exact:.{digits}g}") for digits in range(1, 17))):
            if abs(math.log1p(value) - place) <= leeway:
                break
        return min(max(round(value), self.least), self.most)

    def between(self, low: float, high: float, count: int) -> list[int]:
        """Up to `count` values, evenly spread on the log scale."""
        step = (self.place(high) - self.place(low)) / (count + 1)
        values = (self.near(self.place(low) + step * at, step / 4) for at in range(1, count + 1))
        return [value for value in dict.fromkeys(values) if low < value < high]

    def neighbour(self, value: float, strides: int) -> float:
        """Below `value` if `strides` is negative. At the range's end it is the extreme."""
        if not self.least <= value <= self.most and (value < self.least) == (strides > 0):
            # From an extreme, the first stride goes to the end of the range.
            end, inwards = (self.least, -1) if strides > 0 else (self.most, 1)
            return self.neighbour(end, strides + inwards) if strides + inwards else end
        near = self.near(self.place(value) + strides * self.stride, self.stride / 8)
        found = max(near, value + strides) if strides > 0 else min(near, value + strides)
        return found if self.least <= found <= self.most else self.extremes[strides > 0]


@dataclass(frozen=True)
class Budgets(Family):
    """In nanoseconds. Never spinning is zero, and always spinning infinity."""

    before: str
    after: str
    never: str
    always: str

    @property
    def name(self) -> str:
        return f"{self.before}*{self.after}"

    @property
    def extremes(self) -> tuple[float, float]:
        return 0, math.inf

    def word(self, value: float) -> str:
        if value in self.extremes:
            return self.always if value else self.never
        unit = [unit for unit, unit_ns in NS_PER_UNIT.items() if unit_ns <= value][-1]
        return f"{self.before}{(Decimal(value) / Decimal(NS_PER_UNIT[unit])).normalize():f}{unit}{self.after}"

    def value_of(self, name: str) -> float | None:
        if found := re.fullmatch(rf"{re.escape(self.before)}([\d.]+)([num]?s){re.escape(self.after)}", name):
            return round(float(found[1]) * NS_PER_UNIT[found[2]])
        return {self.never: 0, self.always: math.inf}.get(name)

    def flags(self, words: Sequence[str]) -> list[str]:
        return [f"--loop={word}" for word in words]


@dataclass(frozen=True)
class Knob(Family):
    flag: str
    variable: str
    fixed: Sequence[str]
    """The flag's other values."""

    @property
    def name(self) -> str:
        return f"{self.variable}=*"

    @property
    def extremes(self) -> tuple[float, float]:
        return self.least, self.most

    def word(self, value: float) -> str:
        return f"{self.variable}={int(value)}"

    def value_of(self, name: str) -> float | None:
        # A variant's name has its variables first and its params last, and one of each may share a name.
        values = re.findall(rf"(?:^| ){re.escape(self.variable)}=(\d+)(?= |$)", name)
        return int(values[0 if self.flag == "env" else -1]) if values else None

    def flags(self, words: Sequence[str]) -> list[str]:
        values = ",".join(map(str, self.members(words)))
        return [f"--{self.flag}={text}" for text in (*self.fixed, f"{self.variable}={values}")]


def families_of(question: Question, most_budget_ns: int) -> list[Family]:
    if knob := question.searched.get("knob"):
        return [Knob(knob["low"], knob["high"], knob["flag"], knob["name"], knob["fixed"])]
    return [Budgets(LEAST_BUDGET_NS, most_budget_ns, **each) for each in question.searched["families"]]


def locate(families: Sequence[Family], name: str) -> tuple[Family, float]:
    """A setting's family and value. An extreme that several families share goes to the first."""
    return next((each, value) for each in families if (value := each.value_of(name)) is not None)
