"""Fixtures for every test: the real binary, the recorded files, and an honest way to skip."""

import os

import pytest
from hypothesis import settings
from support.command import RECORDED, Spinwatt, require

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_host_lock(tmp_path_factory):
    """Tests neither block a real measurement nor wait for one."""
    os.environ["SPINWATT_LOCK"] = str(tmp_path_factory.mktemp("lock") / "spinwatt.lock")


@pytest.fixture(scope="session")
def spinwatt():
    return Spinwatt()


@pytest.fixture(scope="session")
def recorded():
    require(RECORDED.is_dir(), "needs the recorded files in ../shared/recorded")
    return RECORDED
