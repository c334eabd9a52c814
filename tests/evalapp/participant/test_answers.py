import io
import json
import re

import pytest
import soundfile
from sqlalchemy import event

from evalapp.storage.tables import Answer, Sitting, db
from evalapp.studies.catalogue import contents
from tests.support import Participant, make_set, new_study, part, stored

QUESTIONS = [
    {"name": "age", "label": "Age", "type": "number", "minimum": 18},
    {
        "name": "ears",
        "label": "Hearing",
        "type": "choice",
        "options": ["good", "poor"],
        "screen_out": ["poor"],
    },
    {"name": "plays", "label": "Plays", "type": "choices", "options": ["a", "b"], "optional": True},
]


def samples(wav):
    return soundfile.read(wav)[0].tobytes()


def test_nothing_sent_gives_a_stimulus_away(app, tmp_path):
    folder = make_set(tmp_path / "set")
    samples, rate = soundfile.read(folder / "tone1/1.wav")
    with soundfile.SoundFile(folder / "tone1/1.wav", "w", rate, 1) as file:
        file.title = "match1 by algorithm1"
        file.write(samples)
    study = new_study(app, tmp_path, part(catch_trials=1, repeats=1), part("semantic"))
    with app.app_context():
        files = [name.removesuffix(".wav") for name in contents(study).materials.files()]
    addresses, sizes, sent = [], set(), []
    for person in Participant(app, study.path), Participant(app, study.path):
        sent.append(person.entered.text)
        while (page := person.page)["kind"] != "closing":
            sent.append(json.dumps(page))
            addresses += page["sounds"].values()
            for reply in map(person.client.get, page["sounds"].values()):
                assert not {"ETag", "Last-Modified", "Content-Disposition"} & set(
                    reply.headers.keys()
                )
                sent.append(reply.data.decode("latin-1") + str(reply.headers))
                sizes.add(len(reply.data))
            person.submit(page=page)

    for secret in ["match1", "match5", "algorithm", "tone1", "0.1371", "catch", "repeat", *files]:
        assert not any(secret in text for text in sent), secret
    assert len(set(addresses)) == len(addresses)
    assert len(sizes) == 1


def test_sounds_and_pages_are_only_for_their_own_sitting(app, tmp_path):
    study = new_study(app, tmp_path)
    mine, theirs = Participant(app, study.path), Participant(app, study.path)
    page = mine.page
    for client in theirs.client, app.test_client():
        assert client.get(page["sounds"]["A"]).status_code == 403
    assert theirs.submit({"order": list("ABCDE")}, page).status_code == 403


def test_the_first_answer_to_a_page_stands(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path).path)
    page = person.page
    ahead = person.client.get(f"{person.start['address']}/pages/1").json
    assert person.submit({"order": list("ABCDE")}, ahead).status_code == 409

    receipts = [person.submit({"order": list(o)}, page).json for o in ("ABCDE", "ABCDE", "EDCBA")]
    assert [receipt["stored"] for receipt in receipts] == [True, True, False]
    assert {receipt["position"] for receipt in receipts} == {1}
    (answer,) = stored(app, Answer)
    assert answer.content["order"] == list("ABCDE")
    assert (answer.response_seconds, answer.sample_rate) == (2.5, 48_000)
    assert answer.listening["C"] == {"plays": 1, "seconds": 0.25}


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        ("ranking", {"order": list("ABCD")}),
        ("ranking", {"order": list("ABCDD")}),
        ("ranking", {"order": list("ABCDEF")}),
        ("ranking", {"order": list("ABCDE"), "comment": "x" * 5001}),
        ("semantic", {"ratings": {}}),
        ("semantic", {"ratings": {"A": [0]}}),
        ("semantic", {"ratings": {"A": [7]}}),
        ("semantic", {"ratings": {"A": [True]}}),
        ("semantic", {"ratings": {"A": [1, 1]}}),
    ],
)
def test_an_answer_that_does_not_fit_is_refused(app, tmp_path, kind, answer):
    person = Participant(app, new_study(app, tmp_path, part(kind)).path)
    assert person.submit(answer).status_code == 422
    assert stored(app, Answer) == []


def test_the_server_too_wants_every_sound_heard_for_long_enough(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path, part(minimum_listening=2)).path)
    enough = {slot: {"plays": 1, "seconds": 2.0} for slot in ["target", *"ABCDE"]}
    for listening in {}, enough | {"B": {"plays": 3, "seconds": 1.9}}:
        assert "not been heard" in person.submit(listening=listening).json["error"]
    assert person.submit(listening=enough).status_code == 200


def test_flipped_poles_are_stored_in_one_direction(app, tmp_path):
    study = new_study(app, tmp_path, part("semantic", flip_poles=True))
    lefts = []
    for _ in range(2):
        person = Participant(app, study.path)
        lefts.append(person.page["view"]["scales"][0]["left"])
        person.submit({"ratings": {"A": [2]}})
    assert lefts == ["Good", "Bad"]
    assert [answer.content["ratings"]["A"] for answer in stored(app, Answer)] == [[2], [5]]


