"""The console's views and forms. Each module here adds its routes to the blueprint."""

import pkgutil
from importlib import import_module

from flask import Flask

from evalapp.console.pages.site import blueprint, logins
from evalapp.storage import health
from evalapp.studies import sounds


def init_app(app: Flask) -> None:
    """Register the console. Nothing of it runs for a participant's request."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    app.config["WTF_CSRF_TIME_LIMIT"] = None  # a long form lasts as long as its sign-in
    # Not its `init_app`, whose hook would look at the session on every request of the site.
    app.login_manager = logins  # type: ignore[attr-defined]
    app.register_blueprint(blueprint)
    with app.app_context():
        health.watch_also(sounds.missing_sound)
