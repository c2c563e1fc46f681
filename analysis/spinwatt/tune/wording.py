"""The answer as text for a person."""

import math
from collections.abc import Iterator

from spinwatt.advice.candidates import carried_load
from spinwatt.advice.text_parts import (
    RUN_WEAKNESSES,
    aligned,
    fact,
    flag_notes,
    label_of,
    percent,
    targets_text,
)
from spinwatt.derive.verdicts import is_disturbed
from spinwatt.model.columns import column
from spinwatt.model.flags import Flags, flags_of
from spinwatt.model.words import counted, listed
from spinwatt.present import cells
from spinwatt.present.escape import plain
from spinwatt.present.follow_up import FollowUp
from spinwatt.present.numbers import TO_ASCII, amount, value_of, with_interval
from spinwatt.present.verdicts import against
from spinwatt.stats.comparison import Verdict
from spinwatt.stats.shares import MAYBE, NO, YES
from spinwatt.tune.answer import Answer
from spinwatt.tune.shipping import how_to_ship
from spinwatt.tune.trial import Standing


def as_text(answer: Answer, next_step: FollowUp | None) -> str:
    parts = [
        " ".join(_verdict(answer)),
        aligned([*_facts(answer), *_savings(answer), *_ranges(answer)]),
        f"{_basis(answer)}\n{_table(answer)}",
        f"To decide it, confirm anew ({next_step.duration}):\n  {next_step.command}" if next_step else "",
        "\n".join(f"note: {note}" for note in notes(answer)),
        how_to_ship(answer).text,
    ]
    return "\n\n".join(filter(None, parts))


def miss_text(answer: Answer) -> str:
    closest, advised = answer.best, answer.trial.experiment.advised
    names = [advised.quantile(name) for name in answer.question.goal.targets_ns] if advised else []
    reached = [f"a {label_of(it)} of {with_interval(closest.row, it)}" for it in names if closest.row[it]]
    reached += [f"a slowdown of {amount(closest.slowdown, 'share')}"] if closest.slowdown else []
    if not reached:
        return "no setting carried the load"
    return f"no setting {goal_text(answer)}. The closest is {closest.name}, with {listed(reached)}"


def goal_text(answer: Answer) -> str:
    """`has a p99 of at most 50 us`. Empty if only the cost counts."""
    goal = answer.question.goal
    limits = targets_text(goal.targets_ns)
    parts = [f"has {limits}"] if limits else []
    if answer.trial.pace and goal.most_slowdown is not None:
        parts.append(f"is within {amount(goal.most_slowdown, 'share')} of the fastest")
    return " and ".join(parts)


def notes(answer: Answer) -> Iterator[str]:
    trial, best = answer.trial, answer.best
    if not column(trial.cost).is_energy and trial.results.has_energy:
        yield "The energy is too rough or missing here, so CPU time stands for cost."
    if not goal_text(answer) and trial.experiment.advised:
        yield "No latency target was given, so only the cost counts. To set one, give --p50, --p90 or --p99."
    for weakness in trial.results.weaknesses:
        is_said_twice = weakness.text.startswith("The collector warned: no energy meter")
        if weakness.code in (*RUN_WEAKNESSES, "warning", "skipped") and not is_said_twice:
            yield weakness.text
    yield from flag_notes(best.name, best.row)


def _verdict(answer: Answer) -> Iterator[str]:
    best, goal = answer.best, goal_text(answer)
    cost = "net energy" if column(answer.trial.cost).is_energy else "CPU time"
    if answer.is_decided:
        rivals = "that does so " if goal else ""
        yield f"Decided: {best.name}. " + (f"It {goal}, and no" if goal else "No")
        yield f"confirmed setting {rivals}takes less {cost}."
        return
    yield f"Undecided: {best.name} is the best choice so far, by {cost}."
    if best.meets == MAYBE:
        yield f"It is not yet shown that it {goal}."
        if sure := [each for each in answer.in_order if each.meets == YES]:
            yield f"That is shown for {min(sure, key=lambda each: each.cost).name}."
    elif goal:
        yield f"It {goal}."
    if cheaper := [each.name for each in answer.open_rivals if answer.costs[each.word] == Verdict.BETTER]:
        yield f"{listed(cheaper)} would be cheaper, and may meet the goal."
    if close := [each.name for each in answer.open_rivals if each.name not in cheaper]:
        yield f"Its cost is {against(Verdict.UNDECIDED, f'that of {listed(close)}')}."
    if not answer.has_neighbours:
        yield "The search favoured another setting, so this one's neighbours were not measured beside it."


