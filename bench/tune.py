"""`tune` against a sweep, on a meter that charges for CPU time and for each context switch."""

import json
import random
import time
from collections.abc import Iterator

import numpy as np
import spinwatt
from spinwatt.model.loop_names import HINTS

from bench.programs import REPOSITORY, SPINWATT, Programs, output
from bench.result import Result, Target, against

TIME_S, BUDGETS, ROUNDS = 120, 40, 24
TESTBED = (REPOSITORY / "target/release/spinwatt-testbed", REPOSITORY / "testbed/charged-switches.json", "--")


def tune_trace(programs: Programs) -> Iterator[Result]:
    draw, trace, times_us = random.Random(1), programs.new_path(), [0.0]
    for _ in range(3000):
        for gap_us in [
            *(draw.uniform(25, 45) for _ in range(draw.randint(20, 40))),
            draw.uniform(1000, 3000),
        ]:
            times_us.append(times_us[-1] + gap_us)
    trace.write_text("".join(f"{each:.3f}us\n" for each in times_us))
    yield from _against_sweep(programs, "a bursty trace", f"wake --trace {trace} --window 200ms", True)


def tune_barrier(programs: Programs) -> Iterator[Result]:
    # With two threads a CPU, a short wait for the other CPU is worth a spin, and one for a CPU's own is not.
    cpus = ",".join(programs.cpus)
    load = f"barrier --cpus {cpus} --threads 4 --pinned true --task 2us --lag 0us"
    yield from _against_sweep(programs, "a barrier", load, True, "--slower=1000%")


def tune_poisson(programs: Programs) -> Iterator[Result]:
    yield from _against_sweep(programs, "Poisson arrivals", "wake --rate 10k", False)


def _against_sweep(
    programs: Programs, what: str, load: str, is_between: bool, *goal: str
) -> Iterator[Result]:
    """The chosen loop runs in the sweep too, so that both are read from the same rounds."""
    flags = [*load.split(), "--meter=powercap", "--out"]
    searched = (
        "tune",
        "--loop=hint:*+futex",
        f"--time={TIME_S}s",
        "--json",
        *goal,
        *flags,
        programs.new_path(),
    )
    printed, tune_s = _timed(*searched)
    answer, sweep = json.loads(printed), programs.new_path()
    budgets = [f"hint:{each:.0f}ns+futex" for each in np.geomspace(250, 4e6, BUDGETS - 2)]
    loops = ",".join(["futex", "hint", *budgets, answer["loop"]])
    _, sweep_s = _timed("measure", "--loop", loops, "--rounds", ROUNDS, "--no-analyze", *flags, sweep)

    results, cost = spinwatt.load(sweep), answer["ranked_by"]
    costs = dict(results.tables[answer["experiment"]].select("loop", cost).iter_rows())
    unit, scale = ("W", 1) if "watts" in cost else ("uJ", 1e6)
    best = min(costs, key=costs.__getitem__)
    chosen, least = scale * costs[answer["loop"]], scale * costs[best]
    yield against(f"`tune` on {what}: `{answer['loop']}`, to `{best}`", unit, chosen, least, Target(high=1.1))
    if is_between:
        extreme = scale * min(costs[loop] for loop in ("futex", *HINTS) if loop in costs)
        yield against("the cheaper extreme, to that best", unit, extreme, least, Target(low=1.1))
    windows = results.manifest["windows_per_round"]
    own_s = sweep_s * (windows - (len(costs) - BUDGETS)) / windows
    yield against("its time, to the sweep's", "s", tune_s, own_s, Target(high=0.333))
    yield against("its time, to `--time`", "s", tune_s, TIME_S, Target(high=1.2))


def _timed(*words: object) -> tuple[str, float]:
    began_s = time.monotonic()
    return output(*TESTBED, SPINWATT, *words), time.monotonic() - began_s