@pytest.mark.parametrize(
    ("replies", "status", "next_kind"),
    [
        ([30, "good", []], 200, "ranking"),
        ([30.5, "good", ["b", "a"]], 200, "ranking"),
        ([30, "poor", None], 200, "closing"),
        ([17, "good", []], 422, "questionnaire"),
        ([None, "good", []], 422, "questionnaire"),
        ([30, "other", []], 422, "questionnaire"),
        ([30, "good"], 422, "questionnaire"),
    ],
)
def test_a_questionnaire_checks_and_screens(app, tmp_path, replies, status, next_kind):
    study = new_study(app, tmp_path, {"kind": "questionnaire", "questions": QUESTIONS}, part())
    person = Participant(app, study.path)
    assert "screen_out" not in json.dumps(person.page)
    assert person.submit({"replies": replies}).status_code == status
    assert person.page["kind"] == next_kind


@pytest.mark.parametrize(
    ("mistakes", "next_kind"), [([0], "ranking"), ([1, 0], "ranking"), ([1, 1], "closing")]
)
def test_the_headphone_check_wants_six_of_six_in_two_attempts(app, tmp_path, mistakes, next_kind):
    study = new_study(app, tmp_path, {"kind": "headphones"}, part())
    with app.app_context():
        noises = contents(study).materials.noises
    tones = {samples(tmp_path / "data/sounds" / noise.file): int(noise.name) for noise in noises}
    person = Participant(app, study.path)
    for wrong in mistakes:
        page = person.page
        assert (page["kind"], page["upcoming"]) == ("headphones", 2)
        wavs = {slot: person.client.get(page["sounds"][slot]).data for slot in "ABCDEF"}
        heard = {s: tones[samples(io.BytesIO(w))] for s, w in wavs.items()}
        heard["F"] = (heard["F"] + wrong - 1) % 3 + 1
        person.submit({"intervals": heard})
    assert person.page["kind"] == next_kind
    failed = "failed the headphone check" if next_kind == "closing" else None
    assert stored(app, Sitting)[0].excluded == failed


@pytest.mark.parametrize(
    ("settings", "rules", "backwards_on", "reason"),
    [
        ({"catch_trials": 2}, {}, None, None),
        ({"catch_trials": 2}, {}, "catch", "failed 2 catch trials"),
        ({"catch_trials": 1}, {"failed_catches": 2}, "catch", None),
        ({"catch_trials": 1}, {"failed_catches": 0}, "catch", None),
        ({"repeats": 2}, {"retest_below": 1}, None, None),
        ({"repeats": 2}, {"retest_below": 0.3}, "repeat", "repeats correlate at -1.00, under 0.3"),
        ({}, {"faster_than_minutes": 90}, None, "minutes, under 90"),
    ],
)
def test_exclusion_rules_apply_by_themselves(app, tmp_path, settings, rules, backwards_on, reason):
    person = Participant(app, new_study(app, tmp_path, part(**settings), exclude=rules).path)
    for planned in stored(app, Sitting)[0].plan:
        order = person.right_answer(person.page)["order"]
        person.submit({"order": order[::-1] if planned["role"] == backwards_on else order})
    (sitting,) = stored(app, Sitting)
    assert sitting.state == "finished"
    assert sitting.excluded.endswith(reason) if reason else sitting.excluded is None


def test_an_experimenters_text_stays_text(app, tmp_path):
    hostile = "# Hi\n<script>x</script> [a](javascript:x) <img src=x> {{ 7 * 7 }}"
    text = {"kind": "text", "text": hostile, "title": "</script><i>"}
    study = new_study(app, tmp_path, text, part(), welcome=hostile, title="<i>")
    person = Participant(app, study.path)
    for html in app.test_client().get(study.path).text, person.page["html"]:
        assert "<h2>Hi</h2>" in html
        assert "{{ 7 * 7 }}" in html
        assert not any(tag in html for tag in ["<script>x", "<i>", "<img", 'href="javascript'])


def test_a_play_that_made_no_sound_is_not_listening(app, tmp_path):
    person = Participant(app, new_study(app, tmp_path).path)
    silent = {slot: {"plays": 1, "seconds": 0.0} for slot in ["target", *"ABCDE"]}
    assert person.submit(listening=silent).status_code == 422


def test_a_long_sitting_does_not_load_its_plan_for_each_page(app, tmp_path):
    task = part("abx", presentations=70)
    person = Participant(
        app, new_study(app, tmp_path, task, sounds={"trials": 1, "stimuli": 1}).path
    )
    reads = []

    def note(connection, cursor, statement, *rest):
        reads.extend(re.findall(r"sitting\.plan|sitting\.\"plan\"", statement))

    with app.app_context():
        event.listen(db.engine, "before_cursor_execute", note)
    for position in range(70):
        page = person.page
        assert page["position"] == position
        assert person.submit({"choice": "A"}, page).json["stored"]
    assert (person.page["kind"], len(reads)) == ("closing", 1)  # for the second stretch of 64
