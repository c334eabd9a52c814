"""One request under a study's link: which study, why, and which sitting this browser holds."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, NoReturn
from urllib.parse import urlencode

from flask import Blueprint, Response, abort, g, make_response, render_template, request
from flask_babel import gettext as _
from sqlalchemy.exc import SQLAlchemyError

from evalapp.participant import preview
from evalapp.storage.tables import Sitting, Study
from evalapp.studies import links
from evalapp.studies.catalogue import contents
from evalapp.studies.contents import Contents

COOKIE = "sitting"
KEY = re.compile(r"[\w-]{22,32}", re.ASCII)
COOKIE_LIFE = timedelta(days=365)
LANGUAGES = ("en", "de", "fr", "es")
PROLIFIC = "https://app.prolific.com/submissions"

blueprint = Blueprint("participant", __name__, url_prefix=f"{links.PREFIX}/<link>")

_languages: dict[str, str] = {}  # of the links followed so far, for when the database is down


@dataclass(frozen=True)
class Departure:
    """How a participant leaves: the code that their ending earns, and the way back to Prolific."""

    code: str
    prolific: str | None


@dataclass(frozen=True)
class Visit:
    link: str
    study: Study
    purpose: links.Purpose
    contents: Contents
    held: Sitting | None  # the stored sitting whose key this browser holds

    @property
    def path(self) -> str:
        return f"{request.script_root}{links.PREFIX}/{self.link}"

    def sitting_path(self, sitting_id: str) -> str:
        return f"{self.path}/sittings/{sitting_id}"

    @property
    def entry(self) -> str:
        """How people come in. A pilot or preview needs no invitation, code or identifier."""
        return self.contents.definition.entry if self.purpose == "real" else "open"

    @property
    def key(self) -> str | None:
        """The key of the sitting that this browser has or would begin."""
        return as_key(request.cookies.get(COOKIE, ""))

    def sitting(self) -> Sitting | None:
        if self.purpose == "preview":
            return preview.resume(self.study, request.cookies.get(COOKIE, ""))
        return self.held

    def hand_key(self, response: Response, key: str, sitting_id: str = "") -> Response:
        response.set_cookie(
            COOKIE,
            key,
            max_age=None if self.entry == "lab" else COOKIE_LIFE,
            path=self._cookie_path(sitting_id),
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response

    def take_key(self, response: Response, sitting_id: str) -> Response:
        held = self.sitting()
        if self.entry != "open" or held is None or held.id == sitting_id:  # not another's
            response.delete_cookie(COOKIE, path=self._cookie_path(sitting_id))
        return response

    def _cookie_path(self, sitting_id: str) -> str:
        """Where people are told apart, each sitting has its own cookie: a browser may hold many."""
        return self.path if self.entry == "open" else self.sitting_path(sitting_id)

    def departure(self, ending: str) -> Departure:
        """`ending` is a sitting's last state, or "full" or "withdrawn"."""
        definition = self.contents.definition
        code = getattr(definition.closing, f"{ending}_code")
        if definition.entry != "prolific":
            return Departure(code, None)
        return Departure(
            code, f"{PROLIFIC}/complete?{urlencode({'cc': code})}" if code else PROLIFIC
        )


def as_key(text: str) -> str | None:
    return text if KEY.fullmatch(text) else None


@blueprint.url_value_preprocessor
def _take_link(endpoint: str | None, values: dict[str, Any] | None) -> None:
    (values or {}).pop("link")


@blueprint.before_request
def _require_study() -> None:
    if not _follow_link():
        refuse(404, _("This link does not lead to a study. Please check that it is complete."))
    # Another site's form could otherwise replace or drop this browser's sitting.
    if request.method != "GET" and request.headers.get("Sec-Fetch-Site") == "cross-site":
        refuse(403, _("Please open the study's link and try again."))


def _link() -> str:
    """The link that the request's address is under, whether or not it has a route."""
    is_under_one = request.path.startswith(f"{links.PREFIX}/")
    return request.path.split("/")[2] if is_under_one else ""


def _follow_link() -> bool:
    study, purpose, held = links.follow(_link(), as_key(request.cookies.get(COOKIE, "")))
    if study:
        g.visit = Visit(_link(), study, purpose, contents(study), held)
        _languages[study.link] = g.visit.contents.definition.language
    return study is not None


def find_study_for_error() -> None:
    """An error that came before any view is still put in the words of its link's study."""
    if "visit" not in g and _link():
        with suppress(SQLAlchemyError, OSError):
            _follow_link()


def current() -> Visit:
    return g.visit


def locale() -> str:
    """The study's language. Where there is no study, participants get their browser's."""
    if "visit" in g:
        return g.visit.contents.definition.language
    if not _link() and request.path != "/":
        return "en"
    return _languages.get(_link()) or request.accept_languages.best_match(LANGUAGES, "en")


@blueprint.context_processor
def page_context() -> dict[str, Any]:
    visit = g.get("visit")
    return {"visit": visit, "study": visit and visit.contents.definition, "language": locale()}


def notice(heading: str, message: str, ending: str | None = None) -> str:
    """A page with one message. With an `ending`, it also shows the way out."""
    departure = current().departure(ending) if ending else None
    said = {"heading": heading, "message": message, "departure": departure}
    return render_template("participant/notice.html", **said, **page_context())


def refusal(status: int, heading: str, message: str, ending: str | None = None) -> Response:
    """A message: as a page for a person, and as JSON for the page's script."""
    wants_page = request.accept_mimetypes.best_match(["application/json", "text/html"])
    body = notice(heading, message, ending) if wants_page == "text/html" else {"error": message}
    return make_response(body, status)


def refuse(status: int, message: str, ending: str | None = None) -> NoReturn:
    abort(refusal(status, _("Sorry"), message, ending))
