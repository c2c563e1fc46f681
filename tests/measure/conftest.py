import itertools

import pytest
from support.measured import SHORT


@pytest.fixture
def measure(spinwatt, tmp_path):
    """Measures briefly into a new folder, and returns it. Later flags override the short defaults."""
    numbers = itertools.count()

    def run(*args, **options):
        out = tmp_path / f"run-{next(numbers)}"
        spinwatt("measure", *SHORT, *args, "--out", out, **options)
        return out

    return run
