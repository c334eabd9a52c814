"""A study's stored answers, as the results that a report is made from. Needs an app context."""

import mimetypes
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import pandas as pd
from sqlalchemy import Row as Record
from sqlalchemy import select
from sqlalchemy.orm import undefer

from evalapp.methods.base import Row
from evalapp.methods.page import REFERENCE, Page
from evalapp.reports.columns import reserved_columns
from evalapp.reports.people import UNANSWERED
from evalapp.reports.results import Results, completed
from evalapp.reports.sections.base import Design
from evalapp.reports.sets import design_of, sound_facts
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Recording, Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.definition import Exclusion
from evalapp.studies.steps import Questionnaire
from matcher import METRICS

RESERVED = reserved_columns()


def study_results(
    name: str, *, simulated: bool = False, identifiers: bool = False, recordings: bool = False
) -> Results:
    """Every answer stored so far, those of unfinished and excluded sittings included.

    Simulated sittings, recruitment identifiers and spoken comments are there only if asked for.
    """
    study = catalogue.find_study(name)
    query = select(Sitting).filter_by(study_id=study.id).options(undefer(Sitting.plan))
    everyone = db.session.scalars(query.order_by(Sitting.started_at, Sitting.id)).all()
    sittings = {s.id: s for s in everyone if simulated or not s.simulated}
    stored = _Stored(study, sittings)
    table, definition = stored.table(), stored.contents.definition
    answered = set(table["participant"])
    silent = (s for s in sittings.values() if s.participant not in answered)
    return Results(
        title=definition.title or definition.name,
        table=table,
        designs=stored.designs(),
        larger_is_closer=frozenset(n for n, m in stored.added.items() if m["higher_is_closer"]),
        without_answers={s.participant: s.excluded or UNANSWERED for s in silent},
        questionnaire=stored.questionnaire(),
        identifiers=_identifiers(list(sittings.values())) if identifiers else None,
        recordings=stored.recordings() if recordings else {},
        simulated_left_out=len(everyone) - len(sittings),
        rules=_rules(definition.exclude, any(t.catch_trials for t in definition.parts.values())),
        seed=definition.seed,
    )


