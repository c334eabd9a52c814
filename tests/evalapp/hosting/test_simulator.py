from threading import Event

import httpx
import pytest

from evalapp import methods
from evalapp.console.pilots import run_pilot, start_pilot
from evalapp.errors import EvalappError
from evalapp.methods.page import Page
from evalapp.simulator import browser, simulate
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies import catalogue
from evalapp.studies.links import invitation_path, study_path
from evalapp.studies.metrics import add_metrics
from matcher import MatcherError
from tests.support import Participant, make_set, new_study, part, stored

QUESTIONS = [
    {"name": "deaf", "label": "?", "type": "choice", "options": ["y", "n"], "screen_out": ["y"]},
    {"name": "narrow", "label": "?", "type": "number", "minimum": 0.2, "maximum": 0.3},
    {"name": "below", "label": "?", "type": "number", "maximum": -5},
    {"name": "plays", "label": "?", "type": "choices", "options": ["oboe"]},
    {"name": "why", "label": "?", "type": "long_text"},
]


def rankings(app):
    plans = {sitting.id: sitting.plan for sitting in stored(app, Sitting)}
    for answer in stored(app, Answer):
        slots = Page.model_validate(plans[answer.sitting_id][answer.position]).slots
        yield [int(slots[slot].name.removeprefix("match")) for slot in answer.content["order"]]


def test_listeners_pass_every_kind_of_page(app, tmp_path):
    checks = [{"kind": kind} for kind in ("text", "consent", "headphones")]
    checks += [{"kind": "questionnaire", "questions": QUESTIONS}]
    brief = {"threshold": {"answers": 3}}
    parts = [part(kind, minimum_listening=3, **brief.get(kind, {})) for kind in methods.NAMES]
    sounds = {"trials": 1, "stimuli": 2}
    study = new_study(app, tmp_path, *checks, *parts, set_volume=True, sounds=sounds)
    seen = []
    sittings = simulate(study.path, listeners=4, app=app, progress=lambda *n: seen.append(n))
    assert [sitting.ending for sitting in sittings].count("finished") == 4
    assert seen == [(done, 4, "") for done in (1, 2, 3, 4)]
    assert all(sitting.simulated for sitting in stored(app, Sitting))
    assert {a.content["correct"] for a in stored(app, Answer) if "correct" in a.content} == {6}


@pytest.mark.parametrize(("noise", "all_right"), [(0, True), (1, False)])
def test_they_judge_by_the_sounds_and_their_noise(app, tmp_path, noise, all_right):
    simulate(new_study(app, tmp_path).path, listeners=3, noise=noise, app=app)
    assert (list(rankings(app)) == [[1, 2, 3, 4, 5]] * 6) == all_right


@pytest.mark.parametrize("higher_is_closer", [False, True])
def test_they_judge_by_a_metric_that_the_study_holds(app, tmp_path, higher_is_closer):
    path, order = new_study(app, tmp_path).path, [3, 1, 5, 2, 4]
    with app.app_context():
        study = catalogue.find_study("study")
        [(name, manifest)] = catalogue.contents(study).materials.parts.items()
        sign = -1 if higher_is_closer else 1
        values = {f"match{n}": sign * place for place, n in enumerate(order)}
        held = {"visqol": {name: {trial.name: values for trial in manifest.trials}}}
        add_metrics(study, held, higher_is_closer=["visqol"] * higher_is_closer)
    simulate(path, listeners=2, metric="ViSQOL", noise=0, app=app)
    assert list(rankings(app)) == [order] * 4
    with pytest.raises(MatcherError, match="there is no metric 'visqul'; did you mean 'visqol'"):
        simulate(path, listeners=1, metric="visqul", app=app)


def test_a_similarity_that_came_with_the_set_is_not_taken_for_a_distance(app, tmp_path):
    manifest = make_set(tmp_path / "set", trials=1) / "manifest.json"
    manifest.write_text(manifest.read_text().replace("relative_spectral_error", "pesq"))
    simulate(new_study(app, tmp_path).path, listeners=1, metric="pesq", noise=0, app=app)
    assert list(rankings(app)) == [[5, 4, 3, 2, 1]]


