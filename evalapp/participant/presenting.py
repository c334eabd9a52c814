"""What a browser is sent for a page. No name, file, metric or role of a stimulus is in it."""

from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

from flask import g, render_template, url_for
from markdown_it import MarkdownIt
from markupsafe import Markup

from evalapp.assets import ASSETS
from evalapp.methods.base import Task
from evalapp.methods.page import TEXT_LIMIT, Page, Playback
from evalapp.participant.visit import Visit, blueprint, locale
from evalapp.sittings.stored_plan import page_at
from evalapp.storage.tables import Sitting
from evalapp.studies.withdrawal import spaced

PROLIFIC_RETURN = "https://app.prolific.com/submissions/complete"
RECORDING_SECONDS = 120

# Images are off because they would load from third parties.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


@blueprint.app_template_filter()
@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    """An experimenter's text, with its headings below the page's own and links in a new tab."""
    tokens = _MARKDOWN.parse(text)
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(levels.index(token.tag) + 2, 6)}"
        token.attrs.pop("style", None)  # a table's alignment, which the security policy forbids
        for link in (child for child in token.children or [] if child.type == "link_open"):
            link.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


@blueprint.context_processor
def _every_page() -> dict[str, Any]:
    visit = g.get("visit")
    return {"visit": visit, "study": visit and visit.contents.definition, "language": locale()}


def sitting_path(visit: Visit, sitting: Sitting) -> str:
    return f"{visit.path}/sittings/{sitting.id}"


def upcoming(sitting: Sitting, position: int) -> int | None:
    """The page likeliest to follow, which a browser may load ahead."""
    later = range(position + 1, len(sitting.plan))
    return next((place for place in later if not sitting.plan[place].get("retry")), None)


def current_page(visit: Visit, sitting: Sitting) -> dict[str, Any]:
    if sitting.state == "started":
        return planned_page(visit, sitting, sitting.position)
    return _closing_page(visit, sitting)


def planned_page(visit: Visit, sitting: Sitting, position: int) -> dict[str, Any]:
    address = f"{sitting_path(visit, sitting)}/pages/{position}"
    return describe(visit, page_at(sitting, position), address) | {
        "position": position,
        "upcoming": upcoming(sitting, position),
        "progress": position / len(sitting.plan),
    }


def describe(visit: Visit, page: Page, address: str) -> dict[str, Any]:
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
        has_target=page.target is not None,
        is_trial=page.role is not None,
        is_practice=page.role == "practice",
        number=page.number,
        playback=playback,
        text_limit=TEXT_LIMIT,
        recording_seconds=RECORDING_SECONDS,
    )
    return {
        "kind": step.kind,
        "address": address,
        "html": html,
        "script": asset(f"{step.folder}/{step.kind}.js"),
        "sounds": {slot: f"{address}/sounds/{slot}" for slot in page.playable},
        "must_hear": step.must_hear(page),
        "records_speech": step.records_speech,
        "playback": playback.model_dump(),
        "view": view,
    }


def asset(name: str) -> str | None:
    """The address of a script or stylesheet that a kind of step may have."""
    return url_for("static", filename=name) if _exists(name) else None


@lru_cache
def _exists(name: str) -> bool:
    return (ASSETS / "static" / name).is_file()


def _closing_page(visit: Visit, sitting: Sitting) -> dict[str, Any]:
    """Sent only after the last answer is stored, since it holds the completion code."""
    earns_code = not sitting.simulated or visit.purpose == "preview"
    code = getattr(visit.contents.definition.closing, f"{sitting.state}_code") if earns_code else ""
    back = code and visit.contents.definition.entry == "prolific"
    html = render_template(
        "participant/closing.html",
        state=sitting.state,
        code=code,
        prolific=f"{PROLIFIC_RETURN}?{urlencode({'cc': code})}" if back else None,
        withdrawal_code=spaced(sitting.withdrawal_code),
    )
    return {"kind": "closing", "ending": sitting.state, "html": html, "sounds": {}, "progress": 1}
