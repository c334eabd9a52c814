from datetime import timedelta

import pytest
from sqlalchemy import update

from evalapp.console import accounts, first_account_path
from evalapp.console.tables import Account, Ticket
from evalapp.studies.tables import db, now
from tests.evalapp.console.acting import PASSWORD, Experimenter
from tests.servers import on_both_databases
from tests.support import Participant, new_study, stored


def join(app, link, name, password=PASSWORD):
    return (
        Experimenter(app).open(link).press("Create account", {"name": name, "password": password})
    )


def sign_in(app, name, password, query=""):
    visitor = Experimenter(app).open(f"/console/sign-in{query}")
    return visitor.press("Sign in", {"name": name, "password": password})


@on_both_databases
def test_the_first_link_creates_one_account(app):
    with app.app_context():
        link = first_account_path()
    assert Experimenter(app).open(link + "0").status == 404
    assert "Needs 10 to" in join(app, link, "Ada", "short").text
    assert "Start with some sounds" in join(app, link, "Ada").text
    assert Experimenter(app).open(link).status == 404
    (account,) = stored(app, Account)
    assert account.name == "ada" and PASSWORD not in account.password_hash
    with app.app_context():
        assert first_account_path() is None


def test_an_invitation_works_once_and_only_the_first_account_makes_one(app, ada):
    link = (
        ada.open("/console/account")
        .press("Make an invitation")
        .page.select_one("#invitation")["value"]
    )
    assert "Is taken" in join(app, link, "ADA").text
    bob = join(app, link, "bob")
    assert "bob" in bob.text and Experimenter(app).open(link).status == 404
    assert (
        bob.client.post("/console/account/invite", data={"csrf_token": bob.token}).status_code
        == 403
    )


def test_an_invitation_expires(app, ada):
    with app.app_context():
        link = accounts.ticket_path()
        db.session.execute(update(Ticket).values(expires_at=now() - timedelta(seconds=1)))
        db.session.commit()
    assert Experimenter(app).open(link).status == 404


def test_a_reset_changes_the_password_and_signs_other_browsers_out(app, ada):
    with app.app_context():
        link = accounts.ticket_path(accounts.find_account("ada"))
    Experimenter(app).open(link).press("Set password", {"password": "another password"})
    assert ada.open("/console").path == "/console/sign-in"
    assert sign_in(app, "ada", PASSWORD).status == 400
    assert sign_in(app, "ada", "another password").path == "/console"


def test_changing_a_password_needs_the_old_one(app, ada):
    new = {"password": "another password"}
    assert (
        ada.open("/console/account").press("Change password", new | {"current": "x"}).status == 400
    )
    assert "is changed" in ada.press("Change password", new | {"current": PASSWORD}).text
    assert ada.press("Sign out").open("/console/account").path.startswith("/console/sign-in")


def test_guessing_is_limited_even_with_the_right_password(app, ada):
    assert [sign_in(app, "ada", "wrong").status for _ in range(11)] == [400] * 10 + [429]
    assert sign_in(app, " Ada", PASSWORD).status == 429
    assert Experimenter(app, "bob").path == "/console"


@pytest.mark.parametrize(
    ("onward", "reached"), [("/console/sets", "/console/sets"), ("//console/sets", "/console")]
)
def test_signing_in_leads_only_into_the_console(app, ada, onward, reached):
    assert sign_in(app, "ada", PASSWORD, f"?next={onward}").path == reached


@on_both_databases
def test_a_removed_account_leaves_its_study_to_the_first(app, ada, tmp_path):
    study = new_study(app, tmp_path)
    bob = Experimenter(app, "bob").given(study, "owner")
    ada.given(study, None)
    assert ada.visit(study).status == 404
    with app.app_context():
        accounts.remove_account(accounts.find_account("bob"))
    assert ada.visit(study, "/delete").status == 200
    assert bob.visit(study).path.startswith("/console/sign-in")


def test_participants_meet_nothing_of_the_console(app, ada, tmp_path):
    participant = Participant(app, new_study(app, tmp_path).path)
    response = participant.submit()
    assert response.status_code == 200 and "Cookie" not in response.vary