def _facts(answer: Answer) -> Iterator[list[str]]:
    trial, row, advised = answer.trial, answer.best.row, answer.trial.experiment.advised
    if not answer.question.is_about_program:
        yield ["budget", _values_text(answer, answer.value, answer.value)]
    quantiles = sorted({"p50", "p99", *answer.question.goal.targets_ns})
    of_advice = [*map(advised.quantile, quantiles), *advised.shown] if advised else []
    for name in dict.fromkeys([trial.cost, trial.pace, *of_advice]):
        if name and row[name] is not None:
            yield fact(row, name)


def _savings(answer: Answer) -> Iterator[list[str]]:
    for other in answer.extremes:
        text = _saving_text(answer, other) + f"; {other.name} misses the goal" * (other.meets == NO)
        yield [f"against {other.name}", text]


def _saving_text(answer: Answer, other: Standing) -> str:
    saving, verdict, unit = answer.saving(other), answer.costs[other.word], column(answer.trial.cost).unit
    if saving["saving"] is None or not carried_load(other.row):
        return "no cost to compare"
    if verdict == Verdict.SAME:
        return "costs the same"
    is_dearer = saving["saving"] < 0
    if is_dearer:
        saving = answer.saving(answer.best, by=other)
    of_cpus = {"share": " of a CPU", "": " CPUs"}.get(unit, "")
    size = _simulated(answer, "a ") + with_interval(saving, "saving", unit) + of_cpus
    text = f"costs {size} more" if is_dearer else f"saves {size}"
    if verdict == Verdict.UNDECIDED:
        return f"{text}, which is undecided"
    # A net cost that noise has taken below zero would make the share pass 100%.
    if is_dearer or answer.best.cost <= 0:
        return text
    return f"{text}, which is {amount(round(saving['saving'] / other.cost, 3), 'share')} of its cost"


def _ranges(answer: Answer) -> Iterator[list[str]]:
    low, high = answer.as_good
    yield ["as good", _values_text(answer, low, high) if low < high else "no other that was confirmed"]
    if answer.not_ruled_out != answer.as_good:
        yield ["not ruled out", _values_text(answer, *answer.not_ruled_out)]


def _values_text(answer: Answer, low: float, high: float) -> str:
    if answer.question.is_about_program:
        return f"{low:.0f} to {high:.0f}"
    finite = [each for each in dict.fromkeys((low, high)) if math.isfinite(each)]
    if not any(finite):
        return "any" if low < high else f"none: it {'always' if low else 'never'} spins"
    load, further = answer.question.workload, " or more" * math.isinf(high)
    times = " to ".join(amount(each, "ns") if each else "0" for each in finite)
    counts = " to ".join(f"{float(f'{each / load.hint_ns:.2g}'):,.0f}" for each in finite)
    each_takes = f" of {amount(load.hint_ns, 'ns')} on this CPU" if low == high else ""
    return f"{times}{further}, which is {counts} `{load.hint}` hints{further}{each_takes}"


def _basis(answer: Answer) -> str:
    trial = answer.trial
    settings = cells.constant_settings(trial.results.tables[trial.experiment.name], trial.experiment.keys)
    load = f" ({cells.phrases(settings).translate(TO_ASCII)})" if settings else ""
    rounds = counted(trial.results.raw.windows["round"].n_unique(), "fresh round")
    return f"These figures come from {rounds} of {trial.experiment.name}{load}:"


def _table(answer: Answer) -> str:
    trial, advised = answer.trial, answer.trial.experiment.advised
    event = advised.event if advised else ""
    limits = [f"{event}s within {amount(ns, 'ns')}" for ns in answer.question.goal.targets_ns.values()]
    is_paced = any(each.slowdown is not None for each in answer.in_order)
    has_goal = bool(goal_text(answer))
    cost = _simulated(answer) + label_of(trial.cost)
    rows = [[trial.experiment.subject, *["meets"] * has_goal, *limits, *["slower by"] * is_paced, cost, ""]]
    for each in answer.in_order:
        slowdown = "-" if each.slowdown is None else f"{each.slowdown:.1%}"
        price = value_of(each.row, trial.cost) if math.isfinite(each.cost) else "-"
        shown = [*[each.meets] * has_goal, *map(percent, each.within), *[slowdown] * is_paced]
        rows.append([plain(each.name), *shown, price, _remark(answer, each)])
    return aligned(rows)


def _remark(answer: Answer, own: Standing) -> str:
    faults = [
        flag.replace("_", " ") for flag in flags_of(own.row) if flag in ("load_not_carried", "timed_out")
    ]
    if own is answer.best:
        faults.insert(0, "chosen")
    elif own.meets != NO:
        faults.insert(0, f"cost {against(answer.costs[own.word], 'the chosen')}")
    return "; ".join(faults + ["disturbed"] * is_disturbed(own.row))


def _simulated(answer: Answer, article: str = "") -> str:
    is_simulated = column(answer.trial.cost).is_energy and Flags.simulated.is_on(answer.best.row)
    return f"{article}simulated " * is_simulated
