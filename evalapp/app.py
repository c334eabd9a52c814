"""The app factory."""

from pathlib import Path
from typing import Any

from flask import Flask, Request, request
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface
from flask_babel import Babel
from flask_compress import Compress
from werkzeug.middleware.proxy_fix import ProxyFix

from evalapp import participant
from evalapp.assets import ASSETS
from evalapp.console import pages as console
from evalapp.serving import limits, responses, statics
from evalapp.serving.logs import log, route, without_values
from evalapp.storage import opening
from evalapp.storage.folder import DataFolder
from evalapp.studies import links, withdrawal

TRANSLATIONS = Path(__file__).parent / "participant" / "translations"


class Sessions(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        """Participants have none."""
        is_participant = request.path.startswith(f"{links.PREFIX}/")
        return None if is_participant else super().open_session(app, request)

    def get_cookie_secure(self, app: Flask) -> bool:
        """Secure wherever it can be: a lab network may have only plain HTTP."""
        return request.is_secure


class Site(Flask):
    jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    session_interface = Sessions()

    def log_exception(self, exc_info: Any) -> None:
        log.error("%s failed:\n%s", route(), without_values(exc_info[1]).rstrip())


def create_app(data: str | Path, *, database_url: str | None = None, proxies: int = 0) -> Flask:
    """The site, on the data folder `data`, which is created, checked and migrated as needed.

    The database is SQLite in that folder, unless `database_url` or else EVALAPP_DATABASE_URL names
    a PostgreSQL one. X-Forwarded headers are believed only of as many `proxies` as stand in front.
    """
    app = Site(__name__, template_folder=ASSETS / "templates", static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=limits.REQUEST_BYTES, SESSION_COOKIE_SAMESITE="Lax")
    folder = DataFolder(Path(data).resolve())
    opening.init_app(app, folder, database_url)
    with app.app_context(), opening.explaining_faults():
        withdrawal.withdraw_again()
    limits.limiter.init_app(app)
    Compress(app)
    Babel(
        app, locale_selector=participant.locale, default_translation_directories=str(TRANSLATIONS)
    )
    statics.init_app(app)
    responses.init_app(app)
    app.register_blueprint(participant.blueprint)
    console.init_app(app)
    if proxies:
        trusting = ProxyFix(app.wsgi_app, x_for=proxies, x_proto=1, x_host=1)
        app.wsgi_app = trusting  # type: ignore[method-assign]
    return app
