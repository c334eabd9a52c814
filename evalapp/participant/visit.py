"""One request under a study's link: which study, why, and which sitting this browser holds."""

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
from sqlalchemy import select
from sqlalchemy.orm import undefer

from evalapp.studies import links
from evalapp.studies.admission import new_sitting
from evalapp.studies.answers import Progress
from evalapp.studies.catalogue import contents
from evalapp.studies.contents import Contents
from evalapp.studies.tables import Sitting, Study, db

COOKIE = "sitting"
COOKIE_LIFE = timedelta(days=365)

blueprint = Blueprint("participant", __name__, url_prefix=f"{links.PREFIX}/<link>")


@dataclass(frozen=True)
class Visit:
    link: str
    study: Study
    purpose: links.Purpose
    contents: Contents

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
        cookie = request.cookies.get(COOKIE, "")
        return cookie if 16 <= len(cookie) <= 32 and cookie.isprintable() else None

    def sitting(self) -> Sitting | None:
        if self.purpose == "preview":
            return self._previewed()
        query = select(Sitting).filter_by(key=self.key, study_id=self.study.id)
        return db.session.scalar(query.options(undefer(Sitting.plan))) if self.key else None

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

    def preview_key(self, sitting: Sitting, progress: Progress | None = None) -> str:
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


def _signer() -> URLSafeSerializer:
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="preview")


@blueprint.url_value_preprocessor
def _take_link(endpoint: str | None, values: dict[str, Any] | None) -> None:
    g.link = (values or {}).pop("link")


@blueprint.before_request
def _follow_link() -> None:
    study, purpose = links.follow(g.link) if g.link.isprintable() else (None, "real")
    if study is None:
        refuse(404, _("This link does not lead to a study. Please check that it is complete."))
    g.visit = Visit(g.link, study, purpose, contents(study))
    # Another site's form could otherwise replace or drop this browser's sitting.
    if request.method != "GET" and request.headers.get("Sec-Fetch-Site") == "cross-site":
        refuse(403, _("Please open the study's link and try again."))


@blueprint.after_request
def _keep_private(response: Response) -> Response:
    response.headers.setdefault("Cache-Control", "no-store")
    return response


def current() -> Visit:
    return g.visit


def locale() -> str:
    return g.visit.contents.definition.language if "visit" in g else "en"


def notice(heading: str, message: str) -> str:
    return render_template("participant/notice.html", heading=heading, message=message)


def refuse(status: int, message: str) -> NoReturn:
    """Stop with a message: as a page for a person, and as JSON for the page's script."""
    wants_page = request.accept_mimetypes.best_match(["application/json", "text/html"])
    body = notice(_("Sorry"), message) if wants_page == "text/html" else {"error": message}
    abort(make_response(body, status))
