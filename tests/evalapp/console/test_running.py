import csv
import io
import json
import zipfile
from datetime import timedelta

import pytest
from sqlalchemy import event, update

from evalapp.console import exports, site
from evalapp.console.tables import Job
from evalapp.studies import withdrawal
from evalapp.studies.tables import Answer, Recording, Sitting, Study, db, now
from tests.evalapp.console.acting import Experimenter, work
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, pitch_in, pitch_of, stored


def rows_of(data):
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))


def comment(participant, text, **more):
    page = participant.page
    assert (
        participant.submit(
            participant.right_answer(page) | {"comment": text} | more, page
        ).status_code
        == 200
    )


def test_a_study_is_opened_paused_and_closed(app, ada, tmp_path):
    study = new_study(app, tmp_path, state="draft")
    assert Participant(app, ada.visit(study).follow("Preview").path).finish() and not stored(
        app, Sitting
    )
    link = ada.visit(study).press("Open the study").page.select_one("#link")["value"]
    begun = Participant(app, link)
    ada.press("Pause")
    assert Participant(app, link).start is None and begun.submit().status_code == 200
    assert "Closed" in ada.press("Close").text
    assert ada.visit(study, "/qr.svg").response.mimetype == "image/svg+xml"


@on_both_databases
def test_each_way_of_ending_is_counted_listed_and_paid(app, ada, tmp_path):
    question = {
        "name": "q",
        "label": "Deaf?",
        "type": "choice",
        "options": ["y", "n"],
        "screen_out": ["y"],
    }
    pages = {"kind": "consent"}, {"kind": "questionnaire", "questions": [question]}, part()
    study = new_study(app, tmp_path, *pages, entry="lab", closing={"finished_code": "DONE"})
    people = {
        code: Participant(app, study.path, code=code) for code in ("=1+1", "B", "C", "D", "E")
    }
    people["B"].submit({"agreed": False})
    for code, reply in (("=1+1", "n"), ("C", "y")):
        people[code].submit(), people[code].submit({"replies": [reply]}), people[code].finish()
    with app.app_context():
        db.session.execute(
            update(Sitting).filter_by(identifier="D").values(active_at=now() - timedelta(hours=1))
        )
        db.session.commit()
    assert (
        "5 Started 1 Finished 1 Under way 1 Dropped out 1 Screened out 1 No consent"
        in ada.visit(study).text
    )
    assert [cell.text for cell in ada.follow("1 Dropped out").page.select("tbody th + td")] == ["D"]
    assert (
        "q: y" in ada.press("Find", {"find": "c"}).open(ada.page.select_one("tbody a")["href"]).text
    )
    paid = rows_of(ada.visit(study, "/payments.csv").response.data)
    assert [(row["identifier"], row["status"], row["completion_code"]) for row in paid] == [
        ("'=1+1", "finished", "DONE"),
        ("B", "no_consent", ""),
        ("C", "screened_out", ""),
        ("D", "dropped_out", ""),
        ("E", "under_way", ""),
    ]


@on_both_databases
def test_invitations_are_listed_with_what_became_of_them(app, ada, tmp_path):
    study = new_study(app, tmp_path, entry="invitation")
    ada.visit(study).follow("Invitation links").press("Make links", {"labels": "one\r\n\r\ntwo"})
    Participant(app, rows_of(ada.follow("Download all as CSV").response.data)[0]["link"]).finish()
    assert "one Finished Copy two Not started" in ada.visit(study, "/invitations").text


@on_both_databases
def test_comments_are_read_and_heard(app, ada, tmp_path):
    study = new_study(app, tmp_path, part(comments="spoken"))
    participant = Participant(app, study.path)
    comment(participant, "<b>bright</b> & thin"), comment(participant, "", spoken=True)
    with app.app_context():
        db.session.add(
            Recording(
                sitting_id=stored(app, Sitting)[0].id,
                position=1,
                media_type="audio/ogg",
                audio=b"voice",
            )
        )
        db.session.commit()
    assert "<b>bright</b> & thin" in ada.visit(study, "/comments").text
    assert ada.open(ada.page.audio["src"]).response.data == b"voice"


