"""A study's stored answers, as the results that a report is made from. Needs an app context."""

import mimetypes
from collections import defaultdict
from dataclasses import replace
from string import ascii_uppercase
from typing import Any

import pandas as pd
from sqlalchemy import Row as Record
from sqlalchemy import select
from sqlalchemy.orm import undefer

from evalapp.methods.base import Row, Task
from evalapp.methods.page import REFERENCE, Page
from evalapp.reports.columns import reserved_columns
from evalapp.reports.designs import Design
from evalapp.reports.people import UNANSWERED
from evalapp.reports.results import Results, completed, is_measured
from evalapp.reports.sets import Facts, facts_of, sound_facts, with_pair_metrics
from evalapp.sittings.exclusion import declined_consents
from evalapp.sittings.plans import group_of
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Recording, Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.definition import Definition
from evalapp.studies.steps import Consent, Questionnaire
from matcher.common.directions import Direction

REPLIES = ["participant", "questionnaire", "question", "reply"]
UNHEARD = {"plays": 0, "seconds": 0}


def study_results(
    name: str, *, simulated: bool = False, identifiers: bool = False, recordings: bool = False
) -> Results:
    """Every answer stored so far, those of unfinished and excluded sittings included.

    Simulated sittings, recruitment identifiers and spoken comments are there only if asked for.
    """
    study = catalogue.find_study(name)
    query = select(Sitting).filter_by(study_id=study.id).order_by(Sitting.started_at, Sitting.id)
    everyone = db.session.scalars(query).all()
    sittings = {s.id: s for s in everyone if simulated or not s.simulated}
    stored = _Stored(study, sittings)
    definition, designs = stored.contents.definition, stored.designs()
    table = with_pair_metrics(stored.table(), designs)
    answered = set(table["participant"].unique())
    silent = (s for s in sittings.values() if s.participant not in answered)
    results = Results(
        title=definition.title or definition.name,
        table=table,
        designs=designs,
        without_answers={s.participant: stored.exclusion(s) or UNANSWERED for s in silent},
        questionnaire=stored.questionnaire(),
        traits=stored.traits(),
        identifiers=_identifiers(list(sittings.values())) if identifiers else None,
        recordings=stored.recordings() if recordings else {},
        simulated_left_out=len(everyone) - len(sittings),
        rules=_rules(definition),
        seed=definition.seed,
    )
    return results.with_directions(stored.directions())


class _Judgements:
    """One part's answers. What a page's rows share is kept once, and the rest as columns."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.pages: list[Row] = []
        self.columns: dict[str, list[Any]] = defaultdict(list)

    def add(self, sitting: Sitting, page: Page, answer: Record[Any]) -> None:
        if not (rows := self.task.rows(page, answer.content)):
            return
        own = {name: [row[name] for row in rows] for name in rows[0]}
        slots, listening = own.pop("slot"), answer.listening
        places = list(map(ascii_uppercase.index, slots))
        heard = [listening.get(slot, UNHEARD) for slot in slots]
        own["stimulus"] = [page.sounds[place].name for place in places]
        own["position"] = [place + 1 for place in places]
        own["plays"] = [each["plays"] for each in heard]
        own["listening_seconds"] = [each["seconds"] for each in heard]
        for name, values in own.items():
            self.columns[name] += values
        shared = {
            "rows": len(rows),
            "sitting": sitting.id,
            "trial": page.trial,
            "role": page.role,
            "page": answer.position + 1,
            "response_seconds": answer.response_seconds,
            "sample_rate": answer.sample_rate,
            "volume_db": answer.decibels,
            "comment": answer.content.get("comment", "").strip(),
        }
        self.pages.append(shared)

    def table(self, sittings: pd.DataFrame) -> pd.DataFrame:
        """A row for each judgement. `sittings` has further columns, by each sitting's id."""
        pages = pd.DataFrame(self.pages).join(sittings, "sitting").drop(columns="sitting")
        places = pages.index.repeat(pages.pop("rows"))
        return pages.take(places).reset_index(drop=True).assign(**self.columns)


