from datetime import timedelta

import pytest

from evalapp.assets import ASSETS
from evalapp.storage.tables import Answer, Sitting, db, now
from evalapp.studies import catalogue
from evalapp.studies.definition import read_definition
from evalapp.studies.links import invitation_path, study_path
from matcher import MatcherError
from tests.support import Participant, new_study, part, stored

CODES = {"finished_code": "DONE42", "screened_out_code": "OUT7", "no_consent_code": "NO9"}


def set_state(app, state):
    with app.app_context():
        catalogue.set_state(catalogue.find_study("study"), state)


def test_looking_at_the_link_stores_nothing_and_starting_twice_makes_one_sitting(app, tmp_path):
    study, client = new_study(app, tmp_path), app.test_client()
    assert client.get(study.path).status_code == 200
    assert stored(app, Sitting) == []
    client.post(study.path), client.post(study.path)
    assert len(stored(app, Sitting)) == 1


def test_a_browser_without_cookies_is_told_so(app, tmp_path):
    reply = app.test_client(use_cookies=False).post(new_study(app, tmp_path).path)
    assert "needs a cookie" in reply.text
    assert stored(app, Sitting) == []


def test_an_invitation_is_one_sitting_on_any_device(app, tmp_path):
    study = new_study(app, tmp_path, entry="invitation")
    with app.app_context():
        found = catalogue.find_study("study")
        one, two = (invitation_path(found, i) for i in catalogue.invite(found, ["one", "two"]))
    assert Participant(app, study.path).entered.status_code == 403
    assert Participant(app, study.path, simulated="1").entered.status_code == 403
    assert Participant(app, one + "x").entered.status_code == 404

    laptop = Participant(app, one)
    laptop.submit(laptop.right_answer(laptop.page) | {"comment": "private words"})
    phone = Participant(app, one)
    assert phone.page == laptop.page
    assert "private words" not in phone.entered.text
    assert phone.client.get(f"{phone.start['address']}/pages/0").status_code == 409
    assert "Start" in phone.client.get(two).text  # another's link does not show this sitting
    assert [sitting.identifier for sitting in stored(app, Sitting)] == ["one"]


def test_prolific_gets_its_participant_back_only_when_all_is_stored(app, tmp_path):
    study = new_study(app, tmp_path, entry="prolific", closing=CODES)
    person = Participant(app, f"{study.path}?PROLIFIC_PID=5F3A&STUDY_ID=s1&SESSION_ID=x9")
    person.submit()
    sent = [person.client.get(f"{person.start['address']}/pages/{n}").text for n in range(4)]
    assert "DONE42" not in "".join([*sent, person.client.get(study.path).text])

    assert "https://app.prolific.com/submissions/complete?cc=DONE42" in person.finish()["html"]
    assert Participant(app, study.path, code=" 5f3a ").page["kind"] == "closing"
    (sitting,) = stored(app, Sitting)
    assert (sitting.identifier, sitting.recruitment) == (
        "5f3a",
        {"STUDY_ID": "s1", "SESSION_ID": "x9"},
    )


def test_an_unfilled_prolific_placeholder_is_nobodys_identifier(app, tmp_path):
    study = new_study(app, tmp_path, entry="prolific", closing=CODES)
    entered = Participant(app, study.path + "?PROLIFIC_PID={{%25PROLIFIC_PID%25}}").entered
    assert (entered.status_code, "Your Prolific ID" in entered.text) == (400, True)


def test_a_lab_code_resumes_its_sitting_until_it_is_over(app, tmp_path):
    study = new_study(app, tmp_path, entry="lab")
    Participant(app, study.path, code="p 07").submit()
    assert (
        "Is your participant code P 07?" in Participant(app, study.path, code="p 07").entered.text
    )
    again = Participant(app, study.path, code=" P  07", resume="")
    assert again.page["position"] == 1
    again.finish()
    assert "Participant code" in again.client.get(study.path).text
    assert "used already" in Participant(app, study.path, code="P 07").entered.text