@on_both_databases
def test_an_exclusion_reaches_the_report_and_can_be_undone(app, ada, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    (sitting,) = stored(app, Sitting)

    def excluded():
        ada.client.post(
            f"/console/studies/{study.id}/exports",
            data={"file": "report.json", "csrf_token": ada.token},
        )
        work(app)
        job = max(stored(app, Job), key=lambda each: each.created_at)
        return ada.visit(study, f"/exports/{job.id}/file").response.json["participants"]["excluded"]

    assert (
        ada.visit(study, f"/sittings/{sitting.id}").press("Exclude", {"reason": " "}).status == 400
    )
    assert excluded() == {}
    ada.visit(study, f"/sittings/{sitting.id}").press("Exclude", {"reason": "a drill next door"})
    assert "a drill next door" in excluded()[sitting.participant]
    ada.visit(study, f"/sittings/{sitting.id}").press("Undo")
    assert stored(app, Sitting)[0].excluded is None


def test_a_report_is_kept_until_answers_change_and_hides_identifiers_unless_asked(
    app, ada, tmp_path
):
    study = new_study(app, tmp_path, entry="lab")
    participant = Participant(app, study.path, code="JANE DOE")
    assert ada.visit(study, "/report").wait().page.iframe and len(stored(app, Job)) == 1
    participant.finish()
    assert "Waiting for the worker" in ada.visit(study, "/report").text

    def tables(query):
        zipped = zipfile.ZipFile(io.BytesIO(ada.export(study, "CSV tables", query)))
        return b"".join(map(zipped.read, zipped.namelist()))

    assert b"JANE DOE" not in tables("") and b"JANE DOE" in tables("?identifiers=on")


@pytest.mark.parametrize("moment", ["after", "during"])
def test_no_stored_export_keeps_a_withdrawn_answer(app, ada, tmp_path, monkeypatch, moment):
    study = new_study(app, tmp_path, part(comments="typed"))
    comment(Participant(app, study.path), "my private words")
    (sitting,) = stored(app, Sitting)
    build = exports._report

    def withdrawing_once_read(*arguments):
        report = build(*arguments)
        if stored(app, Sitting):
            withdrawal.withdraw(sitting)
        return report

    if moment == "during":
        monkeypatch.setattr(exports, "_report", withdrawing_once_read)
    ada.client.post(
        f"/console/studies/{study.id}/exports",
        data={"file": "answers.csv", "csrf_token": ada.token},
    )
    work(app)

    def kept():
        return b"".join(file.read_bytes() for file in app.config["DATA_FOLDER"].exports.glob("*/*"))

    if moment == "after":
        assert b"my private words" in kept()
        assert (
            "1 answer and 0 recordings" in ada.visit(study, f"/sittings/{sitting.id}/delete").text
        )
        ada.press("Delete sitting")
    assert b"my private words" not in kept() and not stored(app, Answer)


def test_a_pilot_freezes_nothing_and_can_be_deleted(app, ada, tmp_path):
    study = new_study(app, tmp_path, state="draft")
    ada.visit(study).press("Run a pilot", {"listeners": "3"}).wait()
    assert (
        "3 simulated sittings" in ada.text and "0 Started" in ada.text and "Frozen" not in ada.text
    )
    ada.follow("Delete them").press("Delete pilots")
    assert not stored(app, Sitting)


@on_both_databases
def test_deleting_a_study_asks_first_and_says_what_goes(app, ada, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    assert (
        "1 sitting, 2 answers, 0 recordings"
        in ada.visit(study, "/manage").follow("Delete the study").text
    )
    assert stored(app, Study)
    ada.press("Delete study")
    assert not stored(app, Answer) and not list(app.config["DATA_FOLDER"].sounds.iterdir())


@on_both_databases
def test_an_owner_shares_and_stops_sharing(app, ada, tmp_path):
    study, bob = new_study(app, tmp_path), Experimenter(app, "bob")
    assert "no account 'bop'" in ada.visit(study, "/manage").press("Share", {"name": "bop"}).text
    assert "owns the study" in ada.press("Share", {"name": "ada"}).text
    ada.press("Share", {"name": "Bob"})
    assert "study Open 0 Analyst" in bob.open("/console").text
    ada.follow("Remove bob").press("Stop sharing")
    assert bob.visit(study).status == 404


def test_a_metric_measured_on_the_downloaded_files_reaches_the_report(app, ada, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    zipped = zipfile.ZipFile(
        io.BytesIO(ada.visit(study, "/metrics").follow("Download sheet and sounds").response.data)
    )
    rows = rows_of(zipped.read("stimuli.csv"))
    assert pitch_in(zipped.read(rows[-1]["target_file"])) == pitch_of(1, 0)
    lines = [
        f"{row['trial']};{row['stimulus']};{-pitch_in(zipped.read(row['file']))},5" for row in rows
    ]
    sheet = "\n".join(["Trial;Stimulus;Pitch score", *lines]).encode()
    ada.visit(study, "/metrics").press("Upload", sheet={"s.csv": sheet + b"\ntone9;match1;1"})
    assert "row 12: the study has no stimulus 'match1' in trial 'tone9'" in ada.text
    ada.press("Upload", sheet={"s.csv": sheet}).press(
        "Add 1 metric", {"closer pitch_score": "larger"}
    )
    (result,) = json.loads(ada.export(study, "JSON", "?metric=pitch_score"))["parts"]
    assert (result["metric"], result["mean_rho"]) == ("pitch_score", pytest.approx(1))
    ada.visit(study, "/metrics").follow("Delete pitch_score").press("Delete metric")
    assert stored(app, Study)[0].added_metrics == {}


def test_lists_are_paged_and_take_no_query_for_each_row(app, ada, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "PAGE_SIZE", 4)
    monkeypatch.setattr(site, "storage_fault", lambda: None)
    study, queries = new_study(app, tmp_path, part(comments="typed")), []
    with app.app_context():
        event.listen(db.engine, "before_cursor_execute", lambda *_: queries.append(1))

    def cost(listeners):
        for number in range(listeners):
            comment(Participant(app, study.path), f"comment {number}")
        queries.clear()
        ada.open("/console"), [ada.visit(study, page) for page in ("", "/sittings", "/comments")]
        return len(queries)

    assert cost(1) == cost(5)
    assert (ada.text.count("comment "), ada.follow("Next").text.count("comment ")) == (4, 2)
