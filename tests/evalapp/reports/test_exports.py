import csv
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from evalapp.analysis.panel import Panel
from evalapp.cli import main
from evalapp.errors import EvalappError
from evalapp.reports import (
    EXPORTS,
    build_report,
    export_bytes,
    read_results,
    spreadsheets,
    write_report,
)
from tests.panels import ERROR, METHODS, answers, report_on, saved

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
    assert ">&lt;b&gt;</td>" in page
    assert ">50% &amp; $x_1</td>" in page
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
    rows = pd.concat(answers(name, 4, 3, 3).assign(method=name) for name in METHODS)
    rows["similarity"] = -rows[ERROR].round(1)
    rows.loc[(rows["participant"] == "S2") & (rows["stimulus"] == "reference"), "rating"] = 50
    first = report_on(rows, tmp_path, larger_is_closer=["similarity"], good="high")
    (tmp_path / "table.csv").write_bytes(export_bytes(first, "answers.csv"))
    second = build_report(read_results(tmp_path / "table.csv"))
    assert first.parts[METHODS.index("mushra")].excluded.keys() == {"S2"}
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


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_report_that_cannot_be_put_in_place_leaves_the_earlier_one_whole(tmp_path, monkeypatch):
    out, only = tmp_path / "out", ["report.json", "answers.csv", "tables.zip"]
    write_report(report_on(answers("ranking", 2, 2), tmp_path), out, only=only)
    before, rename = files_in(out), Path.rename

    def held_open(path, place):
        if place == out / "tables/abx_listeners.csv":
            raise PermissionError(13, "Permission denied")
        return rename(path, place)

    monkeypatch.setattr(Path, "rename", held_open)
    with pytest.raises(PermissionError):
        write_report(report_on(answers("abx", 2, 2), tmp_path), out, only=only)
    assert files_in(out) == before


def test_the_answers_are_written_whatever_the_analysis_does(tmp_path, monkeypatch):
    rows = answers("ranking", 2, 2)
    write_report(report_on(rows[:10], tmp_path), tmp_path / "out", only=["report.json"])

    def fail(*_):
        raise MemoryError

    monkeypatch.setattr(Panel, "of", fail)
    with pytest.raises(EvalappError, match="could not be made: MemoryError; the other exports"):
        write_report(report_on(rows, tmp_path), tmp_path / "out")
    assert {path.name for path in files_in(tmp_path / "out")} == {"answers.csv", ".report-files"}
    assert len(pd.read_csv(tmp_path / "out/answers.csv")) == len(rows)


def test_a_table_too_long_for_a_sheet_is_left_to_csv_with_a_word(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MOST_ROWS", 50)
    report, notes = report_on(answers("ranking", 4, 3), tmp_path), []
    write_report(report, tmp_path / "out", only=["report.xlsx"], warn=notes.append)
    book = openpyxl.load_workbook(tmp_path / "out/report.xlsx")
    assert "answers" not in book
    assert "ranking_rho" in book
    assert "too large" in dict(book["contents"].values)["answers"]
    assert notes == ["The table answers is too large for the workbook, and is only in CSV."]


def test_simulated_listeners_are_marked_in_every_figure_table_and_sheet(tmp_path):
    report = report_on(answers("ranking", 3, 2, 3).assign(simulated=1), tmp_path, simulated=True)
    out = write_report(report, tmp_path / "out").parent
    for pattern in ("figures/*.svg", "latex/*.tex", "tables/*.csv", "answers.csv"):
        assert {b"simulated" in path.read_bytes() for path in out.glob(pattern)} == {True}
    for sheet in openpyxl.load_workbook(out / "report.xlsx"):
        assert any("simulated" in str(cell) for row in list(sheet.values)[:2] for cell in row)


def test_every_csv_file_starts_with_the_mark_that_excel_needs(hostile):
    assert {path.read_bytes()[:3] for path in hostile.rglob("*.csv")} == {b"\xef\xbb\xbf"}


def test_a_mistyped_name_is_refused_before_anything_heavy_is_imported(app, tmp_path):
    saved(answers("ranking", 1, 1), tmp_path)
    code = """import atexit, sys
atexit.register(lambda: print(*sys.modules))
from evalapp.cli import main
main()"""
    for source, said in (("tabel.csv", "table.csv"), ("studdy", "studdy")):
        command = [sys.executable, "-c", code, "report", source, "--out", "out", "--data", "data"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert said in done.stderr
        assert not {"pandas", "matplotlib", "scipy"} & set(done.stdout.split())


def test_a_negative_figure_keeps_its_sign_in_any_log(tmp_path):
    rows = [
        f"p{p},t{t},s{s},{(s + p * t) % 5 + 1},{-s}"
        for p in range(3)
        for t in range(3)
        for s in range(3)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["rater,item,system,score,pesq", *rows]))
    said = run(
        "report", tmp_path / "t.csv", "--out", tmp_path / "out", "--only", "report.json"
    ).output
    assert said.isascii() and " -0." in said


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


def test_the_plan_command_sizes_a_difference(tmp_path):
    assert "find it by a planned comparison" in run("plan", "--difference", 0.2).output
    assert "not for a difference" in run("plan", "--difference", 0.2, "--rho", 0.5).stderr
    assert "--trial-sd" in run("plan", "--difference", 10).stderr
    rows = answers("mushra", 6, 6, 3)
    ratings = rows.groupby("stimulus")["rating"].mean()
    pilot = "plan", "--pilot", saved(rows, tmp_path), "--compare", "match1", "match2"
    assert f"difference of {ratings['match1'] - ratings['match2']:.2f}" in run(*pilot).output
    assert "in 100% of studies" in run(*pilot, "--difference", 30, "--design", 20, 20).output
    rows = answers("ranking", 6, 6)
    rho = report_on(rows, tmp_path).values["parts"][0]["mean_rho"]
    pilot = "plan", "--pilot", saved(rows.assign(mfcc_distance=-rows[ERROR]), tmp_path)
    assert f"difference of {2 * rho:.2f}" in run(*pilot, "--compare", ERROR, "mfcc_distance").output


def test_help_and_the_list_of_exports_import_nothing_heavy():
    code = (
        "import sys, evalapp.cli.report; from evalapp.reports import EXPORTS; print(*sys.modules)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "matplotlib", "scipy"} & set(loaded.stdout.split())
