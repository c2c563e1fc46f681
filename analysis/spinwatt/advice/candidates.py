"""Each loop at the asked rate: whether it meets the targets, and how its cost stands to another's."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from spinwatt.advice.question import Question
from spinwatt.derive.rounds import blended_rounds, by_round
from spinwatt.derive.verdicts import judge, judge_unpaired
from spinwatt.model.columns import column
from spinwatt.model.flags import DISTURBED, flags_of
from spinwatt.model.words import Row
from spinwatt.stats.comparison import Verdict
from spinwatt.stats.intervals import bounds
from spinwatt.stats.shares import MAYBE, NO, YES


@dataclass(frozen=True)
class Candidate:
    loop: str
    sides: Sequence[Row]
    """Its cell at the asked rate, or the two around that."""
    row: Row
    """Its estimates at the asked rate."""
    meets: str
    within: dict[str, float | None]
    """For each target, the share of its samples that kept to it."""

    @property
    def carried_load(self) -> bool:
        return carried_load(self.row)

    @property
    def was_disturbed(self) -> bool:
        """Whether half or more of its windows were, or of its controls."""
        return any(flag.is_on(self.row) for flag in DISTURBED)


def candidates(cells: pl.DataFrame, question: Question) -> Iterator[Candidate]:
    """`cells` is from `with_targets`. Nothing is known between two rates, so both must give an answer."""
    targets = question.targets_ns
    for (loop,), own in cells.partition_by("loop", as_dict=True).items():
        if len(sides := own.to_dicts()) < len(question.weights):
            continue
        answers = [{_answer(side, name) for side in sides} for name in targets]
        meets = NO if {NO} in answers else YES if all(each == {YES} for each in answers) else MAYBE
        shares = {name: [side[f"within_{name}"] for side in sides] for name in targets}
        within = {name: None if None in each else min(each) for name, each in shares.items()}
        yield Candidate(str(loop), sides, _between(sides, question), meets, within)


def cost_against(rival: Candidate, choice: Candidate, question: Question, among: int) -> Verdict:
    """Between two rates a curve can bend, so the straight line between them decides nothing."""
    verdicts = {judge(*pair, question.cost, among) for pair in zip(rival.sides, choice.sides, strict=True)}
    if len(verdicts) == 1:
        return verdicts.pop()
    return Verdict.WORSE if _stays_cheaper(choice, rival, question, among) else Verdict.UNDECIDED


def carried_load(row: Row) -> bool:
    return "load_not_carried" not in flags_of(row)


def _answer(cell: Row, target: str) -> str:
    if carried_load(cell):
        return str(cell[f"meets_{target}"] or MAYBE)
    # Its latencies are those of a smaller load, so it meets nothing, unless another program is to blame.
    return MAYBE if cell["disturbed"] else NO


def _between(sides: Sequence[Row], question: Question) -> Row:
    """Each estimate and each end of its interval, linear in the rate. Empty if either side lacks it."""

    def weights(name: str) -> list[float]:
        # Power is linear in the rate, so the energy of one event is not.
        is_per_event = question.is_interpolated and column(name).unit == "J"
        scales = (side["rate_hz"] / question.rate_hz if is_per_event else 1 for side in sides)
        return [weight * scale for weight, scale in zip(question.weights.values(), scales, strict=True)]

    def blend(name: str) -> float | None:
        values = [side[name] for side in sides]
        return None if None in values else sum(map(math.prod, zip(values, weights(name), strict=True)))

    return {
        "loop": sides[0]["loop"],
        **{end: blend(end) for name in question.estimates for end in bounds(name)},
        by_round(question.cost): blended_rounds(sides, weights(question.cost), question.cost),
        "rounds": min(side["rounds"] for side in sides),
        "flags": ";".join(dict.fromkeys(flag for side in sides for flag in flags_of(side))),
    }


def _stays_cheaper(choice: Candidate, rival: Candidate, question: Question, among: int) -> bool:
    """A wakeup costs no more as the rate rises, so a cost grows at most in proportion to the rate."""
    if choice.was_disturbed or rival.was_disturbed:
        return False
    below, cost = choice.sides[0], question.cost
    growth = question.rate_hz / below["rate_hz"]
    at_most = {**below, **{end: below[end] and below[end] * growth for end in bounds(cost)}}
    return set(judge_unpaired(rival.sides, [at_most] * len(rival.sides), cost, among)) == {Verdict.WORSE}
