"""Compiles LaTeX and reads the page back."""

import re
import shutil
import subprocess

from support.command import require


def run_tool(*command, timeout=120, **options):
    require(shutil.which(command[0]), f"needs {command[0]}")
    done = subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=timeout, **options
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    return done.stdout


def compiled(body, folder, preamble=""):
    """The text of a page 7 inches wide, into which everything must fit."""
    page = r"\documentclass{article}\usepackage{booktabs}\textwidth=7in \oddsidemargin=-0.25in "
    (folder / "paper.tex").write_text(f"{page}{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}\n")
    log = run_tool("pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex", cwd=folder)
    assert not re.search("Overfull|too large|multiply defined", log), log
    return " ".join(run_tool("pdftotext", "-layout", "paper.pdf", "-", cwd=folder).split())
