import csv
import io
import json
import zipfile
from datetime import timedelta

import pytest
from sqlalchemy import event, update

from evalapp.console import exports
from evalapp.console.pages import site
from evalapp.storage.tables import Answer, Job, Recording, Sitting, Study, db, now
from evalapp.studies import withdrawal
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


def test_a_study_is_opened_paused_and_closed(app, admin, tmp_path):
    study = new_study(app, tmp_path, state="draft")
    assert Participant(app, admin.visit(study).follow("Preview").path).finish() and not stored(
        app, Sitting
    )
    link = admin.visit(study).press("Open the study").page.select_one("#link")["value"]
    begun = Participant(app, link)
    admin.press("Pause")
    assert Participant(app, link).start is None and begun.submit().status_code == 200
    assert "Closed" in admin.press("Close").text
    assert admin.visit(study, "/qr.svg").response.mimetype == "image/svg+xml"


@on_both_databases
def test_each_way_of_ending_is_counted_listed_and_paid(app, admin, tmp_path):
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
        in admin.visit(study).text
    )
    assert [cell.text for cell in admin.follow("1 Dropped out").page.select("tbody th + td")] == [
        "D"
    ]
    assert (
        "q: y"
        in admin.press("Find", {"find": "c"}).open(admin.page.select_one("tbody a")["href"]).text
    )
    paid = rows_of(admin.visit(study, "/payments.csv").response.data)
    assert [(row["identifier"], row["status"], row["completion_code"]) for row in paid] == [
        ("'=1+1", "finished", "DONE"),
        ("B", "no_consent", ""),
        ("C", "screened_out", ""),
        ("D", "dropped_out", ""),
        ("E", "under_way", ""),
    ]


@on_both_databases
def test_invitations_are_listed_with_what_became_of_them(app, admin, tmp_path):
    study = new_study(app, tmp_path, entry="invitation")
    admin.visit(study).follow("Invitation links").press("Make links", {"labels": "one\r\n\r\ntwo"})
    Participant(app, rows_of(admin.follow("Download all as CSV").response.data)[0]["link"]).finish()
    assert "one Finished Copy Cancel two Not started" in admin.visit(study, "/invitations").text


@on_both_databases
def test_comments_are_read_and_heard(app, admin, tmp_path):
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
    assert "<b>bright</b> & thin" in admin.visit(study, "/comments").text
    assert admin.open(admin.page.audio["src"]).response.data == b"voice"