def test_they_judge_by_a_user_s_function(app, tmp_path):
    script = tmp_path / "contrary.py"
    script.write_text(
        "import matcher\n"
        "def far(target, sound):\n"
        "    return 1 / (1 + matcher.relative_spectral_error(target, sound))\n"
    )
    simulate(new_study(app, tmp_path).path, listeners=1, metric=f"{script}:far", noise=0, app=app)
    assert list(rankings(app)) == [[5, 4, 3, 2, 1]] * 2


def test_a_pilot_that_is_begun_or_run_twice_brings_its_listeners_once(app, tmp_path):
    new_study(app, tmp_path, state="draft")
    with app.app_context():
        study = catalogue.find_study("study")
        job = start_pilot(study, 3)
        assert start_pilot(study, 3).id == job.id
        notes = [run_pilot(job, lambda *_: None) for _ in range(2)]
    assert notes == ["3 simulated listeners finished."] * 2
    assert len(stored(app, Sitting)) == 3


def test_the_seed_settles_their_answers(app, tmp_path):
    paths = [new_study(app, tmp_path, name=name).path for name in "abc"]
    first, again, other = (
        [each.acknowledged for each in simulate(path, listeners=2, noise=1, seed=seed, app=app)]
        for path, seed in zip(paths, (1, 1, 2), strict=True)
    )
    assert first == again != other


def test_they_rate_sounds_that_have_no_target(app, tmp_path):
    path = new_study(app, tmp_path, part("category"), sounds={"target": False}).path
    assert len(simulate(path, listeners=1, app=app)[0].acknowledged) == 10


def test_they_get_in_where_a_person_could_and_take_no_place(app, tmp_path):
    full = new_study(app, tmp_path, quota=1)
    Participant(app, full.path).finish()
    invited = new_study(app, tmp_path, name="invited", entry="invitation")
    draft = new_study(app, tmp_path, name="draft", state="draft")
    with app.app_context():
        found = catalogue.find_study("invited")
        paths = [
            invitation_path(found, catalogue.invite(found, ["a"])[0]),
            study_path(draft, "pilot"),
        ]
    for path in (full.path, *paths):
        assert simulate(path, listeners=1, app=app)[0].ending == "finished"
    for path, reason in [
        (invited.path, "personal link"),
        (draft.path, "not opened"),
        ("/t/x", "lead"),
    ]:
        with pytest.raises(EvalappError, match=reason):
            simulate(path, listeners=1, app=app)


def test_a_lost_reply_to_any_request_doubles_nothing(app, tmp_path, monkeypatch):
    path, real, seen = new_study(app, tmp_path).path, app.wsgi_app, set()

    def losing(environ, start_response):
        reply, request = (
            real(environ, start_response),
            (environ["REQUEST_METHOD"], environ["PATH_INFO"]),
        )
        if request[0] == "POST" and request not in seen:
            seen.add(request)
            raise httpx.ReadError("lost")
        return reply

    monkeypatch.setattr(app, "wsgi_app", losing)
    assert simulate(path, listeners=1, app=app)[0].retries == 3
    assert (len(stored(app, Sitting)), len(stored(app, Answer))) == (1, 2)


@pytest.mark.parametrize(("outage", "survives"), [(290, True), (310, False)])
def test_they_wait_through_an_outage_as_long_as_their_patience(monkeypatch, outage, survives):
    class Clock(Event):
        now = 0

        def monotonic(self):
            return self.now

        def wait(self, seconds):
            self.now += seconds

    monkeypatch.setattr(browser, "time", clock := Clock())
    transport = httpx.MockTransport(lambda _: httpx.Response(503 if clock.now < outage else 200))
    listener = browser.Browser(
        httpx.Client(transport=transport, base_url="http://site"), 300, clock
    )
    if survives:
        assert listener.fetch("GET", "/").is_success
        assert clock.now < outage + browser.LONGEST_WAIT
    else:
        with pytest.raises(EvalappError, match="gave up on site after 300 s: status 503"):
            listener.fetch("GET", "/")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"link": "/t/only-a-path"}, "not a link"),
        ({"listeners": 0}, "from 1 to"),
        ({"noise": float("nan")}, "noise"),
        ({"metric": "mfcc_distanse"}, "mfcc_distance"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(options, message):
    with pytest.raises(EvalappError, match=message):
        simulate(**{"link": "http://127.0.0.1:1/t/x", "listeners": 1} | options)
