import csv
import io
import json
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from evalapp import methods
from evalapp.cli import main
from evalapp.errors import EvalappError
from evalapp.reports import EXPORTS, build_report, export_bytes, read_results, write_report
from tests.panels import ERROR, answers, report_on, saved

TEXTS = ["=1+1", "<b>", "50% & $x_1", "<r>$\\frac$</r>"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A report whose comments, trials and listeners are all named to cause trouble."""
    rows, folder = answers("semantic", 4, 4, 1), tmp_path_factory.mktemp("hostile")
    for column in ("participant", "trial"):
        rows[column] = rows[column].map(dict(zip(rows[column].unique(), TEXTS, strict=True)))
    report = report_on(rows.assign(comment=rows["trial"], part="../<i>", scale="a/b:c"), folder)
    return write_report(report, folder / "out").parent


def test_text_stays_text_in_html_json_and_figures(hostile):
    page = (hostile / "report.html").read_text(encoding="utf-8")
    assert "<td>&lt;b&gt;</td>" in page
    assert "<td>50% &amp; $x_1</td>" in page
    assert "<script" not in page
    assert "../<i>" not in page
    assert set(
        json.loads((hostile / "report.json").read_bytes())["participants"]["included"]
    ) == set(TEXTS)
    (figure,) = hostile.glob("figures/*_ratings.svg")
    assert set(TEXTS) <= set(ElementTree.parse(figure).getroot().itertext())
    assert figure.with_suffix(".png").read_bytes().startswith(b"\x89PNG")
    assert {path.name for path in hostile.parent.iterdir()} == {"out", "table.csv"}


def test_text_stays_text_in_spreadsheets(hostile):
    book = openpyxl.load_workbook(hostile / "report.xlsx")
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert set(TEXTS) <= {cell.value for cell in cells}
    assert all(cell.data_type != "f" for cell in cells)
    for path in hostile.rglob("*.csv"):
        rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig")))
        assert not any(cell.startswith("=") for row in rows for cell in row)
    assert set(read_results(hostile / "answers.csv").table["comment"]) == set(TEXTS)


def test_text_stays_text_in_latex(hostile):
    (table,) = hostile.glob("latex/*comments.tex")
    text = table.read_text(encoding="utf-8")
    assert r"50\% \& \$x\_1 \\" in text
    assert r"\textless{}r\textgreater{}\$\textbackslash{}frac\$" in text


def test_the_dictionary_explains_every_column(hostile):
    dictionary = pd.read_csv(hostile / "tables/dictionary.csv")
    assert list(dictionary["column"]) == list(pd.read_csv(hostile / "answers.csv"))
    assert dictionary["meaning"].notna().all()


def test_exported_answers_read_back_to_the_same_results(tmp_path):
    rows = pd.concat(answers(name, 4, 3, 3).assign(method=name) for name in methods.NAMES)
    rows["similarity"] = -rows[ERROR].round(1)
    rows.loc[(rows["participant"] == "S2") & (rows["stimulus"] == "reference"), "rating"] = 50
    first = report_on(rows, tmp_path, larger_is_closer=["similarity"], good="high")
    (tmp_path / "table.csv").write_bytes(export_bytes(first, "answers.csv"))
    second = build_report(read_results(tmp_path / "table.csv"))
    assert first.parts[methods.NAMES.index("mushra")].excluded.keys() == {"S2"}
    assert export_bytes(second, "report.json") == export_bytes(first, "report.json")


def test_each_download_is_what_its_name_says(tmp_path):
    report = report_on(answers("abx", 2, 1, 2).drop(columns=ERROR), tmp_path)
    members = {
        name: zipfile.ZipFile(io.BytesIO(export_bytes(report, name))).namelist()
        for name in EXPORTS
        if name.endswith(".zip")
    }
    assert members["figures.zip"] == ["abx_conditions.svg", "abx_conditions.png"]
    assert {"answers.csv", "dictionary.csv", "abx_listeners.csv"} <= set(members["tables.zip"])
    assert {"methods.tex", "abx_listeners.tex"} <= set(members["latex.zip"])


def test_a_report_replaces_an_earlier_one_and_nothing_else(tmp_path):
    out = tmp_path / "out"
    write_report(report_on(answers("ranking", 1, 1).drop(columns=ERROR), tmp_path), out)
    (out / "tables/mine.csv").write_text("kept")
    empty = report_on(answers("ranking")[:0], tmp_path)
    write_report(empty, out)
    assert {path.name for path in (out / "tables").iterdir()} == {"mine.csv", "dictionary.csv"}
    (tmp_path / "answers.csv").write_text("precious")
    with pytest.raises(EvalappError, match="would be lost"):
        write_report(empty, tmp_path)
    assert (tmp_path / "answers.csv").read_text() == "precious"


def test_the_report_command(tmp_path):
    table = saved(answers("ranking", 4, 3), tmp_path)
    done = run("report", table, "--out", tmp_path / "out")
    assert "mean rho is" in done.output
    assert (tmp_path / "out/report.html").exists()
    for arguments, message in [
        ((tmp_path / "out/answers.csv",), "overwritten by its own report"),
        ((tmp_path / "absent.csv",), "No such file"),
        ((table, "--metric", "relative_spectral_eror"), ERROR),
        ((table, "--identifiers"), "applies only to a study"),
        (("study", "--data", tmp_path / "none"), "no data folder"),
    ]:
        failed = run("report", *arguments, "--out", tmp_path / "out")
        assert failed.exit_code != 0
        assert message in failed.stderr


def test_the_plan_command(tmp_path):
    assumed = run("plan", "--width", 0.3)
    assert "mean rho of 0.62" in assumed.output
    assert "Fewest answers" in assumed.output
    rows = answers("ranking", noise=0.2)
    rho = report_on(rows, tmp_path).values["parts"][0]["mean_rho"]
    assert f"mean rho of {rho:.2f}" in run("plan", "--pilot", tmp_path / "table.csv").output
    # 2 t(24) √(0.19² / 25 + 0.07² / 25 + 0.28² / 625) = 0.173
    assert "about 0.17 wide" in run("plan", "--design", 25, 25).output
    assert "no design" in run("plan", "--width", 0.001).stderr
    assert "from -1 to 1" in run("plan", "--rho", "nan").stderr


def test_help_and_the_list_of_exports_import_nothing_heavy():
    code = (
        "import sys, evalapp.cli.report; from evalapp.reports import EXPORTS; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "matplotlib", "scipy"} & set(loaded.stdout.split())
