"""Advice as text for a person, and as JSON for a script."""

import json
from collections.abc import Iterator
from typing import Any

from spinwatt.advice.candidates import Candidate
from spinwatt.advice.choice import Advice
from spinwatt.advice.offered_code import Code, offered_code
from spinwatt.advice.question import SHARES, advisable
from spinwatt.advice.text_parts import (
    RUN_WEAKNESSES,
    aligned,
    fact,
    flag_notes,
    label_of,
    percent,
    targets_text,
)
from spinwatt.analysis import Results
from spinwatt.model.columns import column
from spinwatt.model.flags import Flags, flags_of
from spinwatt.model.words import listed, setting_text
from spinwatt.present.numbers import amount, value_of, with_interval
from spinwatt.present.verdicts import against
from spinwatt.stats.comparison import Verdict
from spinwatt.stats.intervals import bounds
from spinwatt.stats.shares import MAYBE, NO


def as_text(advice: Advice, results: Results) -> str:
    parts = [
        " ".join(_verdict(advice)),
        advice.loop and _facts(advice),
        _candidates_table(advice),
        _next_step(advice),
        "\n".join(f"note: {note}" for note in notes(advice, results)),
    ]
    if advice.loop:
        parts.append(_code(advice, results).text)
    return "\n\n".join(filter(None, parts))


def miss_text(advice: Advice) -> str:
    closest, sentences = advice.best, [f"no measured loop has {_target(advice)}."]
    columns = {name: advice.question.advised.quantile(name) for name in advice.question.targets_ns}
    known = {name: own for name, own in columns.items() if closest.row[own] is not None}
    if closest.carried_load and known:
        how = ", interpolated" * advice.question.is_interpolated
        latencies = listed(f"a {name} of {with_interval(closest.row, own)}" for name, own in known.items())
        sentences.append(f"The closest is {closest.loop}, with {latencies}{how}.")
    return " ".join([*sentences, *_overloaded(advice)]).removesuffix(".")


