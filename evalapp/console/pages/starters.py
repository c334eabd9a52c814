"""The templates that a new study starts from."""

import secrets
import tomllib
from typing import Any, NamedTuple

from evalapp.assets import ASSETS
from evalapp.studies.definition import TASKS

Data = dict[str, Any]
CONSENT = {"kind": "consent"}


class Starter(NamedTuple):
    label: str
    summary: str
    settings: Data | str  # or the name of a study file in `stimuli/`


STARTERS = {
    "thesis": Starter(
        "The thesis's two tests",
        "Rank matches by similarity to their target, then rate each from good to bad.",
        "thesis-study.toml",
    ),
    "prolific": Starter(
        "Prolific study",
        "Consent, a headphone check, then ranking with practice, a catch trial and a repeat.",
        "prolific-study.toml",
    ),
    "comparison": Starter(
        "Comparison of algorithms",
        "Rate each algorithm's match from 0 to 100 beside a hidden reference.",
        {
            "title": "Which sounds closest?",
            # Low-pass anchors suit codecs. A synthesised tone may have nothing for them to remove.
            "pages": [CONSENT, {"kind": "mushra", "anchor35": False, "anchor70": False}],
        },
    ),
    "opinion": Starter(
        "Mean opinion scores",
        "Rate each sound alone, from bad to excellent. It needs no targets.",
        {"title": "How good is each sound?", "pages": [CONSENT, {"kind": "category"}]},
    ),
    "timbre-space": Starter(
        "Timbre space",
        "Hear all the sounds of a trial, then rate how different they are, pair by pair.",
        {
            "title": "How different are these sounds?",
            "pages": [CONSENT, {"kind": "dissimilarity", "practice": 3}],
        },
    ),
    "threshold": Starter(
        "Threshold",
        "Find the smallest audible difference on a graded ladder, by an adaptive odd-one-out task.",
        {
            "title": "Can you hear the difference?",
            "pages": [CONSENT, {"kind": "headphones"}, {"kind": "threshold"}],
        },
    ),
    "blank": Starter(
        "From scratch", "One ranking part, to change or replace.", {"pages": [{"kind": "ranking"}]}
    ),
}


def starting_settings(starter: str, stimuli: str, name: str) -> Data:
    """A template's settings, with every part on one stimulus set."""
    settings = STARTERS[starter].settings
    if isinstance(settings, str):
        settings = tomllib.loads((ASSETS / "stimuli" / settings).read_text(encoding="utf-8"))
    # A code that could be guessed would be paid for nothing.
    codes = {key: secrets.token_hex(4).upper() for key in settings.get("closing", ())}
    pages = [p | {"stimuli": stimuli} if p["kind"] in TASKS else p for p in settings["pages"]]
    return settings | {"name": name, "pages": pages, "closing": codes}
