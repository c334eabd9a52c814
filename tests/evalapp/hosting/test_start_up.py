import shutil
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, text

from evalapp.app import create_app
from evalapp.errors import EvalappError
from evalapp.storage import schema
from evalapp.storage.tables import Answer, db
from tests.servers import free_port, on_both_databases
from tests.support import Participant, new_study, stored

NEXT = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9000", "{head}"

def upgrade():
    with op.batch_alter_table("sitting") as table:  # SQLite drops the table for this
        table.alter_column("slot", type_=sa.BigInteger())
        table.add_column(sa.Column("mood", sa.Text))
    {afterwards}
"""


@pytest.fixture
def next_release(app, tmp_path, monkeypatch):
    """Two answers are stored. Calling this adds a migration."""
    Participant(app, new_study(app, tmp_path).path).finish()

    def release(afterwards="pass"):
        script = NEXT.format(head=schema.revisions()[-1], afterwards=afterwards)
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        (folder / "versions/9000_next.py").write_text(script)
        monkeypatch.setattr(schema, "MIGRATIONS", folder)

    return release


def has_mood(app):
    with app.app_context():
        return "mood" in [column["name"] for column in inspect(db.engine).get_columns("sitting")]


@on_both_databases
def test_the_migrations_make_the_tables_that_the_code_declares(app):
    with app.app_context():
        assert not compare_metadata(
            MigrationContext.configure(db.session.connection()), db.metadata
        )


@on_both_databases
def test_an_older_database_is_copied_then_migrated(next_release, tmp_path, database_url):
    before = schema.revisions()[-1]
    next_release()
    app = create_app(tmp_path / "data", database_url=database_url)
    assert has_mood(app)
    assert len(stored(app, Answer)) == 2
    (copy,) = (tmp_path / "data/copies").iterdir()
    with closing(sqlite3.connect(copy)) as old:
        assert old.execute("SELECT * FROM alembic_version").fetchall() == [(before,)]
        assert old.execute("SELECT count(*) FROM answer").fetchone() == (2,)


@on_both_databases
def test_a_failed_migration_changes_nothing(app, next_release, tmp_path, database_url):
    next_release("1 / 0")
    with pytest.raises(ZeroDivisionError):
        create_app(tmp_path / "data", database_url=database_url)
    assert not has_mood(app)
    assert len(stored(app, Answer)) == 2


@on_both_databases
def test_a_newer_database_is_refused(app, tmp_path, database_url):
    with app.app_context():
        db.session.execute(text("UPDATE alembic_version SET version_num = '9000'"))
        db.session.commit()
    with pytest.raises(EvalappError, match=r"newer release .* upgrade evalapp"):
        create_app(tmp_path / "data", database_url=database_url)


@on_both_databases
def test_servers_that_start_together_share_one_secret(tmp_path, database_url):
    start = f"create_app({str(tmp_path / 'new')!r}, database_url={database_url!r})"
    script = f"from evalapp.app import create_app; print({start}.secret_key)"
    with ThreadPoolExecutor(3) as pool:
        printed = set(pool.map(subprocess.check_output, [[sys.executable, "-c", script]] * 3))
    assert {line.decode().strip() for line in printed} == {(tmp_path / "new/secret").read_text()}


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "is missing"), (b"", "is missing"), (b"x" * 9000, "is damaged")]
)
def test_a_lost_database_is_not_silently_begun_again(app, tmp_path, content, cause):
    with app.app_context():
        db.engine.dispose()
    file = tmp_path / "data/evalapp.sqlite3"
    file.unlink() if content is None else file.write_bytes(content)
    with pytest.raises(EvalappError, match=f"{cause} .*evalapp restore"):
        create_app(tmp_path / "data")


@on_both_databases
def test_a_data_folder_keeps_to_its_kind_of_database(app, tmp_path, database_url):
    other = None if database_url else f"postgresql://127.0.0.1:{free_port()}/other"
    with pytest.raises(EvalappError, match="keeps its answers in"):
        create_app(tmp_path / "data", database_url=other)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/name", "cannot be reached"),
        ("mysql://me:hunter2@127.0.0.1:{port}/name", "must look like"),
        ("hunter2", "must look like"),
    ],
)
def test_a_bad_database_url_is_explained_without_its_password(tmp_path, url, message):
    with pytest.raises(EvalappError, match=message) as refusal:
        create_app(tmp_path / "data", database_url=url.format(port=free_port()))
    assert "hunter2" not in str(refusal.value)


def test_what_is_stored_is_private_even_in_a_folder_that_is_not(tmp_path):
    (tmp_path / "open").mkdir(mode=0o755)
    apps = [create_app(tmp_path / name) for name in ("open", "new")]
    assert apps[0].secret_key != apps[1].secret_key
    for path in [tmp_path / "new", tmp_path / "open/secret", *tmp_path.glob("open/*.sqlite3*")]:
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077, path
