"""A meter that only root may read: the question on a terminal, the real sudo, and who owns the files."""

import os
import pty
import shutil
import subprocess
import sysconfig

import pytest
from support.command import BINARY, REPOSITORY, environment, require
from support.measured import ONE_CELL, SHORT, manifest
from support.testbed import NOBODY, bed, zone  # noqa: F401

DROP_ROOT = f"setpriv --reuid {NOBODY} --regid {NOBODY} --clear-groups"
SEARCH = ("tune", "--time", "8s", "--window", "20ms", "--settle", "5ms", "--no-figures")


def owners(folder):
    return {(path.lstat().st_uid, path.lstat().st_gid) for path in [folder, *folder.rglob("*")]}


@pytest.mark.slow
def test_what_root_makes_for_a_sudo_user_is_that_users(spinwatt, tmp_path):
    require(os.geteuid() == 0, "giving files away needs root")
    args = [arg for arg in (*SHORT, *ONE_CELL) if arg != "--no-analyze"]
    spinwatt("measure", *args, cwd=tmp_path, env={"SUDO_UID": 4321, "SUDO_GID": 8765})
    assert list(tmp_path.glob("runs/*/results/report.html"))
    assert owners(tmp_path / "runs") == {(4321, 8765)}
    assert tmp_path.stat().st_uid == 0


@pytest.mark.slow
def test_a_search_that_root_makes_for_a_sudo_user_is_that_users(spinwatt, tmp_path):
    require(os.geteuid() == 0, "giving files away needs root")
    spinwatt(*SEARCH, cwd=tmp_path, env={"SUDO_UID": 4321, "SUDO_GID": 8765})
    assert list(tmp_path.glob("runs/*/results/answer.json")) and owners(tmp_path / "runs") == {(4321, 8765)}


def at_a_terminal(bed, answer, *words, **env):  # noqa: F811
    """Runs spinwatt as a user who may not read the meter. Returns its exit status and the screen."""
    require(shutil.which("sudo") and shutil.which("setpriv"), "needs sudo and setpriv")
    binary, sudoers = shutil.copy(BINARY, bed.folder), bed.folder / "sudoers"
    # In force only inside the testbed's own mount namespace.
    sudoers.write_text(f"Defaults !fqdn, !use_pty\n#{NOBODY} ALL=(root) NOPASSWD:SETENV: {binary}\n")
    sudoers.chmod(0o440)
    as_user = f'mount --bind sudoers /etc/sudoers && exec {DROP_ROOT} "$@"'
    command = [binary, *words, "--meter", "auto", "--out", bed.out]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{answer}\n".encode())
    done = subprocess.run(
        [*bed.wrapper(zone("0", "package-0", 50, root_only=True)), "sh", "-c", as_user, "sh", *command],
        cwd=bed.folder,
        env=environment(SPINWATT_LOCK=bed.folder / "lock", **env),
        stdin=terminal,
        stderr=terminal,
        timeout=60,
    )
    screen = os.read(keyboard, 4096).decode()
    os.close(terminal)
    os.close(keyboard)
    assert "energy_uj" in screen and "under sudo now?" in screen
    return done.returncode, screen


@pytest.mark.parametrize("answer", ["y", "n"])
def test_a_terminal_is_asked_whether_to_use_sudo(bed, answer):  # noqa: F811
    status, screen = at_a_terminal(bed, answer, "measure", *SHORT, *ONE_CELL)
    if answer == "y":
        assert status == 0, screen
        assert bed.manifest()["meter"] == "powercap" and owners(bed.out) == {(NOBODY, NOBODY)}
    else:
        assert status == 1 and not bed.out.exists()


@pytest.mark.slow
def test_a_search_asks_once_and_measures_under_sudo(bed):  # noqa: F811
    # The tests' own Python may lie in root's home, so the system's borrows its packages.
    packages = f"{sysconfig.get_path('purelib')}:{REPOSITORY / 'analysis'}"
    env = {"SPINWATT_PYTHON": "/usr/bin/python3", "PYTHONPATH": packages}
    probe = [*DROP_ROOT.split(), "env", env["SPINWATT_PYTHON"], "-c", "import spinwatt.cli"]
    if subprocess.run(probe, cwd="/", env=environment(**env), capture_output=True).returncode:
        pytest.skip("another user has no Python that can import this checkout")
    status, screen = at_a_terminal(bed, "y", *SEARCH, **env)
    assert status == 0 and screen.count("under sudo now?") == 1, screen
    assert manifest(bed.out / "confirm")["meter"] == "powercap" and owners(bed.out) == {(NOBODY, NOBODY)}
