"""What `queue` and `barrier` share: threads that wait on one word, and the words for who does best."""

from collections.abc import Callable, Iterator, Mapping

import polars as pl

from spinwatt.derive.verdicts import CARRIED, ranking
from spinwatt.derive.windows import KEPT
from spinwatt.experiments.open_loop import LoadFlags
from spinwatt.model.flags import Flag, Flags, has_flag, joined_flags
from spinwatt.model.words import Row, listed
from spinwatt.present.verdicts import leader_text


class TogetherFlags:
    lost_wakeup = Flag(
        "A thread did not answer a wakeup within two seconds, so the loop lost it or the thread got no CPU.",
        "If that happens again on a quiet host, report it.",
        after=Flags.firmware_stall,
    )


def with_load_judged(windows: pl.DataFrame, failure: Flag, is_short: pl.Expr | bool = False) -> pl.DataFrame:
    """Flags every window of a cell that failed in any round: the others would only be the lucky ones."""
    has_failed = (KEPT & has_flag(failure, TogetherFlags.lost_wakeup)).any().over("cell")
    return windows.with_columns(
        joined_flags("flags", LoadFlags.load_not_carried.where(has_failed | is_short))
    )


def with_total(cells: pl.DataFrame, windows: pl.DataFrame, name: str) -> pl.DataFrame:
    """Over all of a cell's windows, even those that no estimate uses."""
    return cells.join(windows.group_by("cell").agg(pl.col(name).sum()), on="cell")


def leaders(
    block: pl.DataFrame, where: str, titles: Mapping[str, str], facts: Callable[[Row], str], failed: str
) -> Iterator[str]:
    """One finding: who leads in each metric of `titles`, with the `facts` of each loop that does.

    `failed` says what went wrong in a cell that did not carry its load.
    """
    short = listed(block.filter(~CARRIED)["loop"], 4)
    ranked = {title: found for name, title in titles.items() if (found := ranking(block, name))}
    if not ranked:
        yield from [f"{where}, {failed} with {short}, so no loop is ranked"] if short else []
        return
    sentences, described = [], set()
    for title, each in ranked.items():
        loop = each.best["loop"]
        parts = [leader_text(each, title)] if len(block.filter(CARRIED)) > 1 else []
        parts += [f"with {loop}, {facts(each.best)}"] if loop not in described else []
        described.add(loop)
        sentences += [": ".join(parts)] if parts else []
    text = f"{where}, {'. At that load '.join(sentences)}"
    yield f"{text}. Left out, since {failed}: {short}" if short else text
