"""The study builder: a form and a `study.toml`, which are two views of one definition."""

import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from flask import Response, abort, current_app, flash, g, request
from flask.typing import ResponseReturnValue
from itsdangerous import BadSignature, URLSafeSerializer
from sqlalchemy import select

from evalapp.console import saving, sets
from evalapp.console.pages.forms import Control, Form, Removed, at, rearrange
from evalapp.console.pages.site import blueprint, go, me, page, study_route, warn
from evalapp.console.pages.starters import STARTERS, starting_settings
from evalapp.console.uploads import Uploads
from evalapp.console.wording import sentence
from evalapp.errors import EvalappError
from evalapp.methods.base import Task
from evalapp.storage.opening import explaining_faults
from evalapp.storage.tables import Job, Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.definition import TASKS, Definition, parse_definition
from matcher.common.files import distinct
from matcher.common.settings import InvalidSettings, Problem, check_settings, mistake

Data = dict[str, Any]

LABELS = {
    "kind": {"headphones": "Headphone check"} | {kind: task.label for kind, task in TASKS.items()},
    "language": {"en": "English", "de": "German", "fr": "French", "es": "Spanish"},
    "good": {"": "Neither end", "low": "The low end", "high": "The high end"},
    ".groups": {},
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
    starter, stimuli = request.args.get("template", "blank"), request.args.get("set", "")
    if starter not in STARTERS:
        abort(404)
    return Builder(None).respond(lambda: starting_settings(starter, stimuli, free_name(stimuli)))


@study_route("/design", "experimenter", "GET", "POST")
def design(study: Study) -> ResponseReturnValue:
    return Builder(study).respond(lambda: _settings_of(catalogue.contents(study).definition))


@blueprint.post("/studies/new/files")
def add_inclusions() -> ResponseReturnValue:
    """Pictures and example sounds for a design. The script sends them apart from its long form."""
    uploads = Uploads.of(me().id, request.form.get("uploads", ""))
    for refusal in uploads.keep(request.files.getlist("files"), saving.check_inclusion):
        warn(sentence(refusal))
    return "", 204


@study_route("/settings", "analyst")
def read_design(study: Study) -> ResponseReturnValue:
    return page("read_design", text=catalogue.contents(study).definition.to_toml())


@study_route("/study.toml", "analyst")
def study_file(study: Study) -> ResponseReturnValue:
    attached = {"Content-Disposition": "attachment; filename=study.toml"}
    text = catalogue.contents(study).definition.to_toml()
    return Response(text, mimetype="application/toml", headers=attached)


@dataclass
class Builder:
    """One request to the builder of a study, or of a new one."""

    study: Study | None

    def __post_init__(self) -> None:
        stored = catalogue.contents(self.study) if self.study else None
        names = [*(stored.materials.sets if stored else []), *sets.ready_sets(me())]
        self.form = Form(Definition, LABELS | {"stimuli": {name: name for name in names}})
        is_frozen = self.study and catalogue.is_frozen(self.study)
        self.frozen = _frozen(stored.definition) if stored and is_frozen else {}
        self.revision = request.form.get("revision", self.study.revision if self.study else "")
        self.is_unsaved = request.method == "POST"
        self.changed = saving.changed_sets(self.study, me()) if self.study and not is_frozen else []
        self.renew = [name for name in self.changed if name in request.form.getlist("renew")]
        if self.changed and not self.is_unsaved and g.console["role"] == "owner":
            self.renew = self.changed  # a colleague's set may only happen to have the name
        self.uploads = Uploads.of(me().id, request.form.get("uploads", ""))
        self.media = list(stored.materials.media) if stored else []
        self.removed: list[Removed] = []
        with suppress(BadSignature):
            self.removed = [Removed(*e) for e in _signer().loads(request.form.get("removed", ""))]

    def respond(self, settings: Callable[[], Data]) -> ResponseReturnValue:
        if request.method == "POST":
            return self._submitted(request.form.get("action", "save"))
        if "job" in request.args:
            return self._being_saved(request.args["job"])
        return self.as_form(settings())

    def _submitted(self, action: str) -> ResponseReturnValue:
        if "toml" in request.form:
            return self._from_text(request.form["toml"].replace("\r\n", "\n"), action)
        data = self.form.read(request.form)
        self._forget_good_ends(data)
        if self.study and "frozen" in request.form:  # a browser does not send disabled controls
            data |= _frozen(catalogue.contents(self.study).definition)
        if action not in ("save", "switch"):
            kind = request.form.get(f"kind {action.partition(' ')[2]}", "")
            focus = rearrange(self.form.controls(data), data, action, kind, self.removed)
            return self.as_form(data, focus=focus)
        try:
            definition = check_settings(data, Definition)
            if action == "save":
                return self._save(definition)
            return self.as_text(definition.to_toml())
        except InvalidSettings as error:
            return self.as_form(data, problems=error.problems), 400

    def _forget_good_ends(self, data: Data) -> None:
        """Which end is good was said of a scale's old words, and may be false of its new ones."""
        for item in self.form.controls(data).walk():
            shown = request.form.get(f"scale {item.path}", "").partition(" ")
            good, _, words = _scale(item).partition(" ")
            if good and good == shown[0] and words != shown[2]:
                del at(data, item.path)["good"]
                scale = f"{item.label} {item.number}"
                warn(f"{scale} has new words, so neither end now counts as good.")

    def _from_text(self, text: str, action: str) -> ResponseReturnValue:
        if action not in ("save", "switch"):
            return self.as_text(text)
        try:
            definition = parse_definition(text.removeprefix("\ufeff"))
            if action == "save":
                return self._save(definition, text)
            return self.as_form(_settings_of(definition))
        except InvalidSettings as error:
            return self.as_text(text, error), 400

    def _save(self, definition: Definition, text: str | None = None) -> ResponseReturnValue:
        notes: list[str] = []
        renew = [n for n in self.renew if n in (part.stimuli for part in definition.parts.values())]
        try:
            if self.study and self.revision != self.study.revision:
                self.revision = self.study.revision
                raise EvalappError(catalogue.SAVED_MEANWHILE)
            with explaining_faults():
                job = saving.save(
                    me(),
                    self.study,
                    definition,
                    uploads=self.uploads,
                    renew=renew,
                    text=text,
                    tell=notes.append,
                )
        except EvalappError as error:
            db.session.rollback()
            raise mistake((), str(error)) from None
        if job:
            return go("design" if self.study else "design_new", job=job.id)
        return _saved(notes)

    def _being_saved(self, job_id: str) -> ResponseReturnValue:
        """Wait for the worker. If it fails, the design comes back as it was sent."""
        job = db.first_or_404(select(Job).filter_by(id=job_id, kind="save", account_id=me().id))
        if job.is_active:
            return page("saving", job=job)
        saving.mark_seen(job)
        if job.state == "done":
            return _saved(job.note.splitlines(), study_id=job.study_id)
        if job.study_id != (self.study and self.study.id):
            abort(404)
        problems, self.is_unsaved, self.renew = saving.problems_of(job), True, job.request["renew"]
        self.uploads = Uploads.of(me().id, job.request["uploads"])
        if job.note != catalogue.SAVED_MEANWHILE:
            self.revision = job.request["revision"]
        if text := job.request["text"]:
            return self.as_text(text, InvalidSettings("", problems))
        definition = check_settings(job.request["definition"], Definition)
        return self.as_form(_settings_of(definition), problems=problems)

    def as_form(self, data: Data, *, problems: list[Problem] | None = None, focus: str = "") -> str:
        self.form.choices[".groups"] = {name: name for name in data.get("groups", [])}
        form = self.form.controls(data)
        return self._page(
            form=form,
            blamed=form.blame(problems or []),
            focus=focus,
            common=COMMON,
            tasks=TASKS,
            scale_of=_scale,
            removed=self.removed,
            signed_removed=_signer().dumps(self.removed),
        )

    def as_text(self, text: str, error: InvalidSettings | None = None) -> str:
        if error and not error.source:  # found on saving, so it knows its field but not its line
            error = error.located_in(text)
        return self._page(text=text, problems=error.problems if error else [])

    def _page(self, **context: Any) -> str:
        at_risk, warnings = 0, []
        if self.study and not self.frozen:
            at_risk = db.session.query(Sitting.id).filter_by(study_id=self.study.id).count()
            warnings = catalogue.contents(self.study).warnings
        context |= {"frozen": self.frozen, "at_risk": at_risk, "warnings": warnings}
        return page("builder", builder=self, **context)


def _frozen(definition: Definition) -> Data:
    """The settings that real answers freeze, as they are stored and not as they are hashed."""
    return definition.model_dump(mode="json", include={*definition.meaning(), *definition.added})


def _saved(notes: list[str], **study: str | None) -> ResponseReturnValue:
    flash(" ".join(["The study is saved.", *notes]), "saved")
    return go("overview", **study)


def _scale(item: Control) -> str:
    """A scale's good end and its words, or nothing if it has no such end."""
    values = {child.key: child.value for child in item.children}
    good = values.get("good", [""])[0]
    return good and f"{good} {json.dumps([values.get(key) for key in ('low', 'high', 'labels')])}"


def _signer() -> URLSafeSerializer:
    """What Undo puts back is not checked again, so it must be what this site took out."""
    return URLSafeSerializer(current_app.config["SECRET_KEY"], salt="removed")
