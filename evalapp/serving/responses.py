"""What all responses share: protective headers, and how failures are put to people."""

from flask import Flask, Response, render_template, request
from flask_babel import gettext as _
from sqlalchemy.exc import SQLAlchemyError
from werkzeug.exceptions import HTTPException, default_exceptions

from evalapp.participant.visit import find_study_for_error, page_context, refusal
from evalapp.serving.logs import log, route
from evalapp.storage import health
from evalapp.storage.tables import db

RETRY_SECONDS = "5"
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "media-src 'self' blob:; connect-src 'self'; frame-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=(self)",
    "Referrer-Policy": "same-origin",  # a link is a secret, so other sites must not be told it
    "X-Content-Type-Options": "nosniff",
}


def init_app(app: Flask) -> None:
    app.after_request(_protect)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(SQLAlchemyError, _storage_error)
    app.register_error_handler(OSError, _storage_error)
    app.add_url_rule("/health", "health", _health)
    app.add_url_rule("/", "front", _front_page)


def _protect(response: Response) -> Response:
    """A view may have set any of these otherwise."""
    given = set(response.headers.keys())
    response.headers.extend([header for header in HEADERS.items() if header[0] not in given])
    if request.is_secure:
        response.headers["Strict-Transport-Security"] = "max-age=31536000"
    return response


def _health() -> tuple[dict[str, str], int]:
    """Whether an answer could be stored now. Anyone may ask, so it names no path or study."""
    if fault := health.storage_fault():
        return {"status": "failing", "cause": fault.cause}, 503
    return {"status": "ok"}, 200


def _front_page() -> str:
    """The site's bare address. It names no study, since a study's link is a secret."""
    return render_template("participant/front.html", **page_context())


def _http_error(error: HTTPException) -> Response:
    find_study_for_error()
    status = error.code or 500
    heading, message = _wording(status)
    if error.description != getattr(default_exceptions.get(status), "description", None):
        message = message if status == 429 else str(error.description)  # the view's own words
    response = refusal(status, heading, message)
    response.headers.extend([each for each in error.get_headers() if each[0] != "Content-Type"])
    return response


def _wording(status: int) -> tuple[str, str]:
    match status:
        case 404:
            return _("Page not found"), _("Please check that the address is complete.")
        case 413:
            return _("Too large"), _("That is more than can be sent at once.")
        case 429:
            return _("Please wait"), _("There have been too many requests. Please try again soon.")
        case 500:
            return _("Something went wrong"), _("Please try again. Earlier answers are safe.")
    return _("Sorry"), _("That request could not be accepted.")


def _storage_error(error: Exception) -> Response:
    fault = health.diagnose(error)
    if fault is None:
        raise error
    db.session.close()
    health.remember(fault)
    log.error("%s: %s", route(), fault)
    message = _("The server cannot save or load anything just now. Earlier answers are safe.")
    if request.blueprint != "participant":
        message = f"Storage is failing: {fault.cause}. The server's log says more."
    response = refusal(503, _("Please try again in a moment"), message)
    response.headers["Retry-After"] = RETRY_SECONDS
    if request.method == "GET":
        response.headers["Refresh"] = RETRY_SECONDS
    return response
