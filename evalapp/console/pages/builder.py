"""The study builder: a form and a `study.toml`, which are two views of one definition."""

import re
import tomllib
from dataclasses import dataclass
from typing import Any

from flask import Response, abort, flash, request
from flask.typing import ResponseReturnValue
from sqlalchemy import func, select

from evalapp.console import sets
from evalapp.console.access import claim
from evalapp.console.pages.forms import Form, rearrange
from evalapp.console.pages.site import blueprint, go, me, page, study_route
from evalapp.console.pages.starters import STARTERS, starting_settings
from evalapp.errors import EvalappError
from evalapp.methods.base import Task
from evalapp.storage.tables import Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.definition import TASKS, Definition, parse_definition
from matcher.common.files import distinct
from matcher.common.settings import InvalidSettings, Problem, check_settings, mistake

Data = dict[str, Any]

LABELS = {
    "kind": {"headphones": "Headphone check"} | {kind: task.label for kind, task in TASKS.items()},
    "language": {"en": "English", "de": "German", "fr": "French", "es": "Spanish"},
    "entry": {
        "open": "Anyone with the link",
        "invitation": "Personal invitations",
        "prolific": "Prolific",
        "lab": "A code typed in the lab",
    },
}
# What every method has is folded away, so that a part shows what is particular to it.
COMMON = [key for key in Task.model_fields if key not in ("stimuli", "title", "text")]


def free_name(wish: str) -> str:
    stem = re.sub(r"[^\w.-]+", "-", wish, flags=re.ASCII).strip(".-")[:90] or "study"
    return distinct([stem], taken=db.session.scalars(select(Study.name)))[0]


def _settings_of(definition: Definition) -> Data:
    return tomllib.loads(definition.to_toml())


@blueprint.get("/studies/new")
def new_study() -> ResponseReturnValue:
    return page("new_study", starters=STARTERS, sets=sets.ready_sets(me()))


@blueprint.route("/studies/new/design", methods=["GET", "POST"])
def design_new() -> ResponseReturnValue:
    builder = Builder(None)
    if request.method == "POST":
        return builder.submitted()
    starter, stimuli = request.args.get("template", "blank"), request.args.get("set", "")
    if starter not in STARTERS:
        abort(404)
    return builder.as_form(starting_settings(starter, stimuli, free_name(stimuli)))


@study_route("/design", "experimenter", "GET", "POST")
def design(study: Study) -> ResponseReturnValue:
    builder = Builder(study)
    if request.method == "POST":
        return builder.submitted()
    return builder.as_form(_settings_of(catalogue.contents(study).definition))


@study_route("/settings", "analyst")
def read_design(study: Study) -> ResponseReturnValue:
    return page("read_design", text=catalogue.contents(study).definition.to_toml())


@study_route("/study.toml", "analyst")
def study_file(study: Study) -> ResponseReturnValue:
    attached = {"Content-Disposition": "attachment; filename=study.toml"}
    return Response(
        catalogue.contents(study).definition.to_toml(),
        mimetype="application/toml",
        headers=attached,
    )


@dataclass
class Builder:
    """One request to the builder of a study, or of a new one."""

    study: Study | None

    def __post_init__(self) -> None:
        stored = catalogue.contents(self.study) if self.study else None
        names = [*(stored.materials.sets if stored else []), *sets.ready_sets(me())]
        self.form = Form(Definition, LABELS | {"stimuli": {name: name for name in names}})
        is_frozen = self.study and catalogue.is_frozen(self.study)
        self.frozen = stored.definition.meaning() if stored and is_frozen else {}
        self.revision = request.form.get("revision", self.study.revision if self.study else "")

    def submitted(self) -> ResponseReturnValue:
        action = request.form.get("action", "save")
        if "toml" in request.form:
            return self._from_text(request.form["toml"].replace("\r\n", "\n"), action)
        data = self.form.read(request.form)
        if "frozen" in request.form:  # a browser does not send disabled controls
            data |= self.frozen
        if action not in ("save", "switch"):
            kind = request.form.get(f"kind {action.partition(' ')[2]}", "")
            focus = rearrange(self.form.controls(data), data, action, kind)
            return self.as_form(data, focus=focus)
        try:
            definition = check_settings(data, Definition)
            return (
                self._save(definition) if action == "save" else self.as_text(definition.to_toml())
            )
        except InvalidSettings as error:
            return self.as_form(data, problems=error.problems), 400

    def _from_text(self, text: str, action: str) -> ResponseReturnValue:
        try:
            definition = parse_definition(text.removeprefix("\ufeff"))
            return (
                self._save(definition)
                if action == "save"
                else self.as_form(_settings_of(definition))
            )
        except InvalidSettings as error:
            # What is found on saving, such as a missing set, knows its field but not its line.
            found = error if error.source else error.located_in(text)
            return self.as_text(text, problems=found.problems), 400

    def _save(self, definition: Definition) -> ResponseReturnValue:
        try:
            study = self._update(self.study, definition) if self.study else self._create(definition)
        except EvalappError as error:
            raise mistake((), str(error)) from None
        flash("The study is saved.")
        return go("overview", study_id=study.id)

    def _create(self, definition: Definition) -> Study:
        study = catalogue.create_study(definition, sets.locator(me()))
        claim(study, me())
        return study

    def _update(self, study: Study, definition: Definition) -> Study:
        if self.revision != study.revision:
            self.revision = study.revision
            raise EvalappError(
                "the study was saved elsewhere meanwhile; save again to replace that"
            )
        catalogue.update_study(study, definition, catalogue.own_sets(study, sets.locator(me())))
        return study

    def as_form(self, data: Data, *, problems: list[Problem] | None = None, focus: str = "") -> str:
        form = self.form.controls(data)
        blamed = form.blame(problems or [])
        return self._page(form=form, blamed=blamed, focus=focus, common=COMMON, tasks=TASKS)

    def as_text(self, text: str, *, problems: list[Problem] | None = None) -> str:
        return self._page(text=text, problems=problems or [])

    def _page(self, **context: Any) -> str:
        at_risk = 0
        if self.study and not self.frozen:
            at_risk = (
                db.session.scalar(select(func.count()).where(Sitting.study_id == self.study.id))
                or 0
            )
        return page(
            "builder", frozen=self.frozen, revision=self.revision, at_risk=at_risk, **context
        )
