"""The templates that a new study starts from."""

import secrets
import tomllib
from collections.abc import Callable
from typing import Any, NamedTuple

from evalapp.assets import ASSETS
from evalapp.studies.definition import TASKS

Data = dict[str, Any]


class Starter(NamedTuple):
    label: str
    summary: str
    settings: Callable[[], Data]


def _example(file: str) -> Data:
    return tomllib.loads((ASSETS / "stimuli" / file).read_text(encoding="utf-8"))


def _thesis() -> Data:
    return _example("thesis-study.toml")


def _prolific() -> Data:
    settings = _example("prolific-study.toml")
    # A code that could be guessed would be paid for nothing.
    return settings | {
        "closing": {key: secrets.token_hex(4).upper() for key in settings["closing"]}
    }


def _comparison() -> Data:
    # Low-pass anchors suit codecs. A synthesised tone may have nothing for them to remove.
    part = {"kind": "mushra", "anchor35": False, "anchor70": False}
    return {"title": "Which sounds closest?", "pages": [{"kind": "consent"}, part]}


def _timbre_space() -> Data:
    part = {"kind": "dissimilarity", "practice": 3}
    return {"title": "How different are these sounds?", "pages": [{"kind": "consent"}, part]}


def _threshold() -> Data:
    pages = [{"kind": "consent"}, {"kind": "headphones"}, {"kind": "threshold"}]
    return {"title": "Can you hear the difference?", "pages": pages}


def _ranking() -> Data:
    return {"pages": [{"kind": "ranking"}]}


STARTERS = {
    "thesis": Starter(
        "The thesis's two tests",
        "Rank matches by similarity to their target, then rate each from good to bad.",
        _thesis,
    ),
    "prolific": Starter(
        "Prolific study",
        "Consent, a headphone check, then ranking with practice, a catch trial and a repeat.",
        _prolific,
    ),
    "comparison": Starter(
        "Comparison of algorithms",
        "Rate each algorithm's match from 0 to 100 beside a hidden reference.",
        _comparison,
    ),
    "timbre-space": Starter(
        "Timbre space",
        "Hear all the sounds of a trial, then rate how different they are, pair by pair.",
        _timbre_space,
    ),
    "threshold": Starter(
        "Threshold",
        "Find the smallest audible difference on a graded ladder, by an adaptive odd-one-out task.",
        _threshold,
    ),
    "blank": Starter("From scratch", "One ranking part, to change or replace.", _ranking),
}


def starting_settings(starter: str, stimuli: str, name: str) -> Data:
    """A template's settings, with every part on one stimulus set."""
    settings = STARTERS[starter].settings()
    pages = [p | {"stimuli": stimuli} if p["kind"] in TASKS else p for p in settings["pages"]]
    return settings | {"name": name, "pages": pages}
