"""A study's supplement: its sounds, design and answers, with nothing that points to a person.

Needs an app context.
"""

import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import soundfile
import tomlkit
from sqlalchemy import select

import matcher
from evalapp.analysis.panel import in_order
from evalapp.errors import EvalappError
from evalapp.reports import (
    Results,
    build_report,
    export_bytes,
    read_results,
    with_metric_file,
    write_report,
)
from evalapp.reports.exporting import LISTING
from evalapp.reports.groups import groups_of
from evalapp.reports.supplement import ANSWERS, is_supplement, write_front
from evalapp.reports.supplement_settings import Supplement
from evalapp.sittings.exclusion import declined_consents
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Sitting, Study, db
from evalapp.studies import catalogue, media
from evalapp.studies.contents import Contents
from evalapp.studies.definition import Closing, Definition
from evalapp.studies.export import study_results
from evalapp.studies.steps import Questionnaire
from matcher.common.files import distinct, inside, remove, safe_name, whole_folder
from matcher.common.settings import check_settings
from matcher.sets.manifest import Manifest, Trial, write_json, write_manifest

FADE = 0.005  # seconds, as in static/audio.js
BY_HAND = "excluded by the experimenter"  # whose own words may name someone
SCREENED_OUT = "screened out"  # since the reason would give a reply away


def publish(
    name: str,
    out: str | Path,
    about: Supplement | None = None,
    *,
    simulated: bool = False,
    fitted: Path | None = None,
    **choices: Any,
) -> Path:
    """Write a study's supplement into a folder, and return the path of its page.

    `choices` are keywords of `build_report`, and `fitted` is a fitted metric's file, to put under
    test. The report is made from the published answers, so that whoever has them gets the same
    figures. An earlier supplement there is replaced.
    """
    study, about, out = catalogue.find_study(name), about or Supplement(), Path(out)
    contents = catalogue.contents(study)
    parts = contents.definition.parts
    folders = dict(
        zip(parts, distinct(f"stimuli/{safe_name(part)}" for part in parts), strict=True)
    )
    results = study_results(name, simulated=simulated)
    if fitted:
        results, choices["metric"] = with_metric_file(results, fitted)
    results = _anonymous(results, study, contents, about)
    if results.table.empty:
        raise EvalappError(f"there are no answers to publish in {study.name}{results.hint}")
    designs = {
        pooled: replace(
            design, sets=tuple(folders[n] for n in parts if (parts[n].report_as or n) == pooled)
        )
        for pooled, design in results.designs.items()
    }
    results = replace(results, title=about.title or results.title, designs=designs)
    if by := choices.pop("by", None):
        results = _grouped(results, by)
    with whole_folder(out, replace=is_supplement(out)) as folder:
        (folder / ANSWERS).write_bytes(export_bytes(build_report(results, **choices), ANSWERS))
        sets = {n: _write_set(contents, n, folder / place) for n, place in folders.items()}
        _write_design(contents, folders, folder)
        published = read_results(folder / ANSWERS, simulated=simulated)
        report = build_report(replace(published, questionnaire=results.questionnaire), **choices)
        write_report(
            report,
            folder / "report",
            only=["report.html", "report.json", "tables.zip", "figures.zip", "latex.zip"],
        )
        remove(folder / "report" / LISTING)
        command = list(_arguments(choices | {"simulated": report.simulated > 0}))
        write_front(folder, report, about, list(sets.values()), command)
    return out / "index.html"


