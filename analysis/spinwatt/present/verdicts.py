"""The one wording of a comparison's answers."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from spinwatt.derive.verdicts import Ranking, margin_of
from spinwatt.model.words import Row, counted, listed
from spinwatt.stats.comparison import Verdict

_MOST_NAMED = 4
_RELATIONS = {
    Verdict.BETTER: "better than",
    Verdict.WORSE: "worse than",
    Verdict.SAME: "the same as",
    Verdict.UNDECIDED: "undecided against",
}


def against(verdict: Verdict, other: str) -> str:
    """`better than pause`, `undecided against pause`."""
    return f"{_RELATIONS[verdict]} {other}"


def tally_text(verdicts: Sequence[Verdict], noun: str) -> str:
    """`better for 1 cell, the same for 5 and undecided for 2`."""
    counts = [(verdict, verdicts.count(verdict)) for verdict in Verdict if verdict in verdicts]
    return listed(
        f"{'the ' * (verdict is Verdict.SAME)}{verdict} for {count if index else counted(count, noun)}"
        for index, (verdict, count) in enumerate(counts)
    )


def margin_text(name: str) -> str:
    return f"{margin_of(name).share:.0%}"


def leader_text(ranked: Ranking, title: str, named: Callable[[Row], str] = itemgetter("loop")) -> str:
    """Who has `title`, such as `the lowest cost`. A cell is named alone only if it beat every other."""
    if ranked.undecided:
        return f"{title} is undecided between {listed(map(named, ranked.contenders), _MOST_NAMED)}"
    if ranked.same:
        return f"{listed(map(named, ranked.contenders), _MOST_NAMED)} are the same, with {title}"
    return f"{named(ranked.best)} has {title}"
