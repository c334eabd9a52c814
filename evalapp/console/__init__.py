"""The experimenter's console: accounts, stimulus sets and their jobs, studies and results."""

from flask import Flask

from evalapp.console import pages
from evalapp.console.accounts import first_account_path
from evalapp.console.pages.site import blueprint, logins
from evalapp.jobs import worker
from evalapp.storage import health
from evalapp.studies import catalogue

__all__ = ["first_account_path", "init_app", "pages", "worker"]


def init_app(app: Flask) -> None:
    """Register the console. Nothing of it runs for a participant's request."""
    app.config["WTF_CSRF_TIME_LIMIT"] = None  # a long form lasts as long as its sign-in
    # Not its `init_app`, whose hook would look at the session on every request of the site.
    app.login_manager = logins  # type: ignore[attr-defined]
    app.register_blueprint(blueprint)
    with app.app_context():
        health.watch_also(catalogue.missing_sound)
