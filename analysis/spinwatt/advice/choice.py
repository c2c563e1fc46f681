"""Finds the cheapest measured loop that meets latency targets, and says whether that is decided."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from spinwatt.advice.candidates import Candidate, candidates, cost_against
from spinwatt.advice.question import SHARES, Question, ask, setting_keys
from spinwatt.advice.targets import with_targets
from spinwatt.analysis import Results
from spinwatt.derive.selection import swept
from spinwatt.derive.verdicts import gap
from spinwatt.model.errors import Failure
from spinwatt.model.loop_names import HINTS
from spinwatt.model.run import Run
from spinwatt.model.words import Row
from spinwatt.present.follow_up import LEAST_ROUNDS, SPARE_SAMPLES, FollowUp, follow_up, new_run
from spinwatt.stats.comparison import Verdict, pairs_among
from spinwatt.stats.quantiles import samples_needed
from spinwatt.stats.shares import MAYBE, NO, YES


@dataclass(frozen=True)
class Advice:
    question: Question
    rate_hz: float | None
    p99_target_ns: float | None
    measured_rates_hz: list[float]
    """The one rate that was measured, or the two between which everything is interpolated."""
    setting: Row
    swept_keys: list[str]
    ranked_by: str
    candidates: list[Candidate]
    """The cheapest first."""
    best: Candidate
    """The cheapest `yes`, or else the likeliest `maybe`, or else the loop that comes closest."""
    costs: Mapping[str, Verdict]
    """How each other loop's cost stands to that of the best."""
    open_rivals: list[Candidate]
    """Those that may meet the targets, and may be cheaper than the best."""
    follow_up: FollowUp | None
    """How to settle an answer that is undecided."""

    @property
    def meets_target(self) -> bool:
        """Whether any loop does, or may."""
        return self.best.meets != NO

    @property
    def is_decided(self) -> bool:
        return self.follow_up is None

    @property
    def loop(self) -> str | None:
        return self.best.loop if self.meets_target and self.best.carried_load else None

    @property
    def choice(self) -> Row:
        return self.best.row

    @property
    def ties(self) -> list[Row]:
        same = [each for each in self.candidates if self.costs.get(each.loop) == Verdict.SAME]
        return [each.row for each in same if each.meets == YES]

    @property
    def unjudged(self) -> list[str]:
        """Loops that have no latency or no cost at this rate."""
        known = (
            each for each in self.candidates if None not in (each.row[self.ranked_by], *each.within.values())
        )
        return sorted(set(self.question.cells["loop"]) - {each.loop for each in known})

    @property
    def reference(self) -> Row | None:
        """`pause` or `isb`, with `gap`: how much more it costs than the best."""
        for hint in self.candidates:
            is_rival = hint.loop in HINTS and hint is not self.best
            if is_rival and all(
                each.carried_load and each.row[self.ranked_by] is not None for each in (hint, self.best)
            ):
                return {**hint.row, **gap(hint.row, self.choice, self.ranked_by, "gap")}
        return None


def advise(
    results: Results,
    rate_hz: float | None,
    p99_target_ns: float | None,
    where: Mapping[str, str],
    *,
    p50_ns: float | None = None,
    p90_ns: float | None = None,
    experiment: str | None = None,
) -> Advice:
    given = zip(SHARES, (p50_ns, p90_ns, p99_target_ns), strict=True)
    question = ask(results, experiment, rate_hz, {name: ns for name, ns in given if ns}, where)
    cost, keys = question.cost, setting_keys(question.experiment)
    found = list(candidates(with_targets(results, question), question))
    found.sort(key=lambda each: (_or_last(each.row[cost]), each.loop))
    if not found:
        raise Failure("no loop was measured on both sides of this rate: finish the run")

    best = min(found, key=lambda each: _doubt(each, question))
    contenders = [each for each in found if each.meets != NO]
    among = pairs_among(len(contenders))
    costs = {each.loop: cost_against(each, best, question, among) for each in found if each is not best}
    settled = (Verdict.WORSE, Verdict.SAME)
    open_rivals = [each for each in contenders if each is not best and costs[each.loop] not in settled]
    in_doubt = [best, *open_rivals] if open_rivals else []
    if best.meets == MAYBE:
        # If the best itself fails, a dearer loop is the answer.
        in_doubt = contenders
    return Advice(
        question=question,
        rate_hz=question.rate_hz,
        p99_target_ns=p99_target_ns,
        measured_rates_hz=[hz for hz in question.weights if hz],
        setting=question.cells.select(keys).row(0, named=True),
        swept_keys=swept(results.tables[question.experiment.name], keys),
        ranked_by=cost,
        candidates=found,
        best=best,
        costs=costs,
        open_rivals=open_rivals,
        follow_up=_next_step(results.raw, question, in_doubt) if in_doubt else None,
    )


def _doubt(loop: Candidate, question: Question) -> tuple[bool | float, ...]:
    """Lowest for the best loop. All that are `yes` are alike in it, and so are all that have kept so far."""
    targets = question.targets_ns.items()
    shortfall = max(0, *(SHARES[name] - (loop.within[name] or 0) for name, _ in targets))
    overshoot = max(_or_last(loop.row[question.advised.quantile(name)]) / ns for name, ns in targets)
    # Loops that miss by far can all keep nothing, so only their quantiles tell them apart.
    distance = overshoot if loop.meets == NO else 0
    return loop.meets == NO, not loop.carried_load, loop.meets == MAYBE, distance, shortfall


def _next_step(run: Run, question: Question, in_doubt: Sequence[Candidate]) -> FollowUp:
    cells = question.cells.filter(pl.col("loop").is_in([each.loop for each in in_doubt]))
    if question.is_interpolated:
        rounds = max(run.manifest["rounds"], 2 * LEAST_ROUNDS)
        return new_run(run, question.experiment, cells, rounds, question.rate_hz)
    # Twice the rounds, or as many as would let a loop that never misses be a `yes`.
    needed = SPARE_SAMPLES * max(samples_needed(SHARES[name]) for name in question.targets_ns)
    fewest = min(each.sides[0]["samples"] or needed for each in in_doubt)
    return follow_up(run, question.experiment, cells, max(2, needed / fewest))


def _or_last(value: float | None) -> float:
    return math.inf if value is None else value
