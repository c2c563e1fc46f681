"""Wraps text by characters, for the terminal and for LaTeX cells."""

import textwrap

from spinwatt.present.escape import plain


def wrap(text: str, width: int) -> list[str]:
    """A hyphen is no place to break: it belongs to a flag or a loop's name."""
    return textwrap.wrap(plain(text), width, break_on_hyphens=False) or [""]
