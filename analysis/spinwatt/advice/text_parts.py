"""What the printed answers of `advise` and `tune` share."""

from collections.abc import Iterator, Mapping

from spinwatt.model.columns import column
from spinwatt.model.flags import FLAGS, flags_of
from spinwatt.model.words import Row, listed
from spinwatt.present.numbers import amount, energy_text, with_interval

RUN_WEAKNESSES = (
    "simulated",
    "no_energy",
    "unfinished",
    "windows_missing",
    "few_rounds",
    "disturbed",
    "virtual_machine",
    "spinning_waker",
)
"""Those that bear on an answer, whichever loop it names."""


def label_of(name: str) -> str:
    label = column(name).label
    return label if label[:2].isupper() else label[0].lower() + label[1:]


def fact(row: Row, name: str) -> list[str]:
    """A metric's label, and its value with the interval."""
    return [label_of(name), (energy_text if column(name).is_energy else with_interval)(row, name)]


def targets_text(targets_ns: Mapping[str, float]) -> str:
    return listed(f"a {name} of at most {amount(ns, 'ns')}" for name, ns in targets_ns.items())


def flag_notes(subject: str, row: Row) -> Iterator[str]:
    """A sentence for each flag that weakens the row."""
    for flag in flags_of(row):
        if flag in FLAGS and FLAGS[flag].weakens:
            yield f"{subject} is flagged {flag}. {FLAGS[flag].meaning}"


def percent(share: float | None) -> str:
    # Rounded down, so that a loop that missed never reads as 100%.
    return "-" if share is None else f"{int(share * 10_000 + 1e-9) / 100:.2f}%"


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
