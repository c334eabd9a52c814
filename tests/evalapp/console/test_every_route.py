"""Every route of the console, tried by everyone who should not get in."""

import pytest
from sqlalchemy import select

from evalapp.storage.tables import Recording, Sitting, Study, db
from evalapp.studies import catalogue, metrics
from tests.evalapp.console.acting import Experimenter
from tests.servers import on_both_databases
from tests.support import Participant, new_study, part, stored

PUBLIC = {"sign_in", "join"}
OWN = {
    "home",
    "account",
    "sign_out",
    "list_sets",
    "new_set",
    "new_study",
    "design_new",
    "add_inclusions",
    "load_archive",
}
ANALYSTS = {
    *("overview", "preview", "read_design", "study_file", "list_sittings", "show_sitting"),
    *("recording", "comments", "payments", "report", "request_export", "export", "export_file"),
    *("list_metrics", "metrics_sheet", "fit"),
}
OWNERS = {"add_member", "remove_member", "delete_study", "hand_over"}
FIRST_ACCOUNTS = {"invite_colleague", "cancel_links", "reset_password", "remove_account"}
NOT_MADE = {"fitted_file"}  # the scene has too few answers for a fit
SECRET = "Confidential title"
FORM = {
    "name": "outsider",
    "role": "owner",
    "reason": "r",
    "listeners": 1,
    "labels": "x",
    "file": "answers.csv",
}


def everything_stored(app):
    with app.app_context():
        tables = [t for t in db.metadata.sorted_tables if t.name != "job"]
        return [db.session.execute(select(table)).all() for table in tables]


class Scene:
    """The admin's study, with one of everything that a route can name."""

    def __init__(self, app, admin, tones, folder):
        self.app = app
        self.study = new_study(app, folder, part(), title=SECRET, entry="invitation")
        with app.app_context():
            study = db.session.get(Study, self.study.id)
            (invitation,) = catalogue.invite(study, ["someone"])
            metrics.add_metrics(study, {"mine": {"ranking": {"tone1": {"match1": 1.0}}}})
        self.participant = Participant(app, f"{self.study.path}?invitation={invitation.token}")
        self.participant.submit()
        (sitting,) = stored(app, Sitting)
        with app.app_context():
            db.session.add(
                Recording(sitting_id=sitting.id, position=0, media_type="audio/ogg", audio=b"x")
            )
            db.session.commit()
        self.secrets = [self.study.link, invitation.token, sitting.key, sitting.withdrawal_code]
        self.archive = admin.visit(self.study, "/manage").press("Download an archive").wait().path
        export = admin.client.post(
            f"/console/studies/{self.study.id}/exports", data=FORM | {"csrf_token": admin.token}
        )
        admin.wait()
        self.load = admin.open("/console/archives").press("Load", files={"a.zip": b"x"}).path
        self.values = {
            **{"study_id": self.study.id, "sitting_id": sitting.id, "set_id": tones.id},
            **{"account_id": admin.id, "job_id": export.location.split("/")[-1], "position": 0},
            **{"kind": "match", "action": "cancel", "verb": "close", "file": "manifest.json"},
            "unknown": "anything",
        }

    def walk(self, client, token, methods=("GET", "POST"), skip=()):
        for rule in self.app.url_map.iter_rules():
            view = rule.endpoint.removeprefix("console.")
            if rule.rule.startswith("/console") and view not in skip:
                path = rule.build({key: self.values[key] for key in rule.arguments})[1]
                path = self.load if view == "loading_archive" else path
                for method in rule.methods & set(methods):
                    data = FORM | {"csrf_token": token} if method == "POST" else None
                    query = {"name": "mine", "label": "someone"}
                    yield (
                        view,
                        client.open(
                            path, method=method, data=data, query_string=query, buffered=True
                        ),
                    )


@pytest.fixture
def scene(app, admin, tones, tmp_path):
    return Scene(app, admin, tones, tmp_path)


@on_both_databases
def test_the_owner_reaches_every_page_so_the_refusals_below_mean_something(scene, admin):
    statuses = {view: r.status_code for view, r in scene.walk(admin.client, "", ["GET"])}
    assert {view for view, status in statuses.items() if status >= 400} == {
        "join",
        "missing",
        *NOT_MADE,
    }


def test_nobody_and_a_participant_get_only_the_sign_in_form(app, scene):
    before = everything_stored(app)
    for client in (app.test_client(), scene.participant.client):
        visitor = Experimenter(app)
        visitor.client = client
        responses = list(scene.walk(client, visitor.token, skip=PUBLIC))
        assert len(responses) > 50
        for view, response in responses:
            assert response.status_code == 303 and response.location.startswith(
                "/console/sign-in"
            ), view
    assert everything_stored(app) == before


def test_another_owner_finds_nothing(app, scene):
    outsider = Experimenter(app, "outsider")
    before = everything_stored(app)
    for view, response in scene.walk(outsider.client, outsider.token, skip=PUBLIC | {"sign_out"}):
        assert view in OWN or response.status_code == (403 if view in FIRST_ACCOUNTS else 404), view
        assert SECRET not in response.text and ">tones<" not in response.text, view
    assert everything_stored(app) == before


def test_an_analyst_reads_and_exports_and_learns_no_way_to_write(app, scene):
    outsider = Experimenter(app, "outsider").given(scene.study, "analyst")
    before = everything_stored(app)
    for view, response in scene.walk(outsider.client, outsider.token, skip=PUBLIC | OWN):
        assert response.status_code in ((200, 303) if view in ANALYSTS else (403, 404)), view
        assert not any(secret.encode() in response.data for secret in scene.secrets), view
    assert (
        outsider.open(scene.archive).status == outsider.open(scene.archive + "/file").status == 403
    )
    assert everything_stored(app) == before


def test_an_experimenter_cannot_share_or_delete(app, scene):
    outsider = Experimenter(app, "outsider").given(scene.study, "experimenter")
    refused = {
        view
        for view, r in scene.walk(outsider.client, outsider.token, skip=OWN)
        if r.status_code == 403
    }
    assert refused == OWNERS | FIRST_ACCOUNTS


def test_a_study_of_ones_own_opens_no_other(app, scene, tmp_path):
    own = new_study(app, tmp_path, name="own")
    outsider = Experimenter(app, "outsider").given(own, "owner")
    scene.values["study_id"] = own.id
    foreign = {
        "show_sitting",
        "exclude",
        "include",
        "delete_sitting",
        "recording",
        "export",
        "export_file",
    }
    skip = {rule.endpoint.removeprefix("console.") for rule in app.url_map.iter_rules()} - foreign
    assert {r.status_code for _, r in scene.walk(outsider.client, outsider.token, skip=skip)} == {
        404
    }


def test_nothing_changes_without_the_forms_token(app, scene, admin):
    before = everything_stored(app)
    assert {r.status_code for _, r in scene.walk(admin.client, "forged", ["POST"])} == {400}
    assert everything_stored(app) == before
