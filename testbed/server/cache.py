"""Folders that are made once, and are named after all that they were made from."""

import fcntl
import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path


def cached(name: str, inputs: object, make: Callable[[Path], None]) -> Path:
    """The folder that `make` fills for these inputs. One whose making was cut short is never used."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "spinwatt-server"
    folder = home / f"{name}-{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    home.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(folder)
    return folder
