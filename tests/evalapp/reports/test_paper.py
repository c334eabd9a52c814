"""The LaTeX export, compiled."""

import re
import shutil
import subprocess

import pytest

from evalapp.reports import write_report
from tests.panels import awkward_report
from tests.servers import missing


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        missing("REQUIRE_LATEX", "no pdflatex or pdftotext: install TeX Live and Poppler")
    folder = tmp_path_factory.mktemp("paper")
    return write_report(awkward_report(folder), folder, only=["latex.zip"]).parent


def compiled(folder, names, options=""):
    """The text of an article that holds these files, none of which may overflow its page."""
    start = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,longtable}}"
    inputs = [rf"\input{{latex/{name}}}" for name in names]
    body = [r"\begin{document}", *inputs, r"See Table~\ref{tab:abx_conditions}.\end{document}"]
    (folder / "paper.tex").write_text("\n".join([start, *body]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    for _ in range(2):  # longtable settles its widths in a second run
        done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    assert re.findall(r"Overfull \\[hv]box.*|Float too large.*", done.stdout) == []
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=folder, encoding="utf-8")
    return " ".join(text.split())


def test_latex_compiles_and_nothing_is_wider_than_the_text(folder):
    text = compiled(folder, sorted(path.name for path in folder.glob("latex/*.tex")))
    assert text.count("Includes simulated listeners.") > 10
    for printed in ("≈", "♯", "≤", "(musical keyboard)", "(U+65E5)", "50% &", "1/2"):
        assert printed in text


def test_a_paper_in_two_columns_takes_the_main_tables(folder):
    names = ["mushra_conditions", "abx_conditions", "ranking_metrics", "preference_scores"]
    assert "See Table 2." in compiled(folder, names, "twocolumn")
