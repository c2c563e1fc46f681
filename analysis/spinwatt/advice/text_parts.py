"""What the printed answers of `advise` and `tune` share."""

from spinwatt.model.columns import column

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


def percent(share: float | None) -> str:
    # Rounded down, so that a loop that missed never reads as 100%.
    return "-" if share is None else f"{int(share * 10_000 + 1e-9) / 100:.2f}%"


def aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
