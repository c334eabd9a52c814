"""The form that matches recordings."""

from importlib.util import find_spec
from typing import Any

from flask import request
from flask.typing import ResponseReturnValue

import matcher
from evalapp.console import matching, sets
from evalapp.console.pages.forms import Form
from evalapp.console.pages.site import go, me, page
from evalapp.console.uploads import Uploads
from matcher.common.settings import InvalidSettings, Problem, check_settings

MODELS = {
    "natural": "Natural: with vibrato and noise",
    "dynamic": "Dynamic: ADSR envelopes",
    "shaped": "Shaped: free envelopes",
    "static": "Static: a steady tone",
    "dx7": "DX7: a real voice, for Dexed or the hardware",
}
CHOICES = {
    "ladder": (
        "A ladder from close to poor",
        "For ranking and rating. Every rung keeps the target's pitch, loudness and length.",
    ),
    "best": ("The best of each search", "To compare algorithms or objectives, or just to listen."),
    "disagreement": (
        "Sounds on which two metrics disagree",
        "To learn which metric listeners follow.",
    ),
}
LEADING = {
    "pursuit": ("Pursuit", "It finds the closest matches. Most people need no other."),
    "ces": ("Clustering evolution strategy", "From Mitchell (2010). It finds many unlike matches."),
    "ccces": (
        "Cooperative clustering",
        "The thesis's last algorithm. It evolves each element apart.",
    ),
}


def _form() -> Form:
    from evalapp.console.recipes import Matching

    metrics = {name: metric.label for name, metric in matcher.METRICS.items()}
    algorithms = {name: name for name in matcher.ALGORITHMS}
    choices = {"model": MODELS, "algorithms": algorithms, "objectives": metrics, "metrics": metrics}
    return Form(Matching, choices)


def first_page(uploads: Uploads) -> str:
    return form_page({"name": sets.free_name("matches", me())}, uploads)


def submit(uploads: Uploads) -> ResponseReturnValue:
    from evalapp.console.recipes import Matching

    data = _form().read(request.form)
    uploads.drop(request.form.getlist("drop"))
    refused = uploads.keep(request.files.getlist("files"), matching.check_upload)
    try:
        settings = check_settings(data, Matching)
        if not refused:
            return go("show_set", set_id=matching.start_matching(me(), settings, uploads).id)
    except InvalidSettings as error:
        return form_page(data, uploads, error.problems, refused), 400
    return form_page(data, uploads, refused=refused), 400


def form_page(
    data: dict[str, Any],
    uploads: Uploads,
    problems: list[Problem] | None = None,
    refused: list[str] | None = None,
) -> str:
    form = _form().controls(data)
    if not find_spec("dexed"):
        del form["model"].options["dx7"]
    others = {n: (n, each.summary) for n, each in matcher.ALGORITHMS.items() if n not in LEADING}
    words = {"choices": CHOICES, "leading": LEADING, "others": others}
    blamed = form.blame(problems or [])
    return page("set_matching", form=form, blamed=blamed, uploads=uploads, refused=refused, **words)