class _Stored:
    """Some sittings of a study, and their answers."""

    def __init__(self, study: Study, sittings: dict[str, Sitting]) -> None:
        self.study, self.sittings = study, sittings
        self.contents, self.added = catalogue.contents(study), study.added_metrics
        self.tasks = self.contents.definition.parts
        self.reserved = reserved_columns(task.kind for task in self.tasks.values())

    @cached_property
    def answers(self) -> list[tuple[Sitting, Page, Record[Any]]]:
        query = select(Answer.__table__).join(Sitting).filter_by(study_id=self.study.id)
        by_sitting = defaultdict(list)
        for answer in db.session.execute(query.order_by(Answer.position)):
            by_sitting[answer.sitting_id].append(answer)
        return [
            (sitting, Page.model_validate(sitting.plan[answer.position]), answer)
            for sitting in self.sittings.values()
            for answer in by_sitting[sitting.id]
        ]

    def table(self) -> pd.DataFrame:
        facts = {name: self._facts(name) for name in self.tasks}
        rows: dict[str, list[Row]] = {name: [] for name in self.tasks}
        for sitting, page, answer in self.answers:
            for row in self._rows(sitting, page, answer) if page.role else ():
                rows[page.step].append(
                    facts[page.step].get((row["trial"], row["stimulus"]), {}) | row
                )
        table = pd.DataFrame([row for part in rows.values() for row in part])
        return completed(table, [name for name in table if name not in self.reserved])

    def _facts(self, part: str) -> dict[tuple[str, str], dict[str, Any]]:
        """The condition and metrics of each sound that a part can show."""
        manifest = self.contents.materials.parts[part]
        facts = sound_facts(manifest, self.reserved)
        for trial in manifest.trials:  # a hidden target is at no distance from itself
            measured = {name: 0.0 for name in trial.stimuli[0].metrics if name in METRICS}
            facts.setdefault((trial.name, REFERENCE), dict(measured))
        for metric, added in self.added.items():
            for name, stimuli in added["values"].get(part, {}).items():
                for stimulus, value in stimuli.items():
                    facts.setdefault((name, stimulus), {})[metric] = value
        return facts

    def _rows(self, sitting: Sitting, page: Page, answer: Record[Any]) -> Iterator[Row]:
        task = self.tasks[page.step]
        shared = {
            "participant": sitting.participant,
            "part": task.report_as or page.step,
            "method": task.kind,
            "trial": page.trial,
            "role": page.role,
            "page": answer.position + 1,
            "response_seconds": answer.response_seconds,
            "sample_rate": answer.sample_rate,
            "comment": answer.content.get("comment", "").strip(),
            "simulated": sitting.simulated,
            "excluded": sitting.excluded,
        }
        for row in task.table_rows(page, answer.content):
            slot = row.pop("slot")
            position = list(page.slots).index(slot) + 1
            heard = answer.listening.get(slot, {})
            listening = {
                "plays": heard.get("plays", 0),
                "listening_seconds": heard.get("seconds", 0),
            }
            yield shared | row | listening | {"position": position}

    def designs(self) -> dict[str, Design]:
        """One for each name in the report, which several parts may share."""
        materials = self.contents.materials
        designs: dict[str, Design] = {}
        for name, task in self.tasks.items():
            heard = materials.parts[name].model_copy(
                update={"recipe": materials.sets[task.stimuli].recipe}
            )
            design = design_of(task.kind, heard, data_folder().sounds)
            design = replace(
                design, settings=task.model_dump(), added_metrics=frozenset(self.added)
            )
            first = designs.setdefault(task.report_as or name, design)
            designs[task.report_as or name] = replace(
                first,
                targets=design.targets | first.targets,
                sounds=design.sounds | first.sounds,
                seeds=tuple(dict.fromkeys(first.seeds + design.seeds)),
            )
        return designs

    def questionnaire(self) -> pd.DataFrame | None:
        """A row for each reply, and for each option of one that chose several."""
        rows = [
            (sitting.participant, page.step, question, each)
            for sitting, page, answer in self.answers
            if isinstance(self.contents.step_of(page), Questionnaire)
            and sitting.state != "no_consent"
            for question, reply in answer.content.items()
            for each in (reply if isinstance(reply, list) else [reply])
        ]
        columns = ["participant", "questionnaire", "question", "reply"]
        return pd.DataFrame(rows, columns=columns, dtype=object) if rows else None

    def recordings(self) -> dict[str, bytes]:
        query = select(Recording).join(Sitting).filter_by(study_id=self.study.id)
        files = {}
        for spoken in db.session.scalars(query.options(undefer(Recording.audio))):
            if sitting := self.sittings.get(spoken.sitting_id):
                kind = spoken.media_type.partition(";")[0].replace("audio/webm", "video/webm")
                suffix = mimetypes.guess_extension(kind, strict=False) or ".bin"
                files[f"{sitting.participant}-page{spoken.position + 1}{suffix}"] = spoken.audio
        return files


def _identifiers(sittings: list[Sitting]) -> pd.DataFrame:
    rows = [
        s.recruitment | {"participant": s.participant, "identifier": s.identifier} for s in sittings
    ]
    return pd.DataFrame(rows, columns=None if rows else ["participant", "identifier"])


def _rules(exclude: Exclusion, has_catches: bool) -> list[str]:
    rules = []
    if has_catches and exclude.failed_catches:
        rules.append(f"failed {exclude.failed_catches} or more catch trials")
    if exclude.faster_than_minutes:
        rules.append(f"finished in under {exclude.faster_than_minutes:g} minutes")
    if exclude.retest_below is not None:
        rules.append(f"had a retest correlation below {exclude.retest_below:g}")
    return rules
