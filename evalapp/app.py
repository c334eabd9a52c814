"""The app factory."""

import secrets
from pathlib import Path
from typing import Any

import flask_migrate
from flask import Flask
from flask_babel import Babel
from flask_compress import Compress
from sqlalchemy import event

from evalapp import participant
from evalapp.assets import ASSETS
from evalapp.studies.folder import DataFolder
from evalapp.studies.limits import limiter
from evalapp.studies.tables import db

PACKAGE = Path(__file__).parent


def create_app(data: str | Path, *, database_url: str | None = None) -> Flask:
    """The site, on the data folder `data`, which is created and migrated as needed."""
    folder = DataFolder(Path(data).resolve())
    folder.root.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not folder.secret.exists():
        folder.secret.touch(mode=0o600)
        folder.secret.write_text(secrets.token_hex(32))
    app = Flask(__name__, template_folder=ASSETS / "templates", static_folder=ASSETS / "static")
    app.config.update(
        DATA_FOLDER=folder,
        SECRET_KEY=folder.secret.read_text(),
        SQLALCHEMY_DATABASE_URI=database_url or f"sqlite:///{folder.database}",
    )
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    db.init_app(app)
    limiter.init_app(app)
    Compress(app)
    Babel(
        app,
        locale_selector=participant.locale,
        default_translation_directories=str(PACKAGE / "participant" / "translations"),
    )
    flask_migrate.Migrate(app, db, directory=str(PACKAGE / "studies" / "migrations"))
    app.register_blueprint(participant.blueprint)
    with app.app_context():
        if db.engine.name == "sqlite":
            event.listen(db.engine, "connect", _configure_sqlite)
        flask_migrate.upgrade()
    return app


def _configure_sqlite(connection: Any, record: Any) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")
