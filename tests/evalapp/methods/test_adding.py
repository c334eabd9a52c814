"""A method is added by copying a folder, as docs/architecture.md says."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from evalapp.methods import task_of
from evalapp.methods.page import Page, Sound
from evalapp.methods.ranking.task import Ranking

ROOT = Path(__file__).parents[3]
SCRIPT = """
import json, pathlib, sys
from evalapp.app import create_app
from evalapp.reports import build_report, read_results
from evalapp.simulator import simulate
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
sys.path.append(sys.argv[1])
from tests.support import new_study, part

app = create_app("data")
parts = part("quality"), part("ranking"), part("tidiness")
study = new_study(app, pathlib.Path(), *parts, sounds={"trials": 1, "stimuli": 2})
with app.app_context():
    link = study_path(study, "pilot")
simulate(link, listeners=3, app=app)
with app.app_context():
    parts = build_report(study_results("study", simulated=True)).values["parts"]
table = read_results("plain.csv")
listeners = {part["method"]: part["listeners"] for part in parts}
print(json.dumps([listeners, [*table.designs], [*table.metrics]]))
"""


def copy_ranking(root, name, column):
    for path in [*root.glob("*/methods/ranking.*"), *root.glob("evalapp/methods/ranking/*.py")]:
        copy = root / str(path.relative_to(root)).replace("ranking", name)
        copy.parent.mkdir(exist_ok=True)
        text = path.read_text(encoding="utf-8").replace('"ranking"', f'"{name}"')
        if path.suffix == ".py":
            text = text.replace('"rank"', f'"{column}"').replace("{rank:", f"{{{column}:")
        copy.write_text(text, encoding="utf-8")


def test_copies_of_ranking_work_and_leave_other_tables_as_they_were(tmp_path):
    for folder in ("evalapp", "templates", "static"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    copy_ranking(tmp_path, "quality", "rank")
    copy_ranking(tmp_path, "tidiness", "error")  # which the table below has as a metric
    plain = "participant,trial,stimulus,rank,error\np,t,a,1,0.1\np,t,b,2,0.2\n"
    (tmp_path / "plain.csv").write_text(plain)
    ran = subprocess.run(
        [sys.executable, "-c", SCRIPT, ROOT], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    listeners = {"quality": 3, "ranking": 3, "tidiness": 3}
    assert json.loads(ran.stdout) == [listeners, ["ranking"], ["error"]]


def test_a_copy_that_keeps_its_originals_kind_is_told_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "evalapp.methods.copy.task", SimpleNamespace(TASK=Ranking))
    with pytest.raises(TypeError, match=r"methods/copy/task.py must be 'copy'"):
        task_of("copy")


def test_two_sounds_of_one_name_keep_their_own_slots():
    page = Page(step="part", sounds=(Sound(name="a", file="1.wav"),) * 2)
    rows = Ranking(stimuli="set").table_rows(page, {"order": ["B", "A"]})
    assert [(row["slot"], row["rank"]) for row in rows] == [("A", 2), ("B", 1)]
