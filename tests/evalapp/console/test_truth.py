"""The console says how things stand, and asks before it does what cannot be undone."""

import io
import sys
from codecs import BOM_UTF8
from zipfile import ZipFile

import pytest

from evalapp.cli import main, options
from evalapp.console import access, accounts, sittings
from evalapp.storage.tables import Invitation, Member, Sitting, Study, db
from evalapp.studies import catalogue
from tests.evalapp.console.acting import PASSWORD, Experimenter
from tests.servers import on_both_databases
from tests.support import Participant, make_set, new_study, part, stored


def test_the_bare_address_leads_to_the_console(app):
    assert (
        Experimenter(app).open("/").follow("Sign in as an experimenter").page.h1.text == "Sign in"
    )


@pytest.mark.parametrize(
    ("state", "button"),
    [("open", "Pause"), ("paused", "Open the study"), ("draft", "Open the study")],
)
def test_a_stale_button_does_not_reopen_a_closed_study(app, admin, tmp_path, state, button):
    admin.visit(new_study(app, tmp_path, state=state))
    with app.app_context():
        catalogue.set_state(catalogue.find_study("study"), "closed")
    assert "the study had meanwhile become closed" in admin.press(button).text
    assert stored(app, Study)[0].state == "closed"


@on_both_databases
def test_every_page_counts_alike_and_a_full_study_says_so(app, admin, tmp_path):
    study = new_study(app, tmp_path, quota=2)
    Participant(app, study.path).finish()
    with app.app_context():
        sittings.exclude(db.session.query(Sitting).one(), "coughing")
    Participant(app, study.path).finish()
    assert "Open to participants" in admin.visit(study).text
    Participant(app, study.path).finish()
    assert "Full 3 1 of them excluded" in admin.open("/console").text
    overview = admin.visit(study).text
    assert "Full It has met its quota" in overview and "3 Finished" in overview
    assert "2 of 2 finished and included. Of the 3 who finished, 1 is excluded" in overview
    assert "Finished 3" in admin.visit(study, "/sittings").text


def test_nobody_is_under_way_in_a_closed_study(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path).submit()
    assert "1 Under way" in admin.visit(study).text
    assert "0 Under way 1 Unfinished" in admin.press("Close").text


@pytest.mark.parametrize("typed", ["josé  garcía", "Jose Garcia", "JOSE\u0301GARCIA", "garc"])
def test_find_overlooks_case_spaces_and_accents(app, admin, tmp_path, typed):
    study = new_study(app, tmp_path, entry="invitation")
    with app.app_context():
        made = catalogue.invite(catalogue.find_study("study"), ["José García", "Other"])
    for invitation in made:
        Participant(app, f"{study.path}?invitation={invitation.token}")
    found = admin.visit(study, "/sittings").press("Find", {"find": typed}).text
    assert "José García" in found and "Other" not in found


def test_a_repeated_label_is_pointed_out_and_an_invitation_can_be_cancelled(app, admin, tmp_path):
    study = new_study(app, tmp_path, entry="invitation")
    admin.visit(study, "/invitations").press("Make links", {"labels": "AB\nCD\nAB"})
    assert "Listed more than once: AB." in admin.text and "2 invitations ready" in admin.text
    assert "Invited before: CD." in admin.press("Make links", {"labels": "CD"}).text
    link = admin.page.select_one("#link-1")["value"]
    admin.follow("Cancel the invitation AB").press("Cancel invitation")
    assert [each.label for each in stored(app, Invitation)] == ["CD"]
    assert app.test_client().get(link).status_code == 404


def test_handing_a_study_over_asks_first(app, admin, tmp_path):
    study, _ = new_study(app, tmp_path), Experimenter(app, "colleague")
    admin.visit(study, "/manage").press("Share", {"name": "colleague", "role": "owner"})
    assert "Hand the study over to colleague?" in admin.text and not stored(app, Member)
    assert "colleague is now the owner" in admin.press("Hand over").text


@pytest.mark.parametrize("how", ["unshared", "account removed"])
def test_a_removed_colleagues_preview_link_stops_working(app, admin, tmp_path, how):
    study = new_study(app, tmp_path)
    colleague = Experimenter(app, "colleague").given(study, "analyst")
    theirs, ours = (each.visit(study, "/preview").path for each in (colleague, admin))
    under_way = Participant(app, theirs)
    (sound, *_) = under_way.page["sounds"].values()
    with app.app_context():
        account = accounts.find_account("colleague")
        if how == "unshared":
            access.share(catalogue.find_study("study"), account, None)
        else:
            accounts.remove_account(account)
    assert [under_way.client.get(path).status_code for path in (theirs, sound)] == [404, 404]
    assert app.test_client().get(ours).status_code == 200


