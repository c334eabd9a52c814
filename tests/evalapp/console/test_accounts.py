from datetime import timedelta

import pytest
from sqlalchemy import update

from evalapp.console import accounts
from evalapp.console.accounts import first_account_path
from evalapp.storage.tables import Account, Job, SignIn, Ticket, db, now
from evalapp.studies.backup import back_up, restore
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
    assert "Needs 10 to" in join(app, link, "Admin", "short").text
    assert "Start with some sounds" in join(app, link, "Admin").text
    assert Experimenter(app).open(link).status == 404
    (account,) = stored(app, Account)
    assert account.name == "admin" and PASSWORD not in account.password_hash
    with app.app_context():
        assert first_account_path() is None


def test_an_invitation_works_once_and_only_the_first_account_makes_one(app, admin):
    link = (
        admin.open("/console/account")
        .press("Make an invitation")
        .page.select_one("#invitation")["value"]
    )
    assert "Is taken" in join(app, link, "ADMIN").text
    colleague = join(app, link, "colleague")
    assert "colleague" in colleague.text and Experimenter(app).open(link).status == 404
    assert (
        colleague.client.post(
            "/console/account/invite", data={"csrf_token": colleague.token}
        ).status_code
        == 403
    )


def test_an_invitation_expires(app, admin):
    with app.app_context():
        link = accounts.ticket_path()
        db.session.execute(update(Ticket).values(expires_at=now() - timedelta(seconds=1)))
        db.session.commit()
    assert Experimenter(app).open(link).status == 404


def test_a_reset_changes_the_password_and_signs_other_browsers_out(app, admin):
    with app.app_context():
        link = accounts.ticket_path(accounts.find_account("admin"))
    Experimenter(app).open(link).press("Set password", {"password": "another password"})
    assert admin.open("/console").path == "/console/sign-in"
    assert sign_in(app, "admin", PASSWORD).status == 400
    assert sign_in(app, "admin", "another password").path == "/console"


def test_changing_a_password_needs_the_old_one(app, admin):
    new = {"password": "another password"}
    assert (
        admin.open("/console/account").press("Change password", new | {"current": "x"}).status
        == 400
    )
    assert "is changed" in admin.press("Change password", new | {"current": PASSWORD}).text
    assert admin.press("Sign out").open("/console/account").path.startswith("/console/sign-in")


@on_both_databases
def test_signing_out_voids_a_copy_of_the_cookie_and_no_other_browser(app, admin):
    phone, copy = sign_in(app, "admin", PASSWORD), Experimenter(app)
    copy.client.set_cookie("session", admin.client.get_cookie("session").value)
    assert copy.open("/console/sets").path == "/console/sets"
    admin.press("Sign out")
    assert copy.open("/console/sets").path.startswith("/console/sign-in")
    assert phone.open("/console/sets").path == "/console/sets"


def test_a_sign_in_lasts_a_month(app, admin):
    with app.app_context():
        db.session.execute(update(SignIn).values(created_at=now() - timedelta(days=31)))
        db.session.commit()
    assert admin.open("/console").path == "/console/sign-in"


def test_the_first_account_resets_a_password_and_cancels_links(app, admin):
    colleague = Experimenter(app, "colleague")

    def link():
        admin.open("/console/account").press("Reset password of colleague")
        return admin.page.select_one("#reset")["value"]

    cancelled = link()
    admin.press("Cancel 1 unused link")
    assert Experimenter(app).open(cancelled).status == 404
    Experimenter(app).open(link()).press("Set password", {"password": "another password"})
    assert colleague.open("/console").path == "/console/sign-in"
    assert sign_in(app, "colleague", "another password").path == "/console"


def test_guessing_is_limited_even_with_the_right_password(app, admin):
    assert [sign_in(app, "admin", "wrong").status for _ in range(11)] == [400] * 10 + [429]
    assert sign_in(app, " Admin", PASSWORD).status == 429
    assert Experimenter(app, "colleague").path == "/console"


@pytest.mark.parametrize(
    ("onward", "reached"), [("/console/sets", "/console/sets"), ("//console/sets", "/console")]
)
def test_signing_in_leads_only_into_the_console(app, admin, onward, reached):
    assert sign_in(app, "admin", PASSWORD, f"?next={onward}").path == reached


@on_both_databases
def test_a_removed_account_leaves_its_study_to_the_first(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    colleague = Experimenter(app, "colleague").given(study, "owner")
    admin.given(study, None)
    assert admin.visit(study).status == 404
    assert "pass to you" in admin.open("/console/account").follow("Remove colleague").text
    assert "is removed" in admin.press("Remove account").text
    assert admin.visit(study, "/delete").status == 200
    assert colleague.visit(study).path.startswith("/console/sign-in")


def test_participants_meet_nothing_of_the_console(app, admin, tmp_path):
    participant = Participant(app, new_study(app, tmp_path).path)
    response = participant.submit()
    assert response.status_code == 200 and "Cookie" not in response.vary


def test_a_restore_brings_back_no_sign_in_or_link_and_strands_no_job(app, admin, tmp_path):
    admin.visit(new_study(app, tmp_path), "/manage").press("Download an archive")
    with app.app_context():
        db.session.execute(update(Job).values(state="running"))
        link = accounts.ticket_path()
    back_up(tmp_path / "data", tmp_path / "b.zip")
    copy = Experimenter(app)
    copy.client.set_cookie("session", admin.client.get_cookie("session").value)
    admin.open("/console/account").press("Cancel 1 unused link").press("Sign out")
    restore(tmp_path / "b.zip", tmp_path / "data", replace=True)
    assert copy.open("/console").path == "/console/sign-in" and copy.open(link).status == 404
    assert [job.state for job in stored(app, Job)] == ["waiting"]


def test_joining_in_a_browser_that_is_signed_in_ends_the_earlier_sign_in(app, admin):
    link = admin.open("/console/account").press("Make an invitation").page.find(id="invitation")
    admin.open(link["value"]).press("Create account", {"name": "colleague", "password": PASSWORD})
    admin.press("Sign out")
    assert not stored(app, SignIn)