def test_abandoned_and_excluded_orders_are_handed_out_again(app, tmp_path):
    study = new_study(app, tmp_path)
    people = [Participant(app, study.path) for _ in range(4)]
    people[0].finish()
    with app.app_context():
        slots = {sitting.slot: sitting for sitting in db.session.query(Sitting)}
        slots[0].active_at = slots[1].active_at = now() - timedelta(minutes=31)
        slots[3].excluded_by_hand = "a reason"
        db.session.commit()

    later = [Participant(app, study.path) for _ in range(3)]
    slots = {sitting.id: sitting.slot for sitting in stored(app, Sitting)}
    assert [slots[person.start["id"]] for person in later] == [1, 3, 4]
    assert later[0].pitches(later[0].page) == people[1].pitches(people[1].page)


def test_the_quota_counts_finished_included_sittings_and_no_simulated_ones(app, tmp_path):
    study = new_study(app, tmp_path, {"kind": "consent"}, part(), quota=1, closing=CODES)
    assert "DONE42" not in Participant(app, study.path, simulated="1").finish()["html"]
    decliner = Participant(app, study.path)
    assert "at the moment" in Participant(app, study.path).entered.text
    decliner.submit({"agreed": False})
    assert "NO9" in decliner.page["html"]

    assert "DONE42" in Participant(app, study.path).finish()["html"]
    assert "all the participants it needs" in Participant(app, study.path).entered.text
    assert [s.slot for s in stored(app, Sitting) if not s.simulated] == [0, 0]


def test_pausing_lets_people_finish_and_closing_does_not(app, tmp_path):
    study = new_study(app, tmp_path)
    person = Participant(app, study.path)
    set_state(app, "paused")
    assert "paused" in Participant(app, study.path).entered.text
    assert person.submit().status_code == 200
    page = person.page
    answer = person.right_answer(page)
    set_state(app, "closed")
    assert person.submit(answer, page).json == {"error": "This study has closed."}


@pytest.mark.parametrize(("purpose", "sittings"), [("preview", []), ("pilot", [True])])
def test_a_draft_can_be_previewed_and_piloted(app, tmp_path, purpose, sittings):
    study = new_study(app, tmp_path, state="draft", entry="invitation")
    with app.app_context():
        path = study_path(study, purpose)
    assert Participant(app, path).finish()["ending"] == "finished"
    assert [sitting.simulated for sitting in stored(app, Sitting)] == sittings
    assert len(stored(app, Answer)) == 2 * len(sittings)
    assert app.test_client().get(path[:-3] + "abc").status_code == 404


def test_a_withdrawal_code_works_later_from_anywhere(app, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).finish()
    (gone,) = stored(app, Sitting)
    Participant(app, study.path).submit()
    withdraw = f"{study.path}/withdraw"

    assert app.test_client().post(withdraw, data={"code": ""}).status_code == 404
    typed = " ".join(gone.withdrawal_code.lower())
    assert "deleted" in app.test_client().post(withdraw, data={"code": typed}).text
    assert len(stored(app, Sitting)) == len(stored(app, Answer)) == 1
    assert stored(app, Sitting)[0].id != gone.id


@pytest.mark.parametrize(("ears", "status"), [("poor", 403), ("good", 200)])
def test_an_invitation_is_spent_only_by_being_screened_out(app, tmp_path, ears, status):
    question = {"name": "q", "label": "Ears", "type": "choice", "options": ["good", "poor"]}
    page = {"kind": "questionnaire", "questions": [question | {"screen_out": ["poor"]}]}
    study = new_study(app, tmp_path, page, part(), entry="invitation")
    with app.app_context():
        found = catalogue.find_study("study")
        path = invitation_path(found, *catalogue.invite(found, ["one"]))
    Participant(app, path).submit({"replies": [ears]})
    code = stored(app, Sitting)[0].withdrawal_code
    app.test_client().post(f"{study.path}/withdraw", data={"code": code})
    assert Participant(app, path).entered.status_code == status


def test_the_example_prolific_study_asks_for_its_codes():
    with pytest.raises(MatcherError, match=r"closing\.finished_code: is needed"):
        read_definition(ASSETS / "stimuli/prolific-study.toml")


def test_a_study_keeps_its_language_while_the_database_is_down(app, tmp_path):
    app.testing = False
    path, client = new_study(app, tmp_path, language="de").path, app.test_client()
    client.get(path)
    (tmp_path / "data/evalapp.sqlite3").rename(tmp_path / "elsewhere")
    reply = client.get(path, headers={"Accept": "text/html", "Accept-Language": "en"})
    assert (reply.status_code, '<html lang="de">' in reply.text) == (503, True)