def as_json(advice: Advice, results: Results) -> str:
    question, loop, reference, step = advice.question, advice.loop, advice.reference, advice.follow_up
    gaps = zip(bounds("saving"), bounds("gap"), strict=True)
    document: dict[str, Any] = {
        "loop": loop,
        "ties": [tie["loop"] for tie in advice.ties],
        "closest": None if loop else advice.best.loop,
        "rate_hz": advice.rate_hz,
        "p99_target_ns": advice.p99_target_ns,
        "interpolated": question.is_interpolated,
        "measured_rates_hz": advice.measured_rates_hz,
        "setting": dict(advice.setting),
        "meter": results.manifest["meter"],
        "ranked_by": advice.ranked_by,
        **{end: advice.choice[end] for name in question.estimates for end in bounds(name)},
        "saving_over": reference and reference["loop"],
        **{name: reference and reference[gap] for name, gap in gaps},
        "rust": loop and _code(advice, results).rust,
        "flags": flags_of(advice.choice),
        "notes": list(notes(advice, results)),
        "verdict": "decided" if advice.is_decided else "undecided",
        "candidates": [_candidate_json(advice, each) for each in advice.candidates],
        "next_command": step and step.command,
        "next_duration_s": step and step.duration_s,
        "experiment": question.experiment.name,
        "p50_target_ns": question.targets_ns.get("p50"),
        "p90_target_ns": question.targets_ns.get("p90"),
        "c": loop and _code(advice, results).c,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def notes(advice: Advice, results: Results) -> Iterator[str]:
    best, name = advice.best, advice.question.experiment.name
    if len(offered := advisable(results)) > 1:
        yield f"The run has {listed(offered)}, and this is for {name}. To choose, name one after the run."
    if advice.question.is_interpolated:
        below, above = (amount(hz, "Hz") for hz in advice.measured_rates_hz)
        yield (
            f"This rate was not measured: latencies and costs are interpolated between {below} and {above}. "
            "A loop is a yes or a no only if it is one at both, and the lower of its two shares is shown."
        )
    if advice.swept_keys:
        chosen = setting_text(advice.setting, advice.swept_keys)
        yield f"The run has several settings, and this is for {chosen}. Choose with --where KEY=VALUE."
    if advice.unjudged:
        yield f"Not judged, for lack of a latency or a cost: {listed(advice.unjudged)}."
    yield from _overloaded(advice)
    for weakness in results.weaknesses:
        is_about_another_waker = weakness.code == "spinning_waker" and advice.setting.get("waker") != "spin"
        if weakness.code in RUN_WEAKNESSES and not is_about_another_waker:
            yield weakness.text
    yield from flag_notes(best.loop, best.row)


def _candidate_json(advice: Advice, candidate: Candidate) -> dict[str, Any]:
    cost = [candidate.row[end] for end in bounds(advice.ranked_by)]
    return {
        "loop": candidate.loop,
        "meets": candidate.meets,
        **dict(zip(bounds("cost"), cost, strict=True)),
        "cost_against_loop": advice.costs.get(candidate.loop)
        if advice.loop and candidate.carried_load
        else None,
        **{f"share_within_{name}": share for name, share in candidate.within.items()},
        "flags": flags_of(candidate.row),
    }


def _verdict(advice: Advice) -> Iterator[str]:
    best, target = advice.best, _target(advice)
    if not advice.loop:
        yield f"Undecided: no loop is shown to carry this load with {target}."
    elif advice.is_decided:
        if Verdict.SAME in (advice.costs.get(each.loop) for each in advice.candidates if each.meets != NO):
            yield f"Decided: {best.loop} has {target}, and no measured loop meets that for less."
        else:
            yield f"Decided: {best.loop} is the cheapest measured loop with {target}."
        if same := listed(tie["loop"] for tie in advice.ties):
            yield f"Its cost is {against(Verdict.SAME, f'that of {same}')}."
    elif best.meets == MAYBE:
        yield f"Undecided: no loop is shown to have {target}. {best.loop} is the best choice so far."
    else:
        yield f"Undecided: {best.loop} has {target}, and is the best choice so far."
        if cheaper := [each.loop for each in advice.open_rivals if advice.costs[each.loop] == Verdict.BETTER]:
            yield f"{listed(cheaper)} would be cheaper, and may meet the target too."
        if close := [each.loop for each in advice.open_rivals if each.loop not in cheaper]:
            yield f"The cost of {best.loop} is {against(Verdict.UNDECIDED, f'that of {listed(close)}')}."


def _next_step(advice: Advice) -> str | None:
    if not (step := advice.follow_up):
        return None
    is_disturbed = any(each.was_disturbed for each in (advice.best, *advice.open_rivals))
    how = "add rounds" if step.resumes else "measure the loops in doubt"
    again = "again" if step.resumes else "about the new run"
    when = " while the host is quiet" * is_disturbed
    return f"To decide it, {how}{when} ({step.duration}), and ask {again}:\n  {step.command}"


def _facts(advice: Advice) -> str:
    row, question = advice.choice, advice.question
    unasked = [
        question.advised.quantile(name)
        for name in SHARES
        if name == "p90" and name not in question.targets_ns
    ]
    lines = [fact(row, name) for name in question.estimates if row[name] is not None and name not in unasked]
    if (reference := advice.reference) and advice.costs[reference["loop"]] == Verdict.WORSE:
        size = with_interval(reference, "gap", column(advice.ranked_by).unit)
        simulated = "a simulated " * _is_simulated(advice)
        lines.append(
            ["saving", f"{simulated}{size} over {reference['loop']}, in {label_of(advice.ranked_by)}"]
        )
    return aligned(lines)


def _candidates_table(advice: Advice) -> str:
    cost, question = advice.ranked_by, advice.question
    limits = [f"{question.advised.event}s within {amount(ns, 'ns')}" for ns in question.targets_ns.values()]
    rows = [["loop", "meets", *limits, "simulated " * _is_simulated(advice) + label_of(cost), ""]]
    for each in advice.candidates:
        price = "-" if each.row[cost] is None else value_of(each.row, cost)
        rows.append(
            [each.loop, each.meets, *map(percent, each.within.values()), price, _remark(advice, each)]
        )
    return aligned(rows)


def _remark(advice: Advice, candidate: Candidate) -> str:
    if not candidate.carried_load:
        return "load not carried"
    remarks = ["disturbed"] * candidate.was_disturbed
    if candidate is not advice.best and candidate.meets != NO:
        remarks.insert(0, f"cost {against(advice.costs[candidate.loop], advice.best.loop)}")
    return "; ".join(remarks)


def _overloaded(advice: Advice) -> Iterator[str]:
    if loops := [each.loop for each in advice.candidates if not each.carried_load]:
        load = amount(advice.measured_rates_hz[-1], "Hz") if advice.measured_rates_hz else "the load"
        yield f"{listed(loops)} did not carry {load} (load_not_carried), and a smaller load wins nothing."


def _target(advice: Advice) -> str:
    limits = targets_text(advice.question.targets_ns)
    return f"{limits} at {amount(advice.rate_hz, 'Hz')}" if advice.rate_hz else limits


def _code(advice: Advice, results: Results) -> Code:
    is_oversubscribed = Flags.oversubscribed.is_on(advice.choice)
    shares_word = advice.question.advised.shares_word
    return offered_code(advice.best.loop, shares_word, is_oversubscribed, results.manifest)


def _is_simulated(advice: Advice) -> bool:
    return column(advice.ranked_by).is_energy and Flags.simulated.is_on(advice.choice)
