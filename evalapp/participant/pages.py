"""A sitting under way: its pages, sounds, answers and spoken comments."""

import re
from typing import Any, NoReturn

from flask import Response, make_response, render_template, request
from flask_babel import gettext as _

from evalapp.methods.page import AnswerError, Page
from evalapp.participant import presenting
from evalapp.participant.visit import Visit, blueprint, current, refuse
from evalapp.serving.limits import RECORDING_BYTES
from evalapp.sittings import answers
from evalapp.sittings.answers import Standing, Submission, page_at
from evalapp.sittings.plans import volume_page
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Sitting, db
from evalapp.studies.withdrawal import spaced

RECORDING_TYPE = re.compile(r"(audio|video)/[\w.+-]{1,30}(; ?codecs=[\w., \"-]{1,40})?", re.ASCII)
SOUND_CACHING = "private, max-age=86400, immutable"

SITTING = "/sittings/<sitting_id>"
PAGE = f"{SITTING}/pages/<int(max=100000):position>"


def sitting_page(visit: Visit, sitting: Sitting) -> Response:
    """The one document that a sitting runs in, with its current page ready inside."""
    _require_running(visit, sitting)
    kinds = {task.kind for task in visit.contents.definition.parts.values()}
    start = {
        "id": sitting.id,
        "address": presenting.sitting_path(visit, sitting),
        "set_volume": visit.contents.definition.set_volume,
        "shared_device": visit.entry == "lab" or visit.purpose == "preview",
        "page": presenting.current_page(visit, sitting),
    }
    html = render_template(
        "participant/sitting.html",
        start=start,
        stylesheets=filter(None, (presenting.asset(f"methods/{k}.css") for k in sorted(kinds))),
        withdrawal_code=spaced(sitting.withdrawal_code),
    )
    return _release_lab_computer(visit, sitting, make_response(html))


@blueprint.get(f"{SITTING}/page")
def current_page(sitting_id: str) -> Response:
    visit, sitting = _held(sitting_id)
    response = make_response(presenting.current_page(visit, sitting))
    return _release_lab_computer(visit, sitting, response)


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
    address = f"{presenting.sitting_path(visit, sitting)}/volume"
    return presenting.describe(visit, volume_page(visit.contents), address)


@blueprint.get(f"{SITTING}/volume/sounds/<slot>")
def volume_sound(sitting_id: str, slot: str) -> Response:
    visit, _sitting = _held(sitting_id)
    return _sound(volume_page(visit.contents), slot)


@blueprint.post(PAGE)
def submit(sitting_id: str, position: int) -> Response:
    """Store an answer. Sending it again changes nothing; the first answer to a page stands."""
    visit, sitting = _held(sitting_id)
    if position > sitting.position or position >= len(sitting.plan):
        refuse(409, _("This page is out of date. Please reload it."))
    page = page_at(sitting, position)
    try:
        submission = answers.check_submission(visit.contents, page, request.get_data())
    except AnswerError as error:
        refuse(422, _("That answer could not be accepted (%(cause)s).", cause=error))
    if position == sitting.position and sitting.state == "started":
        if visit.purpose == "preview":
            moved = answers.progress_after(visit.contents, sitting, submission.answer)
            return visit.hand_key(_receipt(moved, True), visit.preview_key(sitting, moved))
        if progress := answers.store_answer(visit.contents, sitting, submission):
            return _receipt(progress, True)
        # Another request stored an answer first, or withdrew the sitting.
        if not db.session.get(Sitting, sitting.id, populate_existing=True):
            _refuse_stranger()
    return _receipt(sitting, _is_stored(sitting, position, submission))


@blueprint.put(f"{PAGE}/recording")
def record(sitting_id: str, position: int) -> tuple[str, int]:
    visit, sitting = _held(sitting_id)
    is_current = position == sitting.position and sitting.state == "started"
    if not is_current or not visit.contents.step_of(page_at(sitting, position)).records_speech:
        refuse(409, _("This page is out of date. Please reload it."))
    request.max_content_length = RECORDING_BYTES
    media_type, audio = request.content_type or "", request.get_data()
    if not audio or not RECORDING_TYPE.fullmatch(media_type) or len(media_type) > 100:
        refuse(422, _("The recording could not be saved. Please type your comment instead."))
    if visit.purpose != "preview" and not answers.store_recording(sitting, media_type, audio):
        refuse(409, _("This page is out of date. Please reload it."))
    return "", 204


def _held(sitting_id: str) -> tuple[Visit, Sitting]:
    """The sitting in the address, which must be the one whose key this browser holds."""
    visit = current()
    sitting = visit.sitting()
    if sitting is None or sitting.id != sitting_id:
        _refuse_stranger()
    _require_running(visit, sitting)
    return visit, sitting


def _refuse_stranger() -> NoReturn:
    refuse(403, _("This sitting is no longer open in this browser. Please reload the page."))


def _require_running(visit: Visit, sitting: Sitting) -> None:
    if visit.study.state == "closed" and sitting.state == "started" and not sitting.simulated:
        refuse(403, _("This study has closed."))


def _reachable(sitting: Sitting, position: int) -> Page:
    """The current page or the one after it. Nobody looks further ahead, or back."""
    if sitting.state != "started" or position not in (
        sitting.position,
        presenting.upcoming(sitting, sitting.position),
    ):
        refuse(409, _("This page is out of date. Please reload it."))
    return page_at(sitting, position)


def _sound(page: Page, slot: str) -> Response:
    if slot not in page.playable:
        refuse(404, _("This page is out of date. Please reload it."))
    # Not send_file: its ETag, date and file name would each tell one stimulus from another.
    wav = (data_folder().sounds / page.playable[slot].file).read_bytes()
    return Response(wav, mimetype="audio/wav", headers={"Cache-Control": SOUND_CACHING})


def _receipt(progress: Standing | Sitting, stored: bool) -> Response:
    ended = progress.state != "started"
    return make_response({"stored": stored, "position": progress.position, "ended": ended})


def _is_stored(sitting: Sitting, position: int, submission: Submission) -> bool:
    stored = db.session.get(Answer, (sitting.id, position))
    return stored is not None and stored.content == submission.answer


def _release_lab_computer(visit: Visit, sitting: Sitting, response: Response) -> Response:
    """Once its closing page is sent, a lab sitting leaves nothing for the next participant."""
    is_over = visit.entry == "lab" and sitting.state != "started"
    return visit.take_key(response) if is_over else response
