"""The command lines of `analyze`, `compare` and `advise`."""

import argparse
import math
import re
from pathlib import Path

from spinwatt.cli import commands
from spinwatt.model.loop_names import NS_PER_UNIT

_NUMBER = r"((?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) ?"
_HZ_PER_PREFIX = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="spinwatt")
    subcommands = top.add_subparsers(required=True, metavar="analyze|compare|advise")

    def subcommand(name: str, purpose: str) -> argparse.ArgumentParser:
        own = subcommands.add_parser(name, help=purpose, description=purpose, allow_abbrev=False)
        own.set_defaults(command=getattr(commands, name))
        own.add_argument("--strict", action="store_true", help="leave out windows that are flagged as noisy")
        return own

    analyze = subcommand("analyze", "Make a run's tables, figures and report, replacing RUN/results.")
    analyze.add_argument("run", type=folder, metavar="RUN", help="a folder that `spinwatt measure` wrote")

    compare = subcommand("compare", "Set runs side by side. Runs with one label are pooled as repeats.")
    compare.add_argument("runs", type=folder, nargs="+", metavar="RUN", help="run folders")
    compare.add_argument("--out", type=folder, required=True, metavar="DIR", help="where to write")
    compare.add_argument(
        "--reference", metavar="RUN|LABEL", help="what ratios are taken to (default: the first run)"
    )
    compare.add_argument(
        "--p99", type=time_ns, metavar="TIME", help="a target that each CPU's best loop must meet"
    )

    advise = subcommand("advise", "Name the cheapest measured loop that meets a latency target.")
    advise.add_argument("run", type=folder, metavar="RUN", help="a run of the wake experiment")
    advise.add_argument(
        "--rate", type=rate_hz, required=True, help="wakeups a second for each waiter, such as 10k"
    )
    advise.add_argument("--p99", type=time_ns, required=True, metavar="TIME", help="the target, such as 5us")
    advise.add_argument(
        "--where",
        type=key_and_value,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="in a sweep, the setting as wake.csv spells it, such as waiters=4 (repeatable)",
    )
    advise.add_argument("--json", action="store_true", help="print one JSON object")
    return top


def folder(text: str) -> Path:
    # An unset shell variable would otherwise mean the current folder.
    if not text:
        raise argparse.ArgumentTypeError("the folder's name is empty")
    return Path(text)


def rate_hz(text: str) -> float:
    match = re.fullmatch(_NUMBER + "([kKM]?)(?:[Hh]z)?", text.strip())
    return _positive(text, match and float(match[1]) * _HZ_PER_PREFIX[match[2]], "a rate such as 500 or 10k")


def time_ns(text: str) -> float:
    match = re.fullmatch(_NUMBER + "(ns|us|ms|s)", re.sub("[\u00b5\u03bc]", "u", text.strip()))
    wanted = "a time with its unit (ns, us, ms or s), such as 5us"
    return _positive(text, match and float(match[1]) * NS_PER_UNIT[match[2]], wanted)


def key_and_value(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE")
    return key, value


def _positive(text: str, value: float | None, wanted: str) -> float:
    if value is None or not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}, above zero")
    return value
