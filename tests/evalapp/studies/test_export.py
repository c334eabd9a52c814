import json

import pytest
from sqlalchemy import update

from evalapp.reports import build_report, export_bytes, read_results, write_report
from evalapp.storage.tables import Recording, Sitting, Study, db
from evalapp.studies.export import study_results
from tests.support import Participant, new_study, part, stored

SCALES = [{"name": "likeness", "low": "Unlike", "high": "Alike", "points": 7, "good": "high"}]


@pytest.fixture
def taken(app, tmp_path):
    """Two listeners finished, one stopped after a trial, and one answered nothing."""
    parts = part(repeats=1, catch_trials=1), part("semantic", scales=SCALES, flip_poles=True)
    study = new_study(app, tmp_path, *parts, sounds={"stimuli": 3})
    for _ in range(2):
        Participant(app, study.path).finish()
    Participant(app, study.path).submit()
    Participant(app, study.path)
    return stored(app, Sitting)


def results_of(app, **options):
    with app.app_context():
        return study_results("study", **options)


def change(app, table, *where, **values):
    with app.app_context():
        db.session.execute(update(table).where(*where).values(**values))
        db.session.commit()


def test_each_row_says_what_was_heard_where(app, taken):
    table = results_of(app).table
    ranked = table.query("method == 'ranking' and role != 'catch'")
    assert (ranked["stimulus"] == "match" + ranked["rank"].astype(int).astype(str)).all()
    assert list(ranked["relative_spectral_error"]) == pytest.approx(list(0.1371 * ranked["rank"]))
    plans = {sitting.participant: sitting.plan for sitting in taken}
    for row in table.itertuples():
        page = plans[row.participant][int(row.page) - 1]
        assert page["sounds"][int(row.position) - 1]["name"] == row.stimulus
    assert set(table.query("stimulus == 'reference'")["role"]) == {"catch"}
    assert set(table["plays"]) == {1}


def test_a_study_and_its_exported_answers_give_the_same_results(app, taken, tmp_path):
    values = {"ranking": {t: {f"match{n}": -n for n in (1, 2, 3)} for t in ("tone1", "tone2")}}
    change(app, Study, added_metrics={"likeness": {"higher_is_closer": True, "values": values}})
    change(app, Sitting, Sitting.id == taken[2].id, excluded_by_hand="asked to be left out")
    report = build_report(results_of(app))
    found = json.loads(export_bytes(report, "report.json"))
    ranking, semantic = found["parts"]
    assert ranking["mean_rho"] == ranking["metrics"]["likeness"]["rho"] == 1
    assert semantic["scales"]["likeness"]["rho"] == 1
    assert found["participants"]["excluded"] == {
        taken[2].participant: "asked to be left out",
        taken[3].participant: "answered no trial that counts",
    }
    assert "Added after the study began" in export_bytes(report, "report.html").decode()
    (tmp_path / "answers.csv").write_bytes(export_bytes(report, "answers.csv"))
    # This set records no facets of timbre, so both reports measure them from its sounds.
    again = build_report(read_results(tmp_path / "answers.csv", stimuli=tmp_path / "set"))
    assert json.loads(export_bytes(again, "report.json"))["parts"] == found["parts"]


def test_identifiers_recordings_and_simulated_sittings_appear_only_when_asked(app, taken, tmp_path):
    change(app, Sitting, Sitting.id == taken[0].id, identifier="5f3-prolific")
    change(app, Sitting, Sitting.id == taken[1].id, simulated=True)
    with app.app_context():
        kind = "audio/webm;codecs=opus"
        db.session.add(
            Recording(sitting_id=taken[0].id, position=4, media_type=kind, audio=b"voice")
        )
        db.session.commit()
    asked = build_report(results_of(app, identifiers=True, recordings=True, simulated=True))
    assert "5f3-prolific" in asked.tables["participants"].to_csv()
    assert asked.results.recordings == {f"{taken[0].participant}-page5.webm": b"voice"}
    assert asked.simulated == 1
    usual = build_report(results_of(app), method="ranking")
    write_report(usual, tmp_path / "out")
    assert not any(b"5f3-prolific" in path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))
    assert not (tmp_path / "out/recordings").exists()
    assert (usual.simulated, usual.results.simulated_left_out) == (0, 1)


def test_questionnaires_are_a_table_of_their_own_and_parts_can_be_pooled(app, tmp_path):
    question = {"name": "plays", "label": "?", "type": "choices", "options": ["oboe", "harp"]}
    pages = [part(name=name, trials=[name], report_as="both") for name in ("tone1", "tone2")]
    study = new_study(app, tmp_path, {"kind": "questionnaire", "questions": [question]}, *pages)
    assert (
        "No answers count yet"
        in export_bytes(build_report(results_of(app)), "report.html").decode()
    )
    listener = Participant(app, study.path)
    listener.submit({"replies": [["oboe", "harp"]]})
    listener.finish()
    report = build_report(results_of(app))
    assert list(report.tables["questionnaire"]["reply"]) == ["oboe", "harp"]
    (pooled,) = report.values["parts"]
    assert (pooled["name"], list(pooled["trials"])) == ("both", ["tone1", "tone2"])
