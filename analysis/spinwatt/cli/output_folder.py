"""Output is made in a hidden folder and moved into place when whole, so no reader sees half of it."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spinwatt.model.errors import BadInput
from spinwatt.run.ownership import give_to_sudo_user

RECORD = ".spinwatt-compare.json"
"""The files that the last `compare` wrote, with their hashes: the only ones that the next may replace."""


@contextmanager
def replaced_whole(folder: Path) -> Iterator[Path]:
    """For a folder that holds nothing but derived files."""
    if folder.is_symlink() or (folder.exists() and not folder.is_dir()):
        raise BadInput(f"{folder} is not a plain folder, so it is not replaced: move it away")
    with _staging(folder.parent) as staging:
        yield staging
        give_to_sudo_user(staging, *staging.rglob("*"))
        old = staging.with_name("old")
        try:
            if folder.exists():
                folder.rename(old)
            staging.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)


def set_aside_if_stale(folder: Path, source: Path) -> None:
    """Results that are older than their run must not pass for its results."""
    with suppress(OSError):
        if folder.stat().st_mtime < source.stat().st_mtime:
            folder.rename(folder.with_name(f"{folder.name}.outdated-{folder.stat().st_mtime:.0f}"))


@contextmanager
def merged_into(folder: Path) -> Iterator[Path]:
    """For a folder that may hold the user's files too, or edited copies of ours. Those are never touched."""
    made = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError) as error:
        raise BadInput(f"--out {folder} is not a folder") from error
    try:
        with _staging(folder) as staging:
            yield staging
            give_to_sudo_user(*made, *staging.rglob("*"))
            _merge(staging, folder)
    except BaseException:
        for each in made:
            with suppress(OSError):
                each.rmdir()
        raise


def _merge(staging: Path, folder: Path) -> None:
    new = {
        str(path.relative_to(staging)): _digest(path) for path in sorted(staging.rglob("*")) if path.is_file()
    }
    ours = _unchanged_files(folder)
    for name in new:
        target = folder / name
        is_taken = os.path.lexists(target) and name not in ours and _digest(target) != new[name]
        parents = [folder / parent for parent in Path(name).parents[:-1]]
        blocked = [each for each in parents if os.path.lexists(each) and not each.is_dir()]
        if is_taken or blocked:
            raise BadInput(
                f"{(blocked or [target])[0]} is in the way: compare did not write it, or it was "
                "changed since. Move it, or choose another --out"
            )
    for name in ours:
        (folder / name).unlink()
    (staging / RECORD).write_text(json.dumps(new, indent=0))
    # The record goes first, so that a compare that is stopped here can be run again.
    for name in (RECORD, *new):
        if not (parent := (folder / name).parent).is_dir():
            parent.mkdir(parents=True)
            give_to_sudo_user(parent)
        (staging / name).replace(folder / name)


def _unchanged_files(folder: Path) -> set[str]:
    try:
        recorded = dict(json.loads((folder / RECORD).read_text()))
    except (OSError, ValueError, TypeError):
        return set()
    inside = [name for name in map(str, recorded) if folder.resolve() in (folder / name).resolve().parents]
    return {name for name in inside if (digest := _digest(folder / name)) and digest == recorded.get(name)}


def _digest(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() and not path.is_symlink() else None


@contextmanager
def _staging(parent: Path) -> Iterator[Path]:
    try:
        scratch = Path(tempfile.mkdtemp(prefix=".spinwatt-partial-", dir=parent))
    except OSError as error:
        raise OSError(f"cannot write in {parent}: {error.strerror}") from error
    try:
        # Made apart from the scratch folder, which only its owner may read.
        (scratch / "new").mkdir()
        yield scratch / "new"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
