"""A sitting under way: its pages, sounds, answers and spoken comments."""

import re
from typing import Any, NoReturn

from flask import Response, make_response, render_template, request
from flask_babel import gettext as _

from evalapp.methods.page import AnswerError, Page
from evalapp.participant import presenting, preview
from evalapp.participant.downloads import download
from evalapp.participant.leaving import deleted_page
from evalapp.participant.visit import COOKIE, Visit, blueprint, current, refusal, refuse
from evalapp.serving.limits import RECORDING_BYTES
from evalapp.sittings import answers
from evalapp.sittings.answers import Standing, Submission
from evalapp.sittings.plans import volume_page
from evalapp.sittings.stored_plan import SittingGone, page_at, page_count, upcoming
from evalapp.storage.tables import Answer, Sitting, db
from evalapp.studies.withdrawal import is_withdrawn, spaced

RECORDING_TYPE = re.compile(r"(audio|video)/[\w.+-]{1,30}(; ?codecs=[\w., \"-]{1,40})?", re.ASCII)

SITTING = "/sittings/<sitting_id>"
PAGE = f"{SITTING}/pages/<int(max=100000):position>"


@blueprint.get(SITTING)
def document(sitting_id: str) -> Response:
    visit = current()
    if (sitting := visit.sitting()) and sitting.id == sitting_id:
        return sitting_page(visit, sitting)
    if is_withdrawn(sitting_id):
        return make_response(deleted_page(_("Thank you for your time.")))
    if COOKIE not in request.cookies:
        advice = _("To carry on, open the link that you were given. The study needs a cookie.")
        refuse(403, f"{_('This sitting is not open in this browser.')} {advice}")
    raise SittingGone("another sitting has taken its place")


def sitting_page(visit: Visit, sitting: Sitting) -> Response:
    """The one document that a sitting runs in, with its current page ready inside."""
    _require_running(visit, sitting)
    page = presenting.current_page(visit, sitting)
    kinds = sorted({task.kind for task in visit.contents.definition.parts.values()})
    start = {
        "id": sitting.id,
        "address": visit.sitting_path(sitting.id),
        "entry": visit.entry,
        "set_volume": visit.contents.definition.set_volume,
        "shared_device": visit.entry == "lab" or visit.purpose == "preview",
        "page": page,
    }
    html = render_template(
        "participant/sitting.html",
        start=start,
        stylesheets=presenting.assets(*(f"methods/{kind}.css" for kind in kinds)),
        modules=presenting.assets("participant/sitting.js") + page.get("modules", []),
        code=sitting.identifier,
        withdrawal_code=spaced(sitting.withdrawal_code),
    )
    return make_response(html)


@blueprint.get(f"{SITTING}/page")
def current_page(sitting_id: str) -> dict[str, Any]:
    return presenting.current_page(*_held(sitting_id))


@blueprint.get(PAGE)
def page_ahead(sitting_id: str, position: int) -> dict[str, Any]:
    visit, sitting = _held(sitting_id)
    _reachable(sitting, position)
    return presenting.planned_page(visit, sitting, position)


@blueprint.get(f"{PAGE}/sounds/<slot>")
def sound(sitting_id: str, position: int, slot: str) -> Response:
    _visit, sitting = _held(sitting_id)
    return _sound(_reachable(sitting, position), slot)


@blueprint.get(f"{SITTING}/volume")
def volume_again(sitting_id: str) -> dict[str, Any]:
    """For a sitting resumed on another device, where the old setting means nothing."""
    visit, sitting = _held(sitting_id)
    address = f"{visit.sitting_path(sitting.id)}/volume"
    return presenting.describe(visit, volume_page(visit.contents), address)


@blueprint.get(f"{SITTING}/volume/sounds/<slot>")
def volume_sound(sitting_id: str, slot: str) -> Response:
    visit, _sitting = _held(sitting_id)
    return _sound(volume_page(visit.contents), slot)


@blueprint.post(PAGE)
def submit(sitting_id: str, position: int) -> Response:
    """Store an answer. Sending it again changes nothing; the first answer to a page stands."""
    visit, sitting = _held(sitting_id)
    if position > sitting.position or position >= page_count(sitting):
        _out_of_date()
    page = page_at(sitting, position)
    try:
        submission = answers.check_submission(visit.contents, page, request.get_data())
    except AnswerError as error:
        refuse(422, _("That answer could not be accepted (%(cause)s).", cause=error))
    if position == sitting.position and sitting.state == "started":
        if visit.purpose == "preview":
            moved = answers.progress_after(visit.contents, sitting, submission.answer)
            key = preview.advance(visit.study, request.cookies[COOKIE], moved, submission.answer)
            return visit.hand_key(_receipt(moved, True), key)
        if progress := answers.store_answer(visit.contents, sitting, submission):
            return _receipt(progress, True)
        # Another request stored an answer first, or withdrew the sitting.
        if not db.session.get(Sitting, sitting.id, populate_existing=True):
            raise SittingGone("it was withdrawn this moment")
    return _receipt(sitting, _is_stored(sitting, position, submission))


@blueprint.put(f"{PAGE}/recording")
def record(sitting_id: str, position: int) -> tuple[str, int]:
    visit, sitting = _held(sitting_id)
    is_current = position == sitting.position and sitting.state == "started"
    if not is_current or not visit.contents.step_of(page_at(sitting, position)).records_speech:
        _out_of_date()
    request.max_content_length = RECORDING_BYTES
    media_type, audio = request.content_type or "", request.get_data()
    if not audio or not RECORDING_TYPE.fullmatch(media_type) or len(media_type) > 100:
        refuse(422, _("That request could not be accepted."))
    if visit.purpose != "preview" and not answers.store_recording(sitting, media_type, audio):
        _out_of_date()
    return "", 204


def _held(sitting_id: str) -> tuple[Visit, Sitting]:
    """The sitting in the address, which must be the one whose key this browser holds."""
    visit = current()
    sitting = visit.sitting()
    if sitting is None or sitting.id != sitting_id:
        raise SittingGone("this browser does not hold it")
    _require_running(visit, sitting)
    return visit, sitting


@blueprint.errorhandler(SittingGone)
def _gone(error: SittingGone) -> Response:
    return refusal(403, _("Sorry"), _("This sitting is not open in this browser."))


def _require_running(visit: Visit, sitting: Sitting) -> None:
    if visit.study.state == "closed" and sitting.state == "started" and not sitting.simulated:
        refuse(403, _("This study has closed."), "full")


def _out_of_date(status: int = 409) -> NoReturn:
    refuse(status, _("This page is out of date. Please reload it."))


def _reachable(sitting: Sitting, position: int) -> Page:
    """The current page or the one after it. Nobody looks further ahead, or back."""
    is_due = position == sitting.position or position == upcoming(sitting, sitting.position)
    if sitting.state != "started" or not is_due:
        _out_of_date()
    return page_at(sitting, position)


def _sound(page: Page, slot: str) -> Response:
    if slot not in page.playable:
        _out_of_date(404)
    wanted = request.accept_mimetypes.best_match(["audio/flac", "audio/wav"])
    file = page.playable[slot].file
    alike = [sound.file for sound in page.to_hear.values()] if slot in page.to_hear else [file]
    return download(file, alike, compressed=wanted == "audio/flac")


def _receipt(progress: Standing | Sitting, stored: bool) -> Response:
    ended = progress.state != "started"
    return make_response({"stored": stored, "position": progress.position, "ended": ended})


def _is_stored(sitting: Sitting, position: int, submission: Submission) -> bool:
    stored = db.session.get(Answer, (sitting.id, position))
    return stored is not None and stored.content == submission.answer
