"""Advice as text for a person, and as JSON for a script."""

import json
from collections.abc import Iterator
from typing import Any

from spinwatt.advice.choice import ESTIMATES, Advice
from spinwatt.analysis import Results
from spinwatt.model.columns import column
from spinwatt.model.flags import FLAGS, Flags, flags_of
from spinwatt.model.words import Row, listed, setting_text
from spinwatt.present.numbers import amount, energy_text, value_of, with_interval
from spinwatt.stats.intervals import bounds

_RUN_WEAKNESSES = (
    "simulated",
    "no_energy",
    "unfinished",
    "windows_missing",
    "few_rounds",
    "virtual_machine",
    "spinning_waker",
)


def as_text(advice: Advice, results: Results) -> str:
    choice = advice.choice
    lines = {
        "p99 latency": with_interval(choice, "latency_p99_ns"),
        "median latency": with_interval(choice, "latency_p50_ns"),
        "power a waiter": _if_known(choice, "net_watts_per_waiter"),
        "energy a wakeup": _if_known(choice, "joules_per_wakeup"),
        "CPU share": choice["waiter_cpu_share"] is not None and value_of(choice, "waiter_cpu_share"),
        "waker's time": choice["waker_ns_per_wakeup"] is not None
        and f"{value_of(choice, 'waker_ns_per_wakeup')} a wakeup",
        "saving": _saving_text(advice),
        "ties": ", ".join(f"{tie['loop']} (p99 {value_of(tie, 'latency_p99_ns')})" for tie in advice.ties)
        or ("none" if choice[f"{advice.ranked_by}_lo"] is not None else "unknown without intervals"),
    }
    heading = f"{choice['loop']} is the cheapest measured loop with {_target(advice)}."
    facts = [f"  {name:<17}{text}" for name, text in lines.items() if text]
    rust = ["In Rust, with the spinwatt-loops crate:", f"  {rust_line(choice['loop'])}"]
    return "\n".join(
        [heading, "", *facts, "", *rust, "", *(f"note: {note}" for note in notes(advice, results))]
    ).rstrip()


def miss_text(advice: Advice) -> str:
    closest = advice.choice
    how = ", interpolated" if len(advice.measured_rates_hz) > 1 else ""
    return (
        f"no measured loop has {_target(advice)}. "
        f"The closest is {closest['loop']}, at {with_interval(closest, 'latency_p99_ns')}{how}"
    )


def as_json(advice: Advice, results: Results) -> str:
    choice, reference = advice.choice, advice.reference
    document: dict[str, Any] = {
        "loop": choice["loop"] if advice.meets_target else None,
        "ties": [tie["loop"] for tie in advice.ties],
        "closest": None if advice.meets_target else choice["loop"],
        "rate_hz": advice.rate_hz,
        "p99_target_ns": advice.p99_target_ns,
        "interpolated": len(advice.measured_rates_hz) > 1,
        "measured_rates_hz": advice.measured_rates_hz,
        "setting": dict(advice.setting),
        "meter": results.manifest["meter"],
        "ranked_by": advice.ranked_by,
        **{end: choice[end] for name in (*ESTIMATES, "joules_per_wakeup") for end in bounds(name)},
        "saving_over": reference and reference["loop"],
        **{
            ours: reference and reference[gap]
            for ours, gap in zip(bounds("saving"), bounds("gap"), strict=True)
        },
        "rust": rust_line(choice["loop"]) if advice.meets_target else None,
        "flags": flags_of(choice),
        "notes": list(notes(advice, results)),
    }
    return json.dumps(document, indent=2, allow_nan=False)


def rust_line(loop: str) -> str:
    spec = "&" + json.dumps(loop, ensure_ascii=False) + ".parse()?"
    made = f"spinwatt_loops::Loop::new({spec})?"
    if "plugin=" in loop:
        made = f"unsafe {{ spinwatt_loops::Loop::with_plugins({spec}) }}?"
    features = {"crossbeam": "libraries", "parking_lot": "libraries", "plugin": "plugin"}
    needs = f' // feature "{feature}"' if (feature := features.get(loop.partition("=")[0])) else ""
    return f"let (mut notifier, mut waiter) = {made}.channel();{needs}"


def notes(advice: Advice, results: Results) -> Iterator[str]:
    choice = advice.choice
    if len(advice.measured_rates_hz) > 1:
        below, above = (amount(hz, "Hz") for hz in advice.measured_rates_hz)
        yield (
            f"This rate was not measured: every figure is interpolated between {below} and {above}. "
            "A loop with a spin budget can change abruptly in between."
        )
    if advice.meets_target and (choice["latency_p99_ns_hi"] or 0) > advice.p99_target_ns:
        yield "The interval of this p99 reaches beyond the target, so the loop may miss it."
    if advice.swept_keys:
        chosen = setting_text(advice.setting, advice.swept_keys)
        yield f"The run has several settings, and this is for {chosen}. Choose with --where KEY=VALUE."
    if advice.unjudged:
        yield f"Not judged, for lack of a p99 or a cost at this rate: {listed(advice.unjudged)}."
    for weakness in results.weaknesses:
        is_about_another_waker = weakness.code == "spinning_waker" and advice.setting["waker"] != "spin"
        if weakness.code in _RUN_WEAKNESSES and not is_about_another_waker:
            yield weakness.text
    for name in flags_of(choice):
        if name in FLAGS and FLAGS[name].weakens:
            yield f"{choice['loop']} is flagged {name}. {FLAGS[name].meaning}"


def _target(advice: Advice) -> str:
    return f"a p99 of at most {amount(advice.p99_target_ns, 'ns')} at {amount(advice.rate_hz, 'Hz')}"


def _if_known(row: Row, name: str) -> str | None:
    return None if row[name] is None else energy_text(row, name)


def _saving_text(advice: Advice) -> str | None:
    if not (reference := advice.reference):
        return None
    by_watts = advice.ranked_by == "net_watts_per_waiter"
    saving = with_interval(reference, "gap", column(advice.ranked_by).unit)
    simulated = "a simulated " if by_watts and Flags.simulated.is_on(reference) else ""
    text = f"{simulated}{saving} {'a waiter' if by_watts else 'of a CPU'} over {reference['loop']}"
    if reference["gap_lo"] is None or reference["gap_lo"] <= 0 <= reference["gap_hi"]:
        return f"{text}, which is not resolved"
    return text if reference["gap"] > 0 else f"{text}, which is cheaper but misses the target"
