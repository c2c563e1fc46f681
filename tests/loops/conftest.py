"""These tests also run on the Arm64 binary, under the emulator that SPINWATT_TEST_RUNNER names."""

import functools
import json
import os

import pytest


@pytest.fixture(scope="session")
def run(spinwatt):
    return functools.partial(spinwatt, wrapper=os.environ.get("SPINWATT_TEST_RUNNER", "").split())


@pytest.fixture(scope="session")
def listed(run):
    return {entry["name"]: entry for entry in json.loads(run("loops", "--json").stdout)}
