"""The console's blueprint, and the guards that every one of its pages stands behind."""

import io
import tempfile
from collections.abc import Callable
from functools import wraps
from typing import IO, Any, NamedTuple, TextIO, TypeVar

from flask import (
    Blueprint,
    abort,
    current_app,
    flash,
    g,
    redirect,
    render_template,
    request,
    send_file,
    url_for,
)
from flask.typing import ResponseReturnValue
from flask_login import LoginManager, current_user
from flask_wtf.csrf import CSRFError, generate_csrf, validate_csrf
from werkzeug.exceptions import HTTPException, default_exceptions
from werkzeug.wrappers import Response
from wtforms import ValidationError

from evalapp.console import sittings, uploads, wording
from evalapp.console.access import allows, role_in
from evalapp.console.accounts import PREFIX
from evalapp.console.pages.spooling import accept_uploads
from evalapp.errors import EvalappError
from evalapp.storage.health import storage_fault
from evalapp.storage.tables import Account, AnyQuery, Role, Study, db
from evalapp.studies.catalogue import contents
from matcher import MatcherError
from matcher.common.wording import counted

View = Callable[..., ResponseReturnValue]
AView = TypeVar("AView", bound=View)

PUBLIC = {"console.sign_in", "console.join"}
FORM_BYTES = 5_000_000
PAGE_SIZE = 50
LAST_PAGE = 100_000
EXPLANATIONS = {
    403: "Your role does not allow that. The study's owner can change it.",
    404: "There is nothing here, or it has not been shared with you.",
    413: f"Send at most {uploads.LIMITS} at a time.",
    429: "There have been too many attempts. Please wait a quarter of an hour.",
}

blueprint = Blueprint("console", __name__, url_prefix=PREFIX)
logins = LoginManager()


def me() -> Account:
    return current_user._get_current_object()


@blueprint.before_request
def _guard() -> Response | None:
    """Nobody's request body is read before they have signed in, beyond a small form."""
    if current_user.is_authenticated:
        request.max_content_length = request.max_form_memory_size = FORM_BYTES
        if request.mimetype == "multipart/form-data":
            accept_uploads()
    elif request.endpoint not in PUBLIC:
        onward = None if request.endpoint == "console.home" else _page_of_request()
        return redirect(url_for("console.sign_in", next=onward), 303)
    typed = (text for values in request.values.listvalues() for text in values)
    if any("\0" in text for text in (request.path, *typed)):  # PostgreSQL cannot hold it
        abort(400, "The request holds a null character.")
    if request.method not in ("GET", "HEAD"):
        try:
            validate_csrf(request.form.get("csrf_token"))
        except ValidationError:
            raise CSRFError("This form has expired. Open it afresh and try again.") from None
    return None


def _page_of_request() -> str | None:
    """Where to come back to. A form that posts to its own page is shown there again."""
    has_page = request.url_rule and "GET" in (request.url_rule.methods or ())
    return request.full_path.removesuffix("?") if has_page else None


@blueprint.context_processor
def _helpers() -> dict[str, Any]:
    account = me() if current_user.is_authenticated else None
    return {
        "me": account,
        "fault": storage_fault() if account else None,
        "csrf_token": generate_csrf,
        "allows": allows,
        "uploads_limit": uploads,
        "counted": counted,
        "duration": wording.duration,
        "sentence": wording.sentence,
    }


@blueprint.errorhandler(HTTPException)
def _http_error(error: HTTPException) -> tuple[str, int]:
    status = error.code or 500
    is_stock = error.description == getattr(default_exceptions.get(status), "description", None)
    explained = EXPLANATIONS.get(status) if is_stock or status == 429 else None
    heading, back = error.name.capitalize(), None
    if isinstance(error, CSRFError):
        heading, back = "Nothing was changed", _page_of_request()
    return page("error", heading=heading, message=explained or error.description, back=back), status


@blueprint.errorhandler(EvalappError)
@blueprint.errorhandler(MatcherError)
def _refused(error: Exception) -> tuple[str, int]:
    db.session.rollback()
    return page("error", heading="That did not work", message=wording.sentence(str(error))), 400


def study_route(rule: str, needs: Role, *methods: str) -> Callable[[AView], AView]:
    """A page of a study, for those with at least this role. The view is given the study."""

    def register(view: AView) -> AView:
        @wraps(view)
        def guarded(study_id: str, **values: Any) -> ResponseReturnValue:
            study = db.session.get(Study, study_id)
            role = role_in(study, me()) if study else None
            if study is None or role is None:
                abort(404)
            if not allows(role, needs):
                abort(403)
            g.console = {
                "study": study,
                "role": role,
                "edits": allows(role, "experimenter"),
                "definition": contents(study).definition,
                "standing": sittings.standing(study),
                "statuses": sittings.statuses(study),
            }
            return view(study, **values)

        path = f"/studies/<study_id>{rule}"
        blueprint.add_url_rule(path, view_func=guarded, methods=methods or ["GET"])
        return view

    return register


@blueprint.url_defaults
def _this_study(endpoint: str, values: dict[str, Any]) -> None:
    """Within a study's pages, links to its other pages need not name it."""
    if "console" in g and current_app.url_map.is_endpoint_expecting(endpoint, "study_id"):
        values.setdefault("study_id", g.console["study"].id)


def page(name: str, /, **context: Any) -> str:
    return render_template(f"console/{name}.html", **g.get("console", {}) | context)


def go(endpoint: str, **values: Any) -> Response:
    return redirect(url_for(f"console.{endpoint}", **values), 303)


def warn(message: str) -> None:
    flash(message, "warning")


def confirmation(question: str, consequences: list[str], verb: str, back: str) -> str:
    """The page that asks before something is deleted. It posts to its own address."""
    return page("confirm", question=question, consequences=consequences, verb=verb, back=back)


def address(path: str) -> str:
    return request.url_root.rstrip("/") + path


def download(name: str, write: Callable[[IO[bytes]], object]) -> Response:
    """A file that is written to disk first, since it may be large."""
    file = tempfile.TemporaryFile()  # noqa: SIM115  closed with the response
    write(file)
    size = file.tell()
    file.seek(0)
    response = send_file(file, as_attachment=True, download_name=name)
    response.content_length = size
    return private(response)


def csv_download(name: str, write: Callable[[TextIO], object]) -> Response:
    text = io.StringIO(newline="")
    write(text)
    return download(name, lambda file: file.write(text.getvalue().encode()))


def private(response: Response, policy: str | None = None) -> Response:
    """Keep a file out of caches. With a `policy` of its own, the console may frame it."""
    response.headers["Cache-Control"] = "no-store"
    if policy:
        framed = "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
        response.headers["Content-Security-Policy"] = f"default-src 'none'; {policy}; {framed}"
    return response


class Paged(NamedTuple):
    rows: list[Any]
    number: int
    has_more: bool


def paged(query: AnyQuery) -> Paged:
    """The rows of the page that the request asks for. Nothing is counted."""
    number = min(max(request.args.get("page", 1, int), 1), LAST_PAGE)
    rows = db.session.execute(query.offset((number - 1) * PAGE_SIZE).limit(PAGE_SIZE + 1)).all()
    return Paged(list(rows[:PAGE_SIZE]), number, len(rows) > PAGE_SIZE)


@blueprint.route("/<path:unknown>", methods=["GET", "POST"])
def missing(unknown: str) -> ResponseReturnValue:
    abort(404)
