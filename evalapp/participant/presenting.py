"""What a browser is sent for a page. No name, file, metric or role of a stimulus is in it."""

from typing import Any

from flask import render_template, url_for

from evalapp.methods.base import Task
from evalapp.methods.page import TEXT_LIMIT, Page, Playback
from evalapp.participant.visit import Visit
from evalapp.serving.statics import with_imports
from evalapp.sittings.stored_plan import page_at, page_count, upcoming
from evalapp.storage.tables import Sitting
from evalapp.studies.withdrawal import spaced

RECORDING_SECONDS = 120


def current_page(visit: Visit, sitting: Sitting) -> dict[str, Any]:
    if sitting.state == "started":
        return planned_page(visit, sitting, sitting.position)
    return _closing_page(visit, sitting)


def planned_page(visit: Visit, sitting: Sitting, position: int) -> dict[str, Any]:
    page, address = page_at(sitting, position), f"{visit.sitting_path(sitting.id)}/pages/{position}"
    # An introduction speaks of the trials that follow it.
    introduces = page.role is None and page.step in visit.contents.definition.parts
    has_target = page_at(sitting, position + introduces).target is not None
    return describe(visit, page, address, has_target) | {
        "position": position,
        "upcoming": upcoming(sitting, position),
        "progress": position / page_count(sitting),
    }


def describe(visit: Visit, page: Page, address: str, has_target: bool = True) -> dict[str, Any]:
    """A page's markup, with what its script needs. Sounds are addressed by their place alone."""
    written, step = visit.contents.step(page.step), visit.contents.step_of(page)
    view = step.view(page)
    playback = Playback()  # the volume page and the headphone check have ways of their own
    if isinstance(step, Task):
        playback = visit.contents.definition.playback_of(step)
    html = render_template(
        f"{written.folder}/{written.kind}.html",
        step=written,
        view=view,
        slots=list(page.slots),
        has_target=has_target,
        has_examples=bool(page.examples),
        is_trial=page.role is not None,
        is_practice=page.role == "practice",
        number=page.number,
        playback=playback,
        text_limit=TEXT_LIMIT,
        recording_seconds=RECORDING_SECONDS,
    )
    script = f"{step.folder}/{step.kind}.js"
    recorder = ["participant/recorder.js"] * step.records_speech
    return {
        "kind": step.kind,
        "address": address,
        "html": html,
        "script": next(reversed(assets(script)), None),
        "modules": assets(script, *recorder),
        "sounds": {slot: f"{address}/sounds/{slot}" for slot in page.playable},
        "compared": list(page.to_hear),
        "must_hear": step.must_hear(page),
        "records_speech": step.records_speech,
        "playback": playback.model_dump(),
        "view": view,
    }


def assets(*names: str) -> list[str]:
    """The addresses of those scripts or stylesheets that exist, each after its imports."""
    found = dict.fromkeys(each for name in names for each in with_imports(name))
    return [url_for("static", filename=name) for name in found]


def _closing_page(visit: Visit, sitting: Sitting) -> dict[str, Any]:
    """Sent only after the last answer is stored, since it holds the completion code."""
    earns_code = not sitting.simulated or visit.purpose == "preview"
    html = render_template(
        "participant/closing.html",
        state=sitting.state,
        sitting_id=sitting.id,
        departure=visit.departure(sitting.state) if earns_code else None,
        withdrawal_code=spaced(sitting.withdrawal_code),
    )
    return {"kind": "closing", "ending": sitting.state, "html": html, "sounds": {}, "progress": 1}
