"""Reads back what a matplotlib figure shows."""

from itertools import combinations

import pytest
from matplotlib.text import Text
from spinwatt.present.drawing.loop_style import loop_styles


def drawn_texts(figure):
    """Each text that ends up on the page, with its box."""
    found, draw = [], Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            found.append((text.get_text(), text.get_window_extent(renderer)))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", record)
        figure.draw_without_rendering()
    return found


def words(figure):
    return [text.get_text().replace("\n", " ") for text in figure.findobj(Text)]


def marks(axes, loop):
    """The (x, y, hollow) of a loop's markers."""
    style = loop_styles([loop])[loop]
    return [
        (x, y, line.get_markerfacecolor() != style.colour)
        for line in axes.lines
        if (line.get_marker(), line.get_markeredgecolor()) == (style.shape, style.colour)
        for x, y in line.get_xydata()
    ]


def assert_legible(figures):
    for name, figure in figures.items():
        texts = drawn_texts(figure)
        assert texts
        # A text's box includes the room for ascenders and descenders, which may touch.
        inked = [(text, box.padded(-1)) for text, box in texts]
        assert not [(name, a, b) for (a, one), (b, other) in combinations(inked, 2) if one.overlaps(other)]
        page = figure.bbox
        assert not [
            (name, text) for text, box in inked if not (page.contains(*box.min) and page.contains(*box.max))
        ]
