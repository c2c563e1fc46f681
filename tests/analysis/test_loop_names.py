"""What the analysis reads out of a loop's name."""

import pytest
from spinwatt.model.loop_names import first_budget, parts_of, runtime_of


@pytest.mark.parametrize(
    ("loop", "budget"),
    [
        ("pause:2us+futex", ("pause:*+futex", 2000, None)),
        ("pause=1..16:9x+sched_yield:1x+futex", ("pause=1..16:*+sched_yield:1x+futex", None, 9)),
        ("(pause:256x+sched_yield:1x):1.5ms+futex", ("(pause:256x+sched_yield:1x):*+futex", 1.5e6, None)),
        ("(pause:256x+sched_yield:1x):3x+futex", (None, None, None)),
        ("(pause:256x+sched_yield:1x)", (None, None, None)),
        ("like=libgomp", (None, None, None)),
        ("plugin=./a:1x+b.so", (None, None, None)),
    ],
)
def test_a_family_varies_the_budget_of_the_first_stage_or_group(loop, budget):
    assert first_budget(loop) == budget


def test_groups_and_paths_stay_whole():
    parts = ["((spin:1x+isb:1x):2x+futex:1us):1ms", "spin:1x", "plugin=./(a+like=go"]
    assert parts_of("+".join(parts)) == parts
    assert [runtime_of("+".join(parts)), runtime_of("spin:1x+like=go")] == [None, "go"]
