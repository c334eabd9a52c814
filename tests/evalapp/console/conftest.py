from functools import partial

import pytest
from werkzeug.security import generate_password_hash

from evalapp.console import accounts, sets
from evalapp.serving.limits import limiter
from tests.evalapp.console.acting import Experimenter
from tests.support import make_set


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """A cheap password hash, and no pool of processes."""
    cheap = partial(generate_password_hash, method="pbkdf2:sha256:1")
    monkeypatch.setattr(accounts, "generate_password_hash", cheap)
    monkeypatch.setattr(sets, "WORKERS", 1)


@pytest.fixture
def admin(app):
    """The first account, signed in."""
    limiter.reset()
    return Experimenter(app, "admin")


@pytest.fixture
def tones(app, admin, tmp_path):
    """The admin's finished stimulus set, called `tones`."""
    with app.app_context():
        sets.add_set(make_set(tmp_path / "tones", stimuli=3))
        return sets.find_set("tones")
