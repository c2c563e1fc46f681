import io
import re
import sys
from dataclasses import replace

import polars as pl
import pytest
from spinwatt import Finding, load, present
from spinwatt.present.terminal import MOST_LINES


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
    block = present.terminal_summary(analysed("default")).split("cost (10k/s,")[1].split("\n\n")[0]
    row = re.search(r"^pause +(\d+) ns +\d+ ns +([\d.]+)% +([\d.]+) W +([\d.]+) ± \S+ uJ +\*$", block, re.M)
    assert [float(number) for number in row.groups()] == pytest.approx([110, 100, 2.4, 240], rel=0.05)


def test_unresolved_values_are_marked_and_explained(analysed):
    text = present.terminal_summary(analysed("noisy"), show_all=True)
    assert text.count(" W?") == analysed("noisy").tables["wake"]["flags"].str.contains("unresolved").sum() > 0
    assert "? Unresolved" in text


def test_missing_energy_has_no_columns(analysed):
    table = present.terminal_summary(analysed("no_energy")).split("\n\n")[2]
    assert "Waiter CPU" in table and "power" not in table


def test_every_table_of_a_simulated_run_says_so_and_claims_are_scored(analysed):
    text = present.terminal_summary(analysed("classics"), show_all=True)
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
    text = present.terminal_summary(analysed("classics"), show_all=True)
    assert text.isascii() and "+/-" in text


def words(text):
    return " ".join(text.replace("\\\n", "").split())


@pytest.mark.parametrize("columns", [80, 100])
@pytest.mark.parametrize("run", ["default", "classics", "many_loops", "swept"])
def test_the_answer_leads_on_one_screen_and_all_prints_the_rest(analysed, monkeypatch, run, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    results = analysed(run)
    short, whole = present.terminal_summary(results), present.terminal_summary(results, show_all=True)
    _, findings, table, *_, weaknesses, _ = short.split("\n\n")
    assert len(short.splitlines()) <= MOST_LINES and words(findings).startswith(
        f"Findings - {results.findings[0].text}"
    )
    assert table.startswith("Published claims" if run == "classics" else "Wakeup latency and cost")
    assert words(weaknesses).startswith(f"What weakens these results - {results.weaknesses[0].text}")
    assert "--all" not in whole
    assert all(each.text in words(whole) for each in (*results.findings, *results.weaknesses))
    sentences = [each.text.removesuffix(each.command or "") for each in results.findings]
    if left_out := sum(text not in words(short) for text in sentences):
        assert f"{left_out} more finding" in words(short)


def test_a_long_command_does_not_push_the_findings_out(analysed):
    command = "spinwatt measure" + " --loop pause" * 256
    findings = [*analysed("smallest").findings, Finding("wake", f"To decide: {command}", command)]
    results = replace(analysed("smallest"), findings=findings)
    short = words(present.terminal_summary(results))
    assert findings[0].text in short and "To decide: The command is long" in short
    assert command in words(present.terminal_summary(results, show_all=True))


def test_a_front_that_is_too_long_is_shown_from_end_to_end(analysed):
    wake = analysed("many_loops").tables["wake"].with_columns(pareto=True)
    table = present.terminal_summary(replace(analysed("many_loops"), tables={"wake": wake})).split("\n\n")[2]
    loops = re.findall(r"^(\S+) .* \*\w*$", table, re.M)
    assert (len(loops), loops[0], loops[-1]) == (16, wake["loop"][0], wake["loop"][-1])


def test_a_small_run_is_shown_whole(analysed):
    assert present.terminal_summary(analysed("smallest")) == present.terminal_summary(
        analysed("smallest"), True
    )


def test_a_long_table_keeps_the_loops_on_the_front(analysed):
    results, front = analysed("many_loops"), ["pause", "umwait.c01", "umwait.c02"]
    wake = results.tables["wake"].with_columns(pareto=pl.col("loop").is_in(front))
    table = present.terminal_summary(replace(results, tables={"wake": wake})).split("\n\n")[2]
    assert re.findall(r"^(\S+) .* \*\w*$", table, re.M) == front
    assert f"{len(results.tables['wake']) - 16} more table rows" in words(present.terminal_summary(results))


@pytest.mark.parametrize("columns", [80, 100])
def test_a_real_classics_run_fits_and_says_which_cpus_a_claim_needs(recorded, monkeypatch, columns):
    monkeypatch.setenv("COLUMNS", str(columns))
    text = present.terminal_summary(load(recorded / "runs" / "skylake-vm-classics"))
    assert len(text.splitlines()) <= MOST_LINES
    assert len(re.findall("^(holds|does not hold|cannot be tested here)  ", text, re.M)) == 18
    assert "throughput at 32 threads. (Needs 32 CPUs.)" in words(text)


def test_only_the_claims_that_the_plan_could_test_are_listed(analysed, tmp_path):
    results = analysed("skylake")
    present.write_results(results, tmp_path, with_figures=False)
    claims = results.tables["claims"]
    assert len(claims) == 18
    assert claims.filter("in_plan")["claim_id"].to_list() == ["pause_before_skylake", "pause_on_skylake"]
    for text in (words(present.terminal_summary(results, True)), (tmp_path / "report.html").read_text()):
        assert "Of 2 claims from the classic studies that this plan covers, 1 holds" in text
        assert "On Skylake a pause" in text and "A poller" not in text and "Sleep(" not in text
