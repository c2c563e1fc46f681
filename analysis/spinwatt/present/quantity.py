"""Numbers as people read them: with an SI prefix, and no more digits than their interval supports."""

import math
from dataclasses import dataclass

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"
_PREFIXES = {-12: "p", -9: "n", -6: "\N{MICRO SIGN}", -3: "m", 0: "", 3: "k", 6: "M", 9: "G"}
_MOST_DIGITS = 4
_NEARLY_SYMMETRIC = 1.1


@dataclass(frozen=True)
class Unit:
    symbol: str
    factor: float = 1.0
    """Turns a column's value into `symbol`s."""
    prefix_powers: tuple[int, int] = (0, 0)
    """The least and greatest power of ten that a prefix may stand for."""

    def prefixed(self, size: float) -> tuple[float, str]:
        """The factor and suffix that suit a value of this size."""
        power = 3 * (_exponent(float(f"{size * self.factor:.3g}")) // 3) if size else 0
        power = min(max(power, self.prefix_powers[0]), self.prefix_powers[1])
        space = " " if self.symbol[:1].isalpha() else ""
        return self.factor / 10.0**power, space + _PREFIXES[power] + self.symbol


NANOSECONDS = Unit("s", 1e-9, (-9, 0))
JOULES = Unit("J", 1.0, (-12, 0))
WATTS = Unit("W")
PER_SECOND = Unit("/s", 1.0, (0, 9))
PERCENT = Unit("%", 100.0)
RATIO = Unit(TIMES)
COUNT = Unit("")


@dataclass(frozen=True)
class Estimate:
    value: float
    lo: float | None = None
    hi: float | None = None

    @property
    def holds_zero(self) -> bool:
        return self.lo is not None and self.hi is not None and self.lo <= 0 <= self.hi

    def known_values(self) -> list[float]:
        return [number for number in (self.value, self.lo, self.hi) if number is not None]


@dataclass(frozen=True)
class Rounded:
    """An estimate's digits. `below` and `above` are the distances to the ends of its interval."""

    value: str
    suffix: str
    below: str | None = None
    above: str | None = None
    lo: str | None = None
    hi: str | None = None

    def __str__(self) -> str:
        if self.below is None:
            return self.value + self.suffix
        if self.below == self.above:
            return f"{self.value} ± {self.above}{self.suffix}"
        return f"{self.value} [{self.lo}, {self.hi}]{self.suffix}"


def rounded(estimate: Estimate, unit: Unit) -> Rounded:
    """The nearer end's distance keeps one digit, or two if it starts with 1 or 2. The value ends there."""
    value, lo, hi = estimate.value, estimate.lo, estimate.hi
    if lo is None or hi is None or not lo <= value <= hi or lo == hi:
        factor, suffix = unit.prefixed(abs(value))
        return Rounded(_significant(value * factor, 3), suffix)
    reach = min(side for side in (value - lo, hi - value) if side > 0)
    factor, suffix = unit.prefixed(max(abs(value), reach))
    value, lo, hi, reach = value * factor, lo * factor, hi * factor, reach * factor
    decimals = -_exponent(reach) + (f"{reach:e}"[0] in "12")
    if value:
        decimals = min(decimals, _MOST_DIGITS - 1 - _exponent(value))
    # An interval narrower than the last digit must not read as no uncertainty.
    below, above = (max(side, 10.0**-decimals) if side else 0.0 for side in (value - lo, hi - value))
    if max(below, above) < _NEARLY_SYMMETRIC * min(below, above):
        below = above = max(below, above)
    digits = [_fixed(number, decimals) for number in (value, below, above, lo, hi)]
    # Set apart, the prefix of `6.1 ± 0.8 k/s` is seen to belong to both numbers.
    return Rounded(digits[0], " " * (unit == PER_SECOND) + suffix, *digits[1:])


def alone(estimate: Estimate, unit: Unit) -> str:
    """Where there is no room for the interval: three digits, or two if it reaches past a tenth."""
    size = abs(estimate.value)
    reach = max(abs(end - estimate.value) for end in estimate.known_values())
    factor, suffix = unit.prefixed(size)
    digits = 2 if reach > size / 10 else 3
    return _significant(float(f"{estimate.value * factor:.{digits}g}"), digits) + suffix


def brief(value: float, unit: Unit, digits: int = 3) -> str:
    """A setting or a tick, without trailing zeros: `10k/s`, `2.5 ms`."""
    factor, suffix = unit.prefixed(abs(value))
    text = _significant(value * factor, digits)
    if "." in text and "e" not in text:
        text = text.rstrip("0").rstrip(".")
    return text + suffix


def _exponent(number: float) -> int:
    return math.floor(math.log10(abs(number)) + 1e-9)


def _significant(number: float, digits: int) -> str:
    if not number:
        return "0"
    exponent = _exponent(float(f"{number:.{digits}g}"))
    return _fixed(number, max(digits - 1 - exponent, 0))


def _fixed(number: float, decimals: int) -> str:
    if decimals > 9 or abs(number) >= 1e12:
        return f"{number:.2g}".replace("-", MINUS)
    # Adding zero turns -0.0 into 0.0.
    return f"{round(number, decimals) + 0.0:.{max(decimals, 0)}f}".replace("-", MINUS)
