"""Wraps text by characters, for the terminal and for LaTeX cells."""

import re
import textwrap

from spinwatt.present.escape import plain


def wrap(text: str, width: int) -> list[str]:
    """A hyphen is no place to break: it belongs to a flag or a loop's name."""
    return textwrap.wrap(plain(text), width, break_on_hyphens=False) or [""]


def wrap_name(text: str, width: int) -> list[str]:
    """A loop or a label also breaks after a stage of its chain, or a folder of its path."""
    pattern = rf".{{1,{width}}}$|.{{0,{width - 1}}}[ +/]|.{{{width}}}"
    return [line.strip() for line in re.findall(pattern, plain(text))] or [""]
