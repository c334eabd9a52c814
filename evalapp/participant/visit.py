"""One request under a study's link: which study, why, and which sitting this browser holds."""

import re
from dataclasses import asdict, dataclass
from datetime import timedelta
from typing import Any, NoReturn

from flask import (
    Blueprint,
    Response,
    abort,
    current_app,
    g,
    make_response,
    render_template,
    request,
)
from flask_babel import gettext as _
from itsdangerous import BadSignature, URLSafeSerializer

from evalapp.sittings.admission import new_sitting
from evalapp.sittings.answers import Standing
from evalapp.storage.tables import Sitting, Study
from evalapp.studies import links
from evalapp.studies.catalogue import contents
from evalapp.studies.contents import Contents

COOKIE = "sitting"
KEY = re.compile(r"[\w-]{22,32}", re.ASCII)
COOKIE_LIFE = timedelta(days=365)

blueprint = Blueprint("participant", __name__, url_prefix=f"{links.PREFIX}/<link>")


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

    @property
    def entry(self) -> str:
        """How people come in. A pilot or preview needs no invitation, code or identifier."""
        return self.contents.definition.entry if self.purpose == "real" else "open"

    @property
    def key(self) -> str | None:
        """The key of the sitting that this browser has or would begin."""
        return as_key(request.cookies.get(COOKIE, ""))

    def sitting(self) -> Sitting | None:
        return self._previewed() if self.purpose == "preview" else self.held

    def hand_key(self, response: Response, key: str) -> Response:
        response.set_cookie(
            COOKIE,
            key,
            max_age=None if self.entry == "lab" else COOKIE_LIFE,
            path=self.path,
            secure=request.is_secure,
            httponly=True,
            samesite="Lax",
        )
        return response

    def take_key(self, response: Response) -> Response:
        response.delete_cookie(COOKIE, path=self.path)
        return response

    def preview_key(self, sitting: Sitting, progress: Standing | None = None) -> str:
        """A preview stores nothing: its cookie holds all that there is to know of it."""
        columns = {"id": sitting.id} | (asdict(progress) if progress else {})
        return _signer().dumps([self.study.revision, sitting.slot, columns])

    def _previewed(self) -> Sitting | None:
        try:
            revision, slot, columns = _signer().loads(request.cookies.get(COOKIE, ""))
        except BadSignature:
            return None
        if revision != self.study.revision:
            return None
        sitting = new_sitting(self.study, slot, simulated=True, sitting_id=columns["id"])
        for name, value in columns.items():
            setattr(sitting, name, value)
        return sitting


def as_key(text: str) -> str | None:
    return text if KEY.fullmatch(text) else None


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="preview")


@blueprint.url_value_preprocessor
def _take_link(endpoint: str | None, values: dict[str, Any] | None) -> None:
    g.link = (values or {}).pop("link")


@blueprint.before_request
def _follow_link() -> None:
    study, purpose, held = links.follow(g.link, as_key(request.cookies.get(COOKIE, "")))
    if study is None:
        refuse(404, _("This link does not lead to a study. Please check that it is complete."))
    g.visit = Visit(g.link, study, purpose, contents(study), held)
    # Another site's form could otherwise replace or drop this browser's sitting.
    if request.method != "GET" and request.headers.get("Sec-Fetch-Site") == "cross-site":
        refuse(403, _("Please open the study's link and try again."))


def current() -> Visit:
    return g.visit


def locale() -> str:
    return g.visit.contents.definition.language if "visit" in g else "en"


def notice(heading: str, message: str) -> str:
    return render_template("participant/notice.html", heading=heading, message=message)


def refusal(status: int, heading: str, message: str) -> Response:
    """A message: as a page for a person, and as JSON for the page's script."""
    wants_page = request.accept_mimetypes.best_match(["application/json", "text/html"])
    body = notice(heading, message) if wants_page == "text/html" else {"error": message}
    return make_response(body, status)


def refuse(status: int, message: str) -> NoReturn:
    abort(refusal(status, _("Sorry"), message))