def _anonymous(results: Results, study: Study, contents: Contents, about: Supplement) -> Results:
    """With listeners numbered afresh, in no telling order, and without their own words."""
    sittings = db.session.scalars(select(Sitting).filter_by(study_id=study.id)).all()
    declined = declined_consents(study) if contents.definition.exclude.declined_consent else {}
    refused = {s.participant for s in sittings if s.id in declined or s.state == "no_consent"}
    reasons = {s.excluded_by_hand: BY_HAND for s in sittings if s.excluded_by_hand}
    reasons |= {
        s.excluded: SCREENED_OUT for s in sittings if s.state == "screened_out" and s.excluded
    }
    table = results.table[~results.table["participant"].isin(refused)]
    withheld = results.table["participant"][results.table["participant"].isin(refused)].unique()
    without = {name: reasons.get(why, why) for name, why in results.without_answers.items()}
    # A pseudonym is random, so its order says nothing of when someone took part.
    numbers = {name: n for n, name in enumerate(in_order(table["participant"].unique()), 1)}
    names = {name: f"L{n}" for name, n in numbers.items()}

    def renamed(rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[rows["participant"].isin(names)]
        rows = rows.sort_values("participant", key=lambda each: each.map(numbers), kind="stable")
        return rows.assign(participant=rows["participant"].map(names)).reset_index(drop=True)

    table = table.assign(excluded=table["excluded"].replace(reasons))
    hidden = _private_questions(contents, about)
    replies = results.questionnaire if about.questionnaire else None
    if replies is not None:
        asked = pd.MultiIndex.from_frame(replies[["questionnaire", "question"]])
        replies = renamed(replies[~asked.isin(hidden)])
    traits = [name for page, question in hidden for name in (question, f"{page}.{question}")]
    return replace(
        results,
        table=renamed(table if about.free_text else table.assign(comment="")),
        without_answers=without | dict.fromkeys(withheld, "declined a consent"),
        questionnaire=replies,
        traits=results.traits.drop(columns=traits, errors="ignore").rename(index=names),
    )


def _private_questions(contents: Contents, about: Supplement) -> list[tuple[str, str]]:
    return [
        (page, question.name)
        for page, step in contents.definition.steps.items()
        if isinstance(step, Questionnaire)
        for question in step.questions
        if not about.questionnaire or (question.type.endswith("text") and not about.free_text)
    ]


def _grouped(results: Results, by: str) -> Results:
    """With what splits the report as each listener's `group`, so that the split reads back."""
    try:
        groups = results.table["participant"].map(groups_of(results, by))
    except EvalappError as error:
        raise EvalappError(
            f"{error}; a supplement is split only by replies that it holds"
        ) from None
    return replace(results, table=results.table.assign(group=groups.fillna("")))


def _write_set(contents: Contents, part: str, folder: Path) -> Manifest:
    """A part's sounds as they were heard, as a stimulus set with its patches and recipe."""
    heard = contents.materials.parts[part]
    given = contents.materials.sets[contents.definition.parts[part].stimuli]
    places = distinct(
        (safe_name(t.name) for t in heard.trials), taken=["manifest.json", "recipe.toml"]
    )
    trials = [_write_trial(t, folder, place) for t, place in zip(heard.trials, places, strict=True)]
    manifest = given.model_copy(update={"trials": trials, "failures": []})
    write_manifest(manifest, folder)
    if given.recipe:
        (folder / "recipe.toml").write_text(tomlkit.dumps(_stated(given.recipe)), encoding="utf-8")
    return manifest


def _write_trial(trial: Trial, folder: Path, place: str) -> Trial:
    def write(name: str, file: str, patch: matcher.Patch | None) -> str:
        _write_faded(data_folder().sounds / file, folder / place / f"{name}.wav")
        if patch:
            write_json(patch, folder / place / f"{name}.json")
        return f"{place}/{name}.wav"

    names = distinct((safe_name(stimulus.name) for stimulus in trial.stimuli), taken=["target"])
    stimuli = [
        stimulus.model_copy(update={"file": write(name, stimulus.file, stimulus.patch)})
        for name, stimulus in zip(names, trial.stimuli, strict=True)
    ]
    target = trial.target and write("target", trial.target, trial.target_patch)
    return trial.model_copy(update={"target": target, "stimuli": stimuli})


def _write_faded(source: Path, path: Path) -> None:
    samples, rate = matcher.read_sound(source)
    steps = min(FADE * rate, len(samples) / 2)
    rise = (1 - np.cos(np.pi * np.minimum(np.arange(len(samples)) / steps, 1))) / 2
    bits = 16 if soundfile.info(source).subtype == "PCM_16" else 24
    matcher.write_sound(path, samples * (rise * rise[::-1])[:, None], rate, bits)


def _write_design(contents: Contents, sets: dict[str, str], folder: Path) -> None:
    """The study's file, with the pictures and example sounds that its texts include."""
    definition = _public(contents.definition, sets)
    (folder / "study.toml").write_text(definition.to_toml(), encoding="utf-8")
    shown = {each.path for _, text, _ in media.texts(definition) for each in media.included(text)}
    for path, stored in contents.materials.given_media.items():
        if path in shown and (place := inside(path)) and not (folder / place).exists():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(data_folder().sounds / stored, folder / place)


def _public(definition: Definition, folders: dict[str, str]) -> Definition:
    """Playing the published sets, and without the closing page, whose codes earn a payment."""
    settings = definition.model_dump(mode="json", exclude_defaults=False)
    for name, folder in folders.items():
        page: Any = settings
        for key in definition.places[name]:
            page = page[key]
        page["stimuli"] = folder
    code = "REPLACE-THIS" if definition.closing.finished_code else ""
    settings["closing"] = Closing(finished_code=code).model_dump()
    return check_settings(settings, Definition)


def _stated(value: Any) -> Any:
    """Without what is None, which TOML cannot hold."""
    if isinstance(value, dict):
        return {key: _stated(each) for key, each in value.items() if each is not None}
    return value


def _arguments(choices: dict[str, Any]) -> Iterator[str]:
    for name, value in choices.items():
        option = f"--{name.replace('_', '-')}"
        if name == "compare":
            yield from (word for pair in value for word in (option, *pair))
        elif value is True:
            yield option
        elif value and (name, value) != ("p_values", "exact"):
            yield from (option, value)
