"""A colour and a marker for each loop, the same in every figure of every run.

No two loops of a run share a marker, so colour is never needed to tell them apart.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

# Okabe and Ito's palette for colour-blind readers, without the yellow, which fades on white.
_BLUE, _VERMILION, _GREEN, _ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
_SKY, _PURPLE, _BLACK = "#56B4E9", "#CC79A7", "#000000"
_HUES = (_BLUE, _VERMILION, _GREEN, _ORANGE, _SKY, _PURPLE)
# Sizes in points at which the shapes look equally heavy.
_SHAPES = {
    "o": 4.6,
    "s": 4.2,
    "^": 5.0,
    "v": 5.0,
    "D": 3.9,
    "P": 5.2,
    "X": 5.2,
    "*": 6.8,
    "<": 5.0,
    ">": 5.0,
    "p": 5.2,
    "d": 4.8,
}
_HALVES = ("left", "top", "right", "bottom")

# A loop's place here fixes its look in published figures: only append. The first twelve are solid.
_COMMON_LOOPS = """
    pause spin futex sched_yield sleep=50us sleep=1ms pause:2us+futex pause:20us+futex
    umwait.c01 umwait.c02 mwaitx wfe
    isb arm_yield sb wfet=10us mfence tpause.c01=1us isb:2us+futex isb:20us+futex
    tpause.c02=1us sleep=0 select0 sleep.tick=15.6ms
    pause:1us+futex pause:5us+futex pause:10us+futex pause:50us+futex pause:100us+futex pause:1ms+futex
    crossbeam parking_lot std-condvar std-park pthread-cond intel-backoff
    spin:100x+sleep=0:1x spin:1000x+sleep=0:1x spin:10000x+sleep=0:1x spin:100000x+sleep=0:1x
    pause:10us+sched_yield:1x pause:1000x+sched_yield:1x isb:10us+sched_yield:1x isb:1000x+sched_yield:1x
    isb:1us+futex isb:5us+futex isb:10us+futex isb:50us+futex isb:100us+futex isb:1ms+futex
    mpich=1000 pause=8 pause=1..64 sleep=1us sleep=10us sleep=100us
""".split()  # noqa: SIM905


@dataclass(frozen=True)
class LoopStyle:
    colour: str
    shape: str
    fill: str
    other_half: str

    def marker(self, hollow: bool = False) -> dict[str, Any]:
        """Keyword arguments of a `Line2D`. A hollow marker keeps a tint of the half that tells it apart."""
        pale = "white" if self.fill == "full" else (self.colour, 0.2)
        return {
            "marker": self.shape,
            "markersize": _SHAPES[self.shape],
            "fillstyle": self.fill,
            "markerfacecolor": pale if hollow else self.colour,
            "markerfacecoloralt": "white" if hollow else self.other_half,
            "markeredgecolor": self.colour,
            "markeredgewidth": 0.7,
        }


def _common_styles() -> dict[str, LoopStyle]:
    colours = (_BLUE, _BLACK, _VERMILION, _GREEN, _ORANGE, _PURPLE, _SKY)
    markers = product(("full", *_HALVES), _SHAPES)
    return {
        loop: LoopStyle(colours[index % len(colours)], shape, fill, "white")
        for index, (loop, (fill, shape)) in enumerate(zip(_COMMON_LOOPS, markers, strict=False))
    }


_COMMON_STYLES = _common_styles()
_SPARE_MARKERS = list(product(_HALVES, _SHAPES))


def loop_styles(loops: Sequence[str]) -> dict[str, LoopStyle]:
    """Any other loop is half black, and looks as its name's checksum says.

    If two of those draw the same marker, the later name takes the next free one and keeps its colour.
    """
    styles = {}
    taken: set[int] = set()
    count = len(_SPARE_MARKERS)
    for loop in sorted(set(loops)):
        if loop in _COMMON_STYLES:
            styles[loop] = _COMMON_STYLES[loop]
            continue
        hue, first = divmod(zlib.crc32(loop.encode(errors="replace")), count)
        candidates = ((first + step) % count for step in range(count))
        index = next((candidate for candidate in candidates if candidate not in taken), first)
        taken.add(index)
        fill, shape = _SPARE_MARKERS[index]
        styles[loop] = LoopStyle(_HUES[hue % len(_HUES)], shape, fill, _BLACK)
    return {loop: styles[loop] for loop in loops}
