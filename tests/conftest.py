from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=40, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside test data that may stand beside the project."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared/data is absent")
    return folder


@pytest.fixture
def app(tmp_path):
    """The site on a fresh data folder."""
    from evalapp.app import create_app
    from evalapp.studies.tables import db

    app = create_app(tmp_path / "data")
    app.testing = True
    yield app
    with app.app_context():
        db.engine.dispose()
