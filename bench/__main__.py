"""Runs the benchmarks and prints a Markdown table. The exit status is 1 if a target is missed."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from bench import analysis, collector, hot_path, policies, program, scale, together, tune
from bench.programs import Programs
from bench.result import Result, Unavailable

BENCHMARKS: list[Callable[[Programs], Iterator[Result]]] = [
    *(hot_path.latency, hot_path.chain, hot_path.budgets, hot_path.peer, hot_path.rate),
    *(hot_path.cost, hot_path.storm),
    *(policies.lock, policies.libgomp, policies.libomp),
    *(together.queue, together.barrier),
    *(collector.overhead, collector.meter, collector.default, collector.doctor, collector.layout),
    *(program.hyperfine, program.supervision),
    *(scale.logs, scale.traces, scale.compare, scale.growth),
    *(analysis.analyze, analysis.many_loops, analysis.many_windows),
    *(tune.tune_trace, tune.tune_barrier, tune.tune_poisson),
]


def line(result: Result) -> str:
    quartiles = " ({:.2f} to {:.2f})".format(*result.quartiles) if result.quartiles else ""
    figures = [f"{value:.5g} {result.unit}".strip() for value in (result.ours, result.reference)]
    verdict = "met" if result.target.holds(result.ratio) else "MISSED"
    cells = [result.what, *figures, f"{result.ratio:.4g}{quartiles}", str(result.target), verdict]
    return f"| {' | '.join(cells)} |"


def main() -> int:
    by_name = {benchmark.__name__: benchmark for benchmark in BENCHMARKS}
    parser = argparse.ArgumentParser(prog="just bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(by_name)}; all by default"
    )
    names = parser.parse_args().names or list(by_name)
    if unknown := set(names) - set(by_name):
        parser.error(f"no benchmark {', '.join(unknown)}: choose from {', '.join(by_name)}")
    print("| What | spinwatt | Reference | Ratio (quartiles) | Target | |\n|---|---|---|---|---|---|")
    all_met = True
    with tempfile.TemporaryDirectory(prefix="spinwatt-bench-") as scratch:
        programs = Programs(Path(scratch))
        for name in names:
            try:
                for result in by_name[name](programs):
                    print(line(result), flush=True)
                    all_met &= result.target.holds(result.ratio)
            except Unavailable as reason:
                print(f"| {name} | | | | | not run: {' '.join(str(reason).split())} |", flush=True)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