@on_both_databases
def test_an_exclusion_reaches_the_report_and_can_be_undone(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    (sitting,) = stored(app, Sitting)

    def excluded():
        admin.client.post(
            f"/console/studies/{study.id}/exports",
            data={"file": "report.json", "csrf_token": admin.token},
        )
        work(app)
        job = max(stored(app, Job), key=lambda each: each.created_at)
        return admin.visit(study, f"/exports/{job.id}/file").response.json["participants"][
            "excluded"
        ]

    assert (
        admin.visit(study, f"/sittings/{sitting.id}").press("Exclude", {"reason": " "}).status
        == 400
    )
    assert excluded() == {}
    admin.visit(study, f"/sittings/{sitting.id}").press("Exclude", {"reason": "a drill next door"})
    assert "a drill next door" in excluded()[sitting.participant]
    admin.visit(study, f"/sittings/{sitting.id}").press("Undo")
    assert stored(app, Sitting)[0].excluded is None


def test_a_report_is_kept_until_answers_change_and_hides_identifiers_unless_asked(
    app, admin, tmp_path
):
    study = new_study(app, tmp_path, entry="lab")
    participant = Participant(app, study.path, code="JANE DOE")
    assert admin.visit(study, "/report").wait().page.iframe and len(stored(app, Job)) == 1
    participant.finish()
    assert "Waiting for the worker" in admin.visit(study, "/report").text

    def tables(query):
        zipped = zipfile.ZipFile(io.BytesIO(admin.export(study, "CSV tables", query)))
        return b"".join(map(zipped.read, zipped.namelist()))

    assert b"JANE DOE" not in tables("") and b"JANE DOE" in tables("?identifiers=on")


@pytest.mark.parametrize("moment", ["after", "during"])
def test_no_stored_export_keeps_a_withdrawn_answer(app, admin, tmp_path, monkeypatch, moment):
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
    admin.client.post(
        f"/console/studies/{study.id}/exports",
        data={"file": "answers.csv", "csrf_token": admin.token},
    )
    work(app)

    def kept():
        return b"".join(file.read_bytes() for file in app.config["DATA_FOLDER"].exports.glob("*/*"))

    if moment == "after":
        assert b"my private words" in kept()
        assert (
            "1 answer and 0 recordings" in admin.visit(study, f"/sittings/{sitting.id}/delete").text
        )
        admin.press("Delete sitting")
    assert b"my private words" not in kept() and not stored(app, Answer)


def test_a_pilot_freezes_nothing_and_can_be_deleted(app, admin, tmp_path):
    study = new_study(app, tmp_path, state="draft")
    admin.visit(study).press("Run a pilot", {"listeners": "3"}).wait()
    assert (
        "3 simulated sittings" in admin.text
        and "0 Started" in admin.text
        and "Frozen" not in admin.text
    )
    admin.follow("Delete them").press("Delete pilots")
    assert not stored(app, Sitting)


@on_both_databases
def test_deleting_a_study_asks_first_and_says_what_goes(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    assert (
        "1 sitting, 2 answers, 0 recordings"
        in admin.visit(study, "/manage").follow("Delete the study").text
    )
    assert stored(app, Study)
    admin.press("Delete study")
    assert not stored(app, Answer) and not list(app.config["DATA_FOLDER"].sounds.iterdir())


@on_both_databases
def test_an_owner_shares_and_stops_sharing(app, admin, tmp_path):
    study, colleague = new_study(app, tmp_path), Experimenter(app, "colleague")
    assert (
        "no account 'colleage'"
        in admin.visit(study, "/manage").press("Share", {"name": "colleage"}).text
    )
    assert "owns the study" in admin.press("Share", {"name": "admin"}).text
    admin.press("Share", {"name": "Colleague"})
    assert "study Open 0 Analyst" in colleague.open("/console").text
    admin.follow("Remove colleague").press("Stop sharing")
    assert colleague.visit(study).status == 404


def test_a_metric_measured_on_the_downloaded_files_reaches_the_report(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    zipped = zipfile.ZipFile(
        io.BytesIO(admin.visit(study, "/metrics").follow("Download sheet and sounds").response.data)
    )
    rows = rows_of(zipped.read("stimuli.csv"))
    assert pitch_in(zipped.read(rows[-1]["target_file"])) == pitch_of(1, 0)
    lines = [
        f"{row['trial']};{row['stimulus']};{-pitch_in(zipped.read(row['file']))},5" for row in rows
    ]
    sheet = "\n".join(["Trial;Stimulus;Pitch score", *lines]).encode()
    admin.visit(study, "/metrics").press("Upload", sheet={"s.csv": sheet + b"\ntone9;match1;1"})
    assert "row 12: the study has no stimulus 'match1' in trial 'tone9'" in admin.text
    admin.press("Upload", sheet={"s.csv": sheet}).press(
        "Add 1 metric", {"closer pitch_score": "larger"}
    )
    (result,) = json.loads(admin.export(study, "JSON", "?metric=pitch_score"))["parts"]
    assert (result["metric"], result["mean_rho"]) == ("pitch_score", pytest.approx(1))
    admin.visit(study, "/metrics").follow("Delete pitch_score").press("Delete metric")
    assert stored(app, Study)[0].added_metrics == {}


def test_lists_are_paged_and_take_no_query_for_each_row(app, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(site, "PAGE_SIZE", 4)
    monkeypatch.setattr(site, "storage_fault", lambda: None)
    study, queries = new_study(app, tmp_path, part(comments="typed")), []
    with app.app_context():
        event.listen(db.engine, "before_cursor_execute", lambda *_: queries.append(1))

    def cost(listeners):
        for number in range(listeners):
            comment(Participant(app, study.path), f"comment {number}")
        queries.clear()
        (
            admin.open("/console"),
            [admin.visit(study, page) for page in ("", "/sittings", "/comments")],
        )
        return len(queries)

    assert cost(1) == cost(5)
    assert (admin.text.count("comment "), admin.follow("Next").text.count("comment ")) == (4, 2)
