import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from jinja2 import FileSystemBytecodeCache

from tests.servers import PostgreSQL, missing

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

for name in [name for name in os.environ if name.startswith("EVALAPP_")]:
    del os.environ[name]  # no test may touch a real installation's folder or database


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all that the tests have imported


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data that may stand beside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("REQUIRE_SHARED", "../shared/data is absent")
    return folder


@pytest.fixture(scope="session")
def postgresql():
    if not PostgreSQL.programs():
        missing("REQUIRE_POSTGRES", "no PostgreSQL: install it, and put `initdb` on PATH")
    with PostgreSQL() as cluster:
        yield cluster


@pytest.fixture
def database_url(request):
    """None for SQLite. A test marked `tests.servers.on_both_databases` runs on PostgreSQL too."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return None
    return request.getfixturevalue("postgresql").new_database()


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrating a database and compiling templates cost more than most tests, so are done once."""
    from evalapp.app import Site, create_app
    from evalapp.storage.tables import db

    Site.jinja_options["bytecode_cache"] = FileSystemBytecodeCache(tmp_path_factory.mktemp("jinja"))
    app = create_app(tmp_path_factory.mktemp("empty"))
    with app.app_context():
        db.engine.dispose()
    return app.config["DATA_FOLDER"].database


@pytest.fixture
def app(tmp_path, database_url, empty_database):
    """The site on a fresh data folder."""
    from evalapp.app import create_app
    from evalapp.storage.tables import db

    if not database_url:
        (tmp_path / "data").mkdir(mode=0o700)
        shutil.copy(empty_database, tmp_path / "data")
    app = create_app(tmp_path / "data", database_url=database_url)
    app.testing = True
    yield app
    with app.app_context():
        db.engine.dispose()
