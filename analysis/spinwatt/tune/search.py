"""Which settings each step measures. Each function lists them by need, so that a short step can cut the end.

Settings are compared only within a step: another step has other arrivals, and a host that has drifted.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from spinwatt.derive.verdicts import COST_MARGIN, judge
from spinwatt.stats.comparison import Verdict
from spinwatt.stats.shares import YES
from spinwatt.tune.families import Family, locate
from spinwatt.tune.trial import Standing, Trial

_MOST_RIVALS = 3
_FAR_DEARER = 0.5
"""A valley may be deeper between the settings that were tried, but hardly by more than this share."""
_LEVEL = 0.05
"""Costs that differ by less may be of one flat stretch."""


def coarse(families: Sequence[Family], promising: Sequence[int], each_has: int) -> list[str]:
    """The extremes, and `each_has` values of every family: up to half are promising, the rest spread out."""
    words: list[str] = []
    for family in families:
        chosen = [*family.extremes, *promising[: (each_has + 1) // 2]]
        spread = family.between(*family.extremes, each_has + 2 - len(chosen))
        words += family.members(map(family.word, [*chosen, *spread])).values()
    return _once(words)


def refined(families: Sequence[Family], trials: Sequence[Trial]) -> list[str]:
    """The bottom of each valley with new values beside it, and then those that came close."""
    last, tried = trials[-1], [word for trial in trials for word in trial.standings]
    best, *rivals = _valleys(families, last)

    def beside(own: Standing, count: int) -> Iterator[str]:
        for family in families:
            if (value := family.value_of(own.word)) is not None:
                below = [each for each in family.members(tried) if each < value][-1:]
                above = [each for each in family.members(tried) if each > value][:1]
                for low, high in [*((each, value) for each in below), *((value, each) for each in above)]:
                    yield from map(family.word, family.between(low, high, count))

    around_rivals = chain.from_iterable([each.word, *beside(each, 1)] for each in rivals)
    close = (each.word for each in _ranked(families, last) if _is_close(each, best, last))
    # On a flat stretch noise picks the best, so never spinning must stay in to win the tie.
    level = (each.word for each in last.standings.values() if _is_level(each, best))
    lowest = set(level) & set(_lowest(families))
    return _once([best.word, *_fastest(last), *sorted(lowest), *beside(best, 2), *around_rivals, *close])


def finalists(families: Sequence[Family], trials: Sequence[Trial]) -> list[str]:
    """The nominee, its neighbours and the extremes, and then its likeliest rivals."""
    last = trials[-1]
    nominee, *rivals = _valleys(families, last)
    family, value = locate(families, nominee.word)
    beside = [*(family.neighbour(value, way) for way in (-1, 1)), *family.extremes]
    # The nominee may only look as if it met the goal, so there must be something to fall back on.
    ranked = _ranked(families, last)
    safe = [each.word for each in ranked if each.meets == YES][:1]
    close_by = []
    if nominee.within and any(each.cost < nominee.cost for each in ranked) and value not in family.extremes:
        # The latency target is what keeps the budget this high, and twice the budget is a dear way back.
        close_by = family.between(value, family.neighbour(value, 1), 2)[:1]
    further = [_end_of_level(family, value, way, families, trials[0]) for way in (1, -1)]

    def is_distinct(word: str) -> bool:
        """No confirmation could tell the nominee from a value right beside it."""
        other = family.value_of(word)
        return other is None or abs(family.place(other) - family.place(value)) > family.stride / 2

    others = filter(is_distinct, [*_fastest(last), *safe, *(each.word for each in rivals)])
    return _once([nominee.word, *map(family.word, [*beside, *close_by]), *others, *map(family.word, further)])


def _ranked(families: Sequence[Family], trial: Trial) -> list[Standing]:
    """The promising from the cheapest up, and then the rest by how far they miss.

    A setting on the very edge of a latency target can never be shown to meet it, so headroom goes first.
    """
    lowest = _lowest(families)

    def rank(own: Standing) -> tuple[int, float]:
        # Spinning that gains nothing is not worth shipping.
        bonus = COST_MARGIN * abs(own.cost) if own.word in lowest else 0
        is_on_edge = not own.has_headroom and own.meets != YES
        return (int(is_on_edge), own.cost - bonus) if own.is_promising else (2, own.miss)

    return sorted(trial.standings.values(), key=rank)


def _valleys(families: Sequence[Family], trial: Trial) -> list[Standing]:
    """The best setting, and the next few that beat both their neighbours and are not far worse."""
    ranked = _ranked(families, trial)
    ranks = {each.word: rank for rank, each in enumerate(ranked)}
    bottoms: set[str] = set()
    for family in families:
        line = list(family.members(ranks).values())
        lowest_near = (min(line[max(at - 1, 0) : at + 2], key=ranks.__getitem__) for at in range(len(line)))
        bottoms |= {word for word, lowest in zip(line, lowest_near, strict=True) if word == lowest}
    best = ranked[0]
    limit = best.cost + _FAR_DEARER * abs(best.cost)
    rivals = [
        each
        for each in ranked[1:]
        if each.word in bottoms and each.is_promising and (each.cost <= limit or _is_close(each, best, trial))
    ]
    return [best, *rivals[:_MOST_RIVALS]]


def _is_close(own: Standing, best: Standing, trial: Trial) -> bool:
    """Whether it may meet the goal, and is not shown to cost more."""
    return own.is_promising and judge(own.row, best.row, trial.cost) != Verdict.WORSE


def _is_level(own: Standing, best: Standing) -> bool:
    return own.is_promising and own.cost <= best.cost + _LEVEL * abs(best.cost)


def _lowest(families: Sequence[Family]) -> list[str]:
    return [family.word(family.extremes[0]) for family in families]


def _fastest(trial: Trial) -> list[str]:
    """It goes along as the yardstick. Otherwise each step could allow the same slowdown anew."""
    return [each.word for each in trial.standings.values() if each.slowdown == 0][:1]


def _end_of_level(family: Family, value: float, way: int, families: Sequence[Family], first: Trial) -> float:
    """How far the settings that did as well as the best go on that way, and at least two strides."""
    best = _ranked(families, first)[0]
    end = family.neighbour(value, 2 * way)
    for other, word in list(family.members(first.standings).items())[::way]:
        if way * other > way * value and other not in family.extremes:
            if not _is_level(first.standings[word], best):
                break
            end = way * max(way * end, way * other)
    return end


def _once(words: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(words))