def test_the_payment_list_has_no_blank_rows_when_redirected_on_windows(app, tmp_path, monkeypatch):
    Participant(app, new_study(app, tmp_path, entry="lab").path, code="Łucja").finish()
    redirected = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n", write_through=True)
    monkeypatch.setattr(sys, "stdout", redirected)
    main(["study", "sittings", "study", "--data", str(tmp_path / "data")], standalone_mode=False)
    _, row = redirected.buffer.getvalue().decode().splitlines()
    assert "ŁUCJA" in row


def test_printed_commands_are_quoted_for_the_systems_shell(monkeypatch):
    for system, quoted in [("win32", '"C:\\my data"'), ("linux", "'C:\\my data'")]:
        monkeypatch.setattr(sys, "platform", system)
        assert options.command_line("evalapp", "--data", "C:\\my data").endswith(f"--data {quoted}")


@on_both_databases
def test_the_list_shows_groups_refused_consents_and_narrow_band(app, admin, tmp_path):
    consent = {"kind": "consent", "name": "sharing", "required": False}
    settings = {"groups": ["young", "old"], "exclude": {"declined_consent": False}}
    study = new_study(app, tmp_path, consent, part(), **settings)
    Participant(app, study.path).finish()
    other = Participant(app, study.path)
    other.submit({"agreed": False}), other.submit(sample_rate=16_000)
    latest, first = (row.text for row in admin.visit(study, "/sittings").page.select("tbody tr"))
    assert "Did not consent to 'sharing'" in latest and "Narrow band: played at 16 kHz" in latest
    assert "Group: " in first and "consent" not in first and "Narrow" not in first


def test_downloaded_tables_have_one_byte_order_mark(app, admin, tmp_path):
    study = new_study(app, tmp_path)
    assert admin.visit(study, "/payments.csv").response.data.startswith(BOM_UTF8 + b"participant,")
    with ZipFile(io.BytesIO(admin.visit(study, "/metrics/stimuli.zip").response.data)) as zipped:
        assert zipped.read("stimuli.csv").startswith(BOM_UTF8 + b"part,")


def test_a_metrics_direction_can_be_stated_and_reversed(app, admin, tmp_path):
    manifest = make_set(tmp_path / "set") / "manifest.json"
    manifest.write_text(manifest.read_text().replace("relative_spectral_error", "mine"))
    assert "direction is not known" in admin.visit(new_study(app, tmp_path), "/metrics").text
    assert "10 of 10; smaller is closer" in admin.press("Smaller is closer: mine").text
    assert "10 of 10; larger is closer" in admin.press("Reverse: mine").text


def test_overview_says_when_those_under_way_hold_the_last_places(app, admin, tmp_path):
    study = new_study(app, tmp_path, quota=2)
    Participant(app, study.path).finish()
    assert "hold the remaining places" not in admin.visit(study).text
    Participant(app, study.path)
    assert Participant(app, study.path).start is None
    assert "hold the remaining places" in admin.visit(study).text


def test_a_form_that_expired_or_was_signed_out_leads_back_to_its_question(app, admin, tmp_path):
    admin.visit(new_study(app, tmp_path, entry="invitation"), "/invitations")
    admin.press("Make links", {"labels": "José G"}).follow("Cancel the invitation José G")
    admin.press("Cancel invitation", {"csrf_token": "old"}).follow("Back to the form")
    admin.client.delete_cookie("session")
    admin.press("Cancel invitation").press("Sign in", {"name": "admin", "password": PASSWORD})
    assert "Cancel the invitation “José G”?" in admin.text and stored(app, Invitation)


def test_a_column_that_cannot_be_a_metric_is_left_out_with_a_word(app, admin, tmp_path):
    sheet = b"trial,stimulus,mine,spaced,blank\ntone1,match1,1,about 2,\n"
    admin.visit(new_study(app, tmp_path), "/metrics").press("Upload", sheet={"s.csv": sheet})
    assert "The column 'spaced' is left out" in admin.text and "blank" not in admin.text
    assert "1 metric added" in admin.press("Add 1 metric", {"closer mine": "smaller"}).text
