"""Pictures and example sounds are stored with the study whose texts include them."""

import numpy as np
import pytest
import soundfile
from PIL import Image
from sqlalchemy import update

from evalapp.app import create_app
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Study, db
from evalapp.studies import catalogue
from evalapp.studies.archive import write_archive
from evalapp.studies.archive_merging import load_archive
from evalapp.studies.catalogue import FrozenError, contents, find_study
from evalapp.studies.links import study_path
from tests.support import Participant, make_set

STUDY = """name = "study"
set_volume = false
welcome = "{welcome}"
closing.text = "{closing}"
[[pages]]
kind = "text"
text = "{text}"
[[pages]]
kind = "ranking"
stimuli = "set"
"""
PICTURE = "![Three FM pairs](fm.png)"


@pytest.fixture
def load(app, tmp_path):
    make_set(tmp_path / "set", seconds=0.5)
    Image.new("RGB", (8, 8), "red").save(tmp_path / "fm.png")
    soundfile.write(tmp_path / "loud.wav", 0.9 * np.sin(np.arange(22_050) / 10), 44_100)

    def load(welcome="", text="Hello", closing=""):
        file = tmp_path / "study.toml"
        file.write_text(STUDY.format(welcome=welcome, text=text, closing=closing))
        with app.app_context():
            return contents(catalogue.load_study(file, replace=True)).materials

    return load


def answer(app):
    with app.app_context():
        path = study_path(find_study("study"))
    Participant(app, path).submit()


def test_they_travel_in_an_archive_and_no_example_is_louder_than_the_test(app, load, tmp_path):
    materials = load(PICTURE, "![A close match](loud.wav)")
    with app.app_context():
        write_archive(find_study("study"), tmp_path / "a.zip")
    with create_app(tmp_path / "laptop").app_context():
        load_archive(tmp_path / "a.zip")
        picture, example = (data_folder().sounds / file for file in materials.media.values())
        db.engine.dispose()
    assert picture.read_bytes() == (tmp_path / "fm.png").read_bytes()
    assert 0.045 < soundfile.read(example)[0].max() < 0.055  # the set's tones peak at 0.05


def test_a_missing_or_broken_file_is_named_with_its_line(load, tmp_path):
    with pytest.raises(ValueError, match=r"line 3: welcome: there is no file 'fn.png'"):
        load("![Pairs](fn.png)")
    (tmp_path / "fm.png").write_text("not a picture")
    with pytest.raises(ValueError, match=r"welcome: fm.png: this is not a whole PNG"):
        load(PICTURE)


def test_real_answers_freeze_a_picture_unless_it_is_on_the_last_page(app, load, tmp_path):
    load(PICTURE)
    answer(app)
    Image.new("RGB", (8, 8), "green").save(tmp_path / "thanks.png")
    assert len(load(PICTURE, closing="![Thanks](thanks.png)").media) == 2
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "fm.png")
    with pytest.raises(FrozenError, match="pictures cannot change"):
        load(PICTURE)


def test_a_dead_link_from_an_earlier_release_does_not_stop_a_study_being_saved(app, load):
    load()
    dead = "![](http://example.org/a.png)"
    with app.app_context():
        definition = find_study("study").definition | {"welcome": dead}
        db.session.execute(update(Study).values(definition=definition, revision="1"))
        db.session.commit()
    answer(app)
    assert load(dead, closing="Thank you").media == {}
