"""Whatever is made under `sudo` belongs to the user who called it."""

import os
from contextlib import suppress
from pathlib import Path


def give_to_sudo_user(*paths: Path) -> None:
    user, group = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if os.geteuid() == 0 and user.isdecimal() and group.isdecimal():
        for path in paths:
            # A file system that maps root to nobody refuses this, and the results are still good.
            with suppress(OSError):
                os.lchown(path, int(user), int(group))
