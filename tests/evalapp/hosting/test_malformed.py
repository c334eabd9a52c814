"""Malformed answers, study files and manifests are refused whole, and never with a crash."""

import copy
import json

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evalapp.errors import EvalappError
from evalapp.simulator import simulate
from evalapp.storage.tables import Answer, Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.links import study_path
from matcher import MatcherError
from tests.browser.methods import every_method
from tests.servers import on_both_databases
from tests.support import Participant, make_set, new_study, part, stored

fuzzing = settings(suppress_health_check=list(HealthCheck))
AWKWARD = [None, True, -1, 0, 1, 10**30, 1e308, float("nan"), float("inf"), [], {}, [[]], {"": ""}]
AWKWARD += ["", "A", "target", "\0", "\ud800", "..", "x" * 300, "{{ 1 }}", "%s", "set", "tone1"]
values = st.sampled_from(AWKWARD) | st.recursive(
    st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=4,
)
QUESTIONS = [
    {"name": "age", "label": "Age", "type": "number", "minimum": 18},
    {"name": "note", "label": "Note"},
    {"name": "plays", "label": "Plays", "type": "choices", "options": ["oboe", "drums"]},
]
STEPS = [{"kind": kind} for kind in ("text", "consent", "volume", "headphones")]
STEPS += [{"kind": "questionnaire", "questions": QUESTIONS}]
STEPS += every_method(comments="spoken")


def places(value, within=()):
    keys = (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    )
    for key in keys:
        yield (*within, key)
        yield from places(value[key], (*within, key))


@st.composite
def spoilt(draw, whole):
    """A valid document with one value replaced, removed or added."""
    document = parent = copy.deepcopy(whole)
    *route, key = draw(st.sampled_from(list(places(whole))))
    for step in route:
        parent = parent[step]
    match draw(st.sampled_from(["replace", "replace", "replace", "remove", "add"])):
        case "remove":
            del parent[key]
        case "add" if isinstance(parent, dict):
            parent[draw(st.sampled_from(["comment", "spoken", "B", "", "\0"]))] = draw(values)
        case _:
            parent[key] = draw(values)
    return document


@on_both_databases
def test_an_answer_is_stored_whole_or_refused_whole(app, tmp_path):
    study = new_study(app, tmp_path, *STEPS, set_volume=True, sounds={"trials": 1, "stimuli": 2})
    (valid,) = simulate(study.path, listeners=1, app=app)
    person, kinds = Participant(app, study.path, simulated="1"), set()
    for position, answer in valid.acknowledged.items():
        page = person.page
        heard = {slot: {"plays": 1, "seconds": 9.0} for slot in page["sounds"]}
        body = {"answer": answer, "listening": heard, "response_seconds": 1.0, "sample_rate": 8000}
        if page["kind"] not in kinds:
            kinds.add(page["kind"])
            assail(app, person, page, body)
        with app.app_context():  # on to the next page, whatever the spoilt answers did
            sitting = db.session.get(Sitting, person.start["id"])
            sitting.position = next((p for p in valid.acknowledged if p > position), position)
            db.session.commit()
    assert kinds == {step["kind"] for step in STEPS}


def assail(app, person, page, body):
    @settings(fuzzing, max_examples=25)
    @given(
        spoilt(body).map(json.dumps)
        | spoilt(body["answer"] or {"x": 1}).map(
            lambda answer: json.dumps(body | {"answer": answer})
        )
        | st.binary(max_size=9)
    )
    def send(data):
        status = person.client.post(page["address"], data=data).status_code
        with app.app_context():
            sitting = db.session.get(Sitting, person.start["id"])
            answer = db.session.get(Answer, (sitting.id, page["position"]))
            assert (status, sitting.position > page["position"], bool(answer)) in [
                (200, True, True),
                (422, False, False),
            ]
            if answer:
                db.session.delete(answer)
                sitting.position, sitting.state = page["position"], "started"
                db.session.commit()

    send()


@on_both_databases
@pytest.mark.parametrize("entry", ["invitation", "prolific", "lab"])
def test_no_address_form_or_cookie_crashes_the_way_in(app, tmp_path, entry):
    path = new_study(app, tmp_path, entry=entry, closing={"finished_code": "C"}).path
    texts = st.sampled_from(["\0", "a\0b", "ß" * 100, "a.b.c", "a" * 101, "admin"]) | st.text()
    names = st.sampled_from(["code", "invitation", "PROLIFIC_PID", "STUDY_ID", "key", "simulated"])
    fields = st.dictionaries(names, texts)

    @fuzzing
    @given(
        st.sampled_from(["", "/withdraw", "%00", "/sittings/%00/pages/0"]), fields, fields, texts
    )
    def visit(suffix, query, form, key):
        client = app.test_client()
        client.set_cookie("sitting", key)
        for method in ("GET", "POST"):
            reply = client.open(path + suffix, method=method, query_string=query, data=form)
            assert reply.status_code < 500

    visit()


def is_whole_or_absent(app, file):
    """Create the study of a file. If that is not refused, the study can be taken."""
    with app.app_context():
        try:
            study = catalogue.load_study(file)
        except (EvalappError, MatcherError):
            assert not stored(app, Study)
            return
        path = study_path(study, "pilot")
    try:
        assert simulate(path, listeners=1, app=app, patience=0)
    finally:
        with app.app_context():
            catalogue.delete_study(db.session.get(Study, study.id))


def as_toml(document):
    """TOML has no null, and a file cannot hold half a character."""
    plain = json.loads(json.dumps(document).replace("null", '"null"'))
    return tomlkit.dumps(plain).encode(errors="surrogatepass")


@on_both_databases
def test_a_study_file_is_stored_whole_or_refused_whole(app, tmp_path):
    make_set(tmp_path / "set", trials=1, stimuli=2, seconds=0.05)
    task = part(practice=0, trials=["tone1"], minimum_listening=0, name="part", text="Hello")
    block = {"kind": "block", "shuffle": True, "pages": [task, STEPS[4]]}
    whole = {"name": "s", "title": "T", "quota": 5, "seed": 1, "pages": [block]}
    whole |= {"closing": {"text": "Bye", "finished_code": "C"}, "exclude": {"retest_below": 0.5}}

    @settings(fuzzing, max_examples=60)
    @given(spoilt(whole).map(as_toml) | st.binary(max_size=20))
    def load(content):
        (tmp_path / "study.toml").write_bytes(content)
        is_whole_or_absent(app, tmp_path / "study.toml")

    load()


def test_a_manifest_is_stored_whole_or_refused_whole(app, tmp_path):
    manifest = make_set(tmp_path / "set", trials=1, stimuli=2, seconds=0.05) / "manifest.json"
    (tmp_path / "study.toml").write_bytes(as_toml({"name": "s", "pages": [part()]}))

    @settings(fuzzing, max_examples=60)
    @given(spoilt(json.loads(manifest.read_text())))
    def load(document):
        manifest.write_text(json.dumps(document))
        is_whole_or_absent(app, tmp_path / "study.toml")

    load()
