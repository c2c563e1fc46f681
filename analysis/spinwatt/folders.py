"""Opens either kind of folder that spinwatt writes: a run's or a comparison's."""

import os
from pathlib import Path
from typing import Any

from spinwatt import analysis
from spinwatt.model.errors import BadInput
from spinwatt.run.stored_comparison import holds_a_comparison, read_comparison


# `Any` stands for `Compared`, so that typed code which opens only runs need not rule that out.
def load(path: str | os.PathLike[str], *, strict: bool = False) -> analysis.Results | Any:
    """Gives the `Results` of the run at `path`, or the `Compared` of a comparison. It writes nothing.

    With `strict`, windows flagged as noisy are left out. Raises `BadInput`, naming the file and the
    cause, if the folder is damaged or of a newer format.
    """
    if not holds_a_comparison(Path(path)):
        return analysis.load(path, strict=strict)
    compared = read_comparison(Path(path))
    if strict and not compared.strict:
        raise BadInput(f"{path} was compared without --strict: run spinwatt compare again with it")
    return compared
