"""Reaching PostgreSQL as hosts offer it."""

import shutil

import pytest
from sqlalchemy import make_url, text

from evalapp.app import create_app
from evalapp.errors import EvalappError
from evalapp.storage.tables import Answer, db
from tests.servers import missing, pgbouncer
from tests.support import Participant, new_study, stored


def test_answers_are_stored_durably_through_pgbouncer(postgresql, tmp_path):
    if not shutil.which("pgbouncer"):
        missing("REQUIRE_POSTGRES", "no PgBouncer on PATH")
    url = make_url(postgresql.new_database())
    with pgbouncer(postgresql) as port:
        app = create_app(tmp_path / "data", database_url=str(url.set(port=port)))
        Participant(app, new_study(app, tmp_path).path).finish()
        assert len(stored(app, Answer)) == 2
        with app.app_context():
            assert db.session.scalar(text("SHOW lock_timeout")) == "5s"
            db.session.close()
            db.engine.dispose()


def test_commits_wait_for_the_disk_whatever_the_servers_default(postgresql, tmp_path):
    url = postgresql.new_database() + "?options=-c%20synchronous_commit%3Doff"
    with create_app(tmp_path / "data", database_url=url).app_context():
        assert db.session.scalar(text("SHOW synchronous_commit")) == "on"


def test_a_server_that_turns_us_away_is_quoted(postgresql, tmp_path):
    url = make_url(postgresql.new_database()).set(database="misspelt")
    with pytest.raises(EvalappError, match='database "misspelt" does not exist'):
        create_app(tmp_path / "data", database_url=str(url))