class _Stored:
    """Some sittings of a study, and their answers, read one sitting at a time to save memory."""

    def __init__(self, study: Study, sittings: dict[str, Sitting]) -> None:
        self.study, self.sittings = study, sittings
        self.contents, self.added = catalogue.contents(study), study.added_metrics
        self.tasks = self.contents.definition.parts
        self.reserved = reserved_columns(task.kind for task in self.tasks.values())
        excludes = self.contents.definition.exclude.declined_consent
        self._declined = declined_consents(study) if excludes else {}
        self._judged = {name: _Judgements(task) for name, task in self.tasks.items()}
        self._replies: list[tuple[Any, ...]] = []
        for sitting in sittings.values():
            self._read(sitting)

    def _read(self, sitting: Sitting) -> None:
        query = select(Answer.__table__).filter_by(sitting_id=sitting.id)
        answers = db.session.execute(query.order_by(Answer.position)).all()
        # After the answers, since an adaptive plan grows with them. It is gone if they withdrew.
        plan = db.session.scalar(select(Sitting.plan).filter_by(id=sitting.id))
        if not plan:
            return
        for answer in answers:
            page = Page.model_validate(plan[answer.position])
            if page.role:
                self._judged[page.step].add(sitting, page, answer)
            elif isinstance(self.contents.step_of(page), Questionnaire | Consent):
                replies = answer.content.items() if sitting.state != "no_consent" else ()
                self._replies += [(sitting.participant, page.step, *reply) for reply in replies]

    def exclusion(self, sitting: Sitting) -> str | None:
        """The first release stored a declined consent without excluding for it."""
        declined = self._declined.get(sitting.id)
        return f"did not consent to {declined[0]!r}" if declined else sitting.excluded

    def table(self) -> pd.DataFrame:
        people, frames = self._people(), []
        for name, task in self.tasks.items():
            if self._judged[name].pages:
                sittings = people.assign(part=task.report_as or name, method=task.kind)
                rows = self._judged.pop(name).table(sittings)  # which frees its lists
                frames.append(pd.concat([facts_of(rows, self._facts(name)), rows], axis=1))
        table = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
        return completed(table, [name for name in table if name not in self.reserved])

    def _people(self) -> pd.DataFrame:
        definition = self.contents.definition
        rows = [
            (s.participant, s.simulated, self.exclusion(s), group_of(definition, s.slot))
            for s in self.sittings.values()
        ]
        columns = ["participant", "simulated", "excluded", "group"]
        people = pd.DataFrame(rows, list(self.sittings), columns)
        return people if definition.groups else people.drop(columns="group")

    def _facts(self, part: str) -> Facts:
        """The condition and metrics of each sound that a part can show."""
        manifest = self.contents.materials.parts[part]
        facts = sound_facts(manifest, self.reserved)
        for trial in manifest.trials:  # a hidden target is at no distance from itself
            measured = filter(is_measured, trial.stimuli[0].metrics)
            facts.setdefault((trial.name, REFERENCE), dict.fromkeys(measured, 0.0))
        for metric, added in self.added.items():
            column = f"{metric}_metric" if metric in self.reserved else metric
            for name, stimuli in added["values"].get(part, {}).items():
                for stimulus, value in stimuli.items():
                    facts.setdefault((name, stimulus), {})[column] = value
        return facts

    def directions(self) -> dict[str, Direction]:
        stated: dict[str, Direction] = {}
        for manifest in self.contents.materials.parts.values():
            stated |= manifest.directions
        for name, added in self.added.items():
            stated[name] = "larger" if added["higher_is_closer"] else "smaller"
        return stated

    def designs(self) -> dict[str, Design]:
        """One for each name in the report, which several parts may share."""
        materials = self.contents.materials
        late = frozenset(name for name, each in self.added.items() if each.get("afterwards", True))
        study = self.contents.definition.model_dump(mode="json")
        pools: dict[str, dict[str, Task]] = defaultdict(dict)
        heard = {}
        for name, task in self.tasks.items():
            pools[task.report_as or name][name] = task
            made = materials.sets[task.stimuli]
            known = {"recipe": made.recipe, "version": made.version}
            heard[name] = materials.parts[name].model_copy(update=known)
        folder = data_folder().sounds
        return {
            name: replace(Design.of_study(tasks, heard, folder, study), added_metrics=late)
            for name, tasks in pools.items()
        }

    def questionnaire(self) -> pd.DataFrame | None:
        """A row for each reply, and for each option of one that chose several."""
        rows = [
            (*asked, each)
            for *asked, reply in self._replies
            for each in (reply if isinstance(reply, list) else [reply])
        ]
        return pd.DataFrame(rows, columns=REPLIES, dtype=object) if rows else None

    def traits(self) -> pd.DataFrame:
        """Each participant's group and single replies. A name used twice gains its page's."""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        if self.contents.definition.groups:
            found["group"] = self._people().set_index("participant")["group"].to_dict()
        pages = dict.fromkeys(found, "")  # by name, the page that first used it
        for participant, page, question, reply in self._replies:
            if type(reply) in (str, float, int) and reply != "":
                is_first = pages.setdefault(question, page) == page
                text = reply if isinstance(reply, str) else f"{reply:g}"
                found[question if is_first else f"{page}.{question}"][participant] = text
        return pd.DataFrame(found)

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


def _rules(definition: Definition) -> list[str]:
    rules, exclude = [], definition.exclude
    optional = (s for s in definition.steps.values() if isinstance(s, Consent) and not s.required)
    if exclude.declined_consent and any(optional):
        rules.append("declined an optional consent")
    if exclude.failed_catches and any(task.catch_trials for task in definition.parts.values()):
        rules.append(f"failed {exclude.failed_catches} or more catch trials")
    if exclude.faster_than_minutes:
        rules.append(f"finished in under {exclude.faster_than_minutes:g} minutes")
    if exclude.retest_below is not None and any(t.repeats for t in definition.parts.values()):
        rules.append(f"had a retest correlation below {exclude.retest_below:g}")
    return rules
