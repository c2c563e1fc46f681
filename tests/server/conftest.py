"""A shell in each emulated machine. A machine boots once, when a test first uses it."""

from contextlib import closing

import pytest
from server.guest import Guest
from server.machines import MACHINES
from support.command import BINARY
from support.server import Shell


def shell_in(name):
    @pytest.fixture(name=name, scope="session" if name == "server" else "module")
    def fixture(tmp_path_factory):
        with closing(Guest(MACHINES[name], BINARY)) as guest:
            yield Shell(guest, tmp_path_factory)

    return fixture


server, dies, isolated, arm = map(shell_in, ["server", "dies", "isolated", "arm"])
