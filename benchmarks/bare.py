"""The yardstick for submitting: one Flask-SQLAlchemy route that makes one durable insert."""

import os
import sqlite3
from functools import partial
from pathlib import Path
from typing import Any

import click
from flask import Flask, request
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy import JSON, Column, Integer, event

from evalapp.serving import server
from evalapp.storage.engines import postgresql_url


def bare_app(data: Path) -> Flask:
    app, db = Flask(__name__), SQLAlchemy()
    url = os.environ.get("EVALAPP_DATABASE_URL")
    app.config["SQLALCHEMY_DATABASE_URI"] = (
        postgresql_url(url) if url else f"sqlite:///{data / 'bare.sqlite3'}"
    )
    if not url:  # with the usual five seconds, some of 50 writers give up
        app.config["SQLALCHEMY_ENGINE_OPTIONS"] = {"connect_args": {"timeout": 60}}
    db.init_app(app)

    class Submission(db.Model):  # type: ignore[name-defined]
        id = Column(Integer, primary_key=True)
        content = Column(JSON)

    @app.post("/t/bare")
    def submit() -> dict[str, bool]:
        db.session.add(Submission(content=request.json))
        db.session.commit()
        return {"stored": True}

    with app.app_context():
        if not url:
            event.listen(db.engine, "connect", _make_durable)
        db.create_all()
    return app


def _make_durable(connection: sqlite3.Connection, record: Any) -> None:
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")


@click.command()
@click.option("--data", type=Path)
@click.option("--port", type=int)
def main(data: Path, port: int) -> None:
    """Serve it just as evalapp is served."""
    server.run_wsgi(partial(bare_app, data), "127.0.0.1", port, 1)


if __name__ == "__main__":
    main()
