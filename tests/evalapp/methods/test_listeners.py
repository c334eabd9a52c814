"""Every method's simulated listener, in the real simulator."""

from collections import defaultdict
from statistics import fmean

from evalapp import methods
from evalapp.methods.page import Page
from evalapp.simulator import simulate
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies import catalogue
from evalapp.studies.links import study_path
from tests.support import new_study, part, stored


def test_simulated_listeners_finish_every_method_and_hear_the_ladder(app, tmp_path):
    shown = {"category": {"show_target": True}, "threshold": {"answers": 3}}
    parts = [part(kind, **shown.get(kind, {})) for kind in methods.NAMES]
    study = new_study(app, tmp_path, *parts, sounds={"trials": 1, "stimuli": 4})
    with app.app_context():
        tasks = catalogue.contents(study).definition.parts
        link = study_path(study, "pilot")
    simulate(link, listeners=4, app=app)

    plans = {s.id: s.plan for s in stored(app, Sitting) if s.state == "finished"}
    scores = defaultdict(list)
    for answer in stored(app, Answer):
        page = Page.model_validate(plans[answer.sitting_id][answer.position])
        for row in tasks[page.step].table_rows(page, answer.content):
            scores[page.step, row["stimulus"]].append(tasks[page.step].score_of(row))
    assert len(plans) == 4
    for kind in "mushra", "bs1116", "preference", "category":
        assert fmean(scores[kind, "match1"]) > fmean(scores[kind, "match4"])
    assert fmean(scores["abx", "match4"]) == 1
    # Though both anchors equal the reference here, nobody fails the standard's screening.
    assert min(scores["mushra", "reference"]) >= 90
