import io
import re
import sys

import pytest
from spinwatt import present


@pytest.mark.parametrize(("terminal", "widest"), [(40, 80), (80, 80), (200, 100)])
def test_summaries_fit_the_terminal(analysed, compared, monkeypatch, terminal, widest):
    monkeypatch.setenv("COLUMNS", str(terminal))
    texts = [
        present.terminal_summary(analysed(run)) for run in ("default", "classics", "awkward", "swept", "idle")
    ]
    texts.append(present.comparison_summary(compared("broadwell", "skylake", "awkward")))
    assert widest - 5 < max(len(line) for text in texts for line in text.splitlines()) <= widest


def test_a_row_gives_latency_cpu_share_watts_and_joules_even_in_80_columns(analysed, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    block = present.terminal_summary(analysed("default")).split("\n10k/s:")[1].split("\n\n")[0]
    row = re.search(r"^pause +(\d+) ns +\d+ ns +([\d.]+)% +([\d.]+) W +([\d.]+) ± \S+ uJ +\*$", block, re.M)
    assert [float(number) for number in row.groups()] == pytest.approx([110, 100, 2.4, 240], rel=0.05)


def test_unresolved_values_are_marked_and_explained(analysed):
    text = present.terminal_summary(analysed("noisy"))
    assert text.count(" W?") == analysed("noisy").tables["wake"]["flags"].str.contains("unresolved").sum() > 0
    assert "? Unresolved" in text


def test_missing_energy_has_no_columns(analysed):
    table = present.terminal_summary(analysed("no_energy")).split("Findings")[0]
    assert "Waiter CPU" in table and "power" not in table


def test_every_table_of_a_simulated_run_says_so_and_claims_are_scored(analysed):
    text = present.terminal_summary(analysed("classics"))
    assert text.count("SIMULATED") == 1 + len(re.findall("^-{20}", text, re.M)) == 6
    assert re.search("^holds +A poller that spins", text, re.M)


def test_a_label_cannot_send_commands_to_the_terminal(analysed, compared):
    for text in (
        present.terminal_summary(analysed("awkward")),
        present.comparison_summary(compared("broadwell", "awkward")),
    ):
        assert "[U+001B][31m" in text
        assert all(line.isprintable() for line in text.split("\n"))


def test_a_terminal_without_unicode_gets_ascii(analysed, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    text = present.terminal_summary(analysed("classics"))
    assert text.isascii() and "+/-" in text
