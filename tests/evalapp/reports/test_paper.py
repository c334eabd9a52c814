"""The LaTeX export, compiled."""

import re
import shutil
import subprocess

from evalapp.reports import write_report
from tests.panels import awkward_report
from tests.servers import missing


def test_latex_compiles_and_nothing_is_wider_than_the_text(tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        missing("REQUIRE_LATEX", "no pdflatex or pdftotext: install TeX Live and Poppler")
    write_report(awkward_report(tmp_path), tmp_path, only=["latex.zip"])
    inputs = [rf"\input{{latex/{path.name}}}" for path in sorted(tmp_path.glob("latex/*.tex"))]
    start = r"\documentclass{article}\usepackage{booktabs,longtable}\begin{document}"
    end = r"See Table~\ref{tab:abx_conditions}.\end{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *inputs, end]))
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    for _ in range(2):  # longtable settles its widths in a second run
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout[-1500:]
    assert re.findall(r"Overfull \\hbox.*", done.stdout) == []
    text = subprocess.check_output(["pdftotext", "paper.pdf", "-"], cwd=tmp_path, encoding="utf-8")
    text = " ".join(text.split())
    assert text.count("Includes simulated listeners.") > 10
    for printed in ("≈", "♯", "≤", "(musical keyboard)", "(U+65E5)", "50% &", "1/2"):
        assert printed in text
    assert re.search(r"See Table \d+\.", text)
