"""What a reader must know about a kind of number, wherever it is shown."""

import polars as pl

from spinwatt.present.cells import filled
from spinwatt.words import listed, sockets_text

SIMULATED = "SIMULATED energy: a model, not a measurement"
SPINNING_WAKER = (
    "Each waker spins, in the controls too, so the package stays awake and net joules leave out most of what "
    "a futex_wake costs the waker."
)
NET_OF_IDLE = "Energy is net of idle, so it includes waking the package."


def simulation_warning(frame: pl.DataFrame) -> str:
    """Empty if no row's energy is simulated."""
    if "meter" in frame:
        simulated = frame["meter"].eq_missing("simulated")
    else:
        simulated = frame["flags"].fill_null("").str.split(";").list.contains("simulated")
    if not simulated.any():
        return ""
    return SIMULATED if simulated.all() else "SIMULATED energy in the runs marked (simulated)"


def sockets_note(frame: pl.DataFrame) -> list[str]:
    if not filled(frame, ["sockets"]):
        return []
    sums = frame.drop_nulls("sockets").partition_by("sockets", maintain_order=True)
    texts = [
        sockets_text(rows["sockets"][0])
        + (f" in {listed(rows['group'].unique(maintain_order=True), 4)}" if len(sums) > 1 else "")
        for rows in sums
    ]
    return [f"Power is that of {'; of '.join(texts)}."]


def energy_caveats(experiment: str, frame: pl.DataFrame) -> list[str]:
    if experiment == "wake" and filled(frame, ["net_watts_per_waiter"]) and "spin" in frame["waker"]:
        return [SPINNING_WAKER]
    if experiment in ("neighbor", "pool") and filled(frame, ["joules_per_task"]):
        return [NET_OF_IDLE]
    return []
