import gettext
import re
from pathlib import Path

import pytest
from babel.messages.extract import extract_from_dir
from babel.messages.pofile import read_po

from evalapp.app import TRANSLATIONS
from tests.support import Participant, new_study, part

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def wording():
    sources = [("evalapp", "**.py", "python"), ("templates", "**.html", "jinja2")]
    return {
        message
        for folder, pattern, method in sources
        for _, _, message, *_ in extract_from_dir(ROOT / folder, [(pattern, method)])
    }


@pytest.mark.parametrize("language", ["de", "fr", "es"])
def test_every_phrase_is_translated_and_compiled(wording, language):
    """After changing a participant's wording: `make translations`, translate, and again."""
    with (TRANSLATIONS / language / "LC_MESSAGES" / "messages.po").open("rb") as file:
        written = {message.id: message.string for message in read_po(file) if message.id}
    compiled = gettext.translation("messages", TRANSLATIONS, [language])

    assert written.keys() == wording
    for english, translated in written.items():
        assert translated == compiled.gettext(english)
        assert sorted(re.findall(r"%\S{,10}?s", english)) == sorted(
            re.findall(r"%\S{,10}?s", translated)
        )


def test_standard_words_are_translated_and_the_experimenters_are_not(app, tmp_path):
    own = part("semantic", scales=[{"name": "own", "low": "Good", "high": "100%"}])
    study = new_study(
        app, tmp_path, part("semantic"), own, language="de", sounds={"trials": 1, "stimuli": 1}
    )
    person = Participant(app, study.path)
    assert '<html lang="de">' in person.entered.text
    assert "Gut – Schlecht" in person.page["html"]
    person.submit()
    assert "Good – 100%" in person.page["html"]
    assert "Alle Ihre Antworten sind gespeichert." in person.finish()["html"]
