"""Loading an archive as a new study, or merging it into one. Needs an app context.

A merge always adds the answers that the study lacks. Whatever else the archive would change may
undo a decision made here, so each such change is a `Question` that can be answered no.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import PurePath
from typing import Any, NamedTuple

from sqlalchemy import Executable, Result, delete, insert, select, update

from evalapp.sittings.admission import find_sitting
from evalapp.storage import wiping
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import giving_way
from evalapp.storage.tables import (
    Account,
    Answer,
    Invitation,
    Recording,
    Sitting,
    Study,
    db,
    new_token,
)
from evalapp.studies import archive as layout
from evalapp.studies import catalogue, withdrawal
from evalapp.studies.archive import ArchivedSitting
from evalapp.studies.archive_reading import Archive, ArchiveError, open_archive
from evalapp.studies.contents import Contents
from evalapp.studies.definition import Definition
from evalapp.studies.materials import Shelf
from matcher.common.files import scratch_folder
from matcher.common.settings import check_settings
from matcher.common.wording import counted, listed

CHANGES = {
    "added": "added",
    "continued": "brought up to date",
    "excluded": "excluded as in the archive",
    "withdrawn": "deleted as withdrawn",
    "spared": "kept, though deleted in the archive",
    "left out": "left out as withdrawn",
    "diverged": "kept as here, since the archive has other answers",
}
PROGRESS = {"position", "state", "failed_catches", "excluded_by_rule", "active_at", "plan"}
PAGES_AT_ONCE = 100  # in one transaction, for which participants' answers wait


class Question(NamedTuple):
    key: str
    text: str


class Outlook(NamedTuple):
    """What a merge will do in any case, and what it will do only if that is agreed."""

    summary: str
    questions: list[Question]


@dataclass(frozen=True)
class Loaded:
    """What an archive did. `sittings` counts them by the keys of CHANGES."""

    study: Study
    is_new: bool
    sittings: Counter[str]
    kept_metrics: Collection[str] = ()  # as they are here, though the archive's differ

    def __str__(self) -> str:
        verb = "Created" if self.is_new else "Merged into"
        return f"{verb} study {self.study.name!r}: {_told(self.sittings, self.kept_metrics)}."


def _told(sittings: Counter[str], kept_metrics: Collection[str]) -> str:
    told = [
        f"{counted(count, 'sitting')} {words}"
        for change, words in CHANGES.items()
        if (count := sittings[change])
    ]
    kept = (f"the metric {n!r} kept as here, as the archive's differs" for n in kept_metrics)
    return "; ".join([", ".join(told) or "no new sittings", *kept])


def load_archive(
    path: str | PathLike[str],
    *,
    name: str | None = None,
    owner: Account | None = None,
    ask: Callable[[Outlook], Collection[str]] | None = None,
) -> Loaded:
    """Merge an archive into the study called `name` (by default, its own), or create that study.

    `ask` is shown what a merge will do, and returns the keys of the questions that it agrees to.
    Without it, all are agreed to.
    """
    with open_archive(path) as archive:
        name = name or archive.contents.definition.name
        study = db.session.scalar(select(Study).filter_by(name=name))
        if study is None:
            return add_archive(archive, name, owner)
        return merge_archive(archive, study, ask(foresee(archive, study)) if ask else None)


def add_archive(archive: Archive, name: str, owner: Account | None = None) -> Loaded:
    """Create the archive's study. One that was open arrives paused, since its link is new."""
    settings = archive.contents.definition.model_dump(mode="json") | {"name": name}
    new = Contents(check_settings(settings, Definition), archive.contents.materials)
    _refuse_strays(archive, None)
    state = archive.header.state
    with scratch_folder(data_folder().root) as staged:
        shelf = Shelf(staged)
        for file in new.materials.files() - shelf.stored:
            shelf.put(archive.read(layout.sound_member(file)), PurePath(file).suffix)
        for file in new.materials.heard():
            shelf.compress(file)
        study = catalogue.add_study(new, staged, "paused" if state == "open" else state, owner)
    try:
        return Loaded(study, True, merge_archive(archive, study).sittings)
    except BaseException:
        db.session.rollback()
        catalogue.delete_study(study)
        raise


def foresee(archive: Archive, study: Study) -> Outlook:
    """What `merge_archive` would do. Changes nothing."""
    merge = _Merge(archive, study)
    here = {sitting.id: sitting.position for sitting in merge.ours.values()}
    changes = Counter(merge.change_to(each, here.get(each.id)) for each in archive.sittings())
    return Outlook(_told(changes, merge.kept_metrics), list(merge.questions()))


def merge_archive(archive: Archive, study: Study, agreed: Collection[str] | None = None) -> Loaded:
    """Add what the archive has and the study lacks, and make the `agreed` changes, or else all.

    Each sitting is stored whole or not at all, and merging again changes nothing, so a merge that
    was cut short can simply be repeated.
    """
    merge, revision = _Merge(archive, study), study.revision
    asked = {question.key for question in merge.questions()}
    agreed = asked if agreed is None else asked.intersection(agreed)
    changes = merge.pass_on_withdrawals(agreed)
    for batch in giving_way(_batches(archive)):
        with catalogue.changing(study):
            if study.revision != revision:  # edited meanwhile
                _refuse_other_study(archive, study)
            for sitting in batch:
                changes.update(merge.take(sitting, agreed))
    with catalogue.changing(study):
        study.added_metrics = merge.metrics(agreed) | study.added_metrics
        labels = archive.header.invitations * ("invite" in agreed)
        catalogue.invite(study, labels, same_people=True)
    return Loaded(study, False, changes, merge.kept_metrics)


def _batches(archive: Archive) -> Iterator[list[ArchivedSitting]]:
    batch, pages = [], 0
    for sitting in archive.sittings():
        batch.append(sitting)
        pages += len(sitting.plan) + PAGES_AT_ONCE * bool(sitting.recordings)
        if pages >= PAGES_AT_ONCE:
            yield batch
            batch, pages = [], 0
    yield batch


def _refuse_other_study(archive: Archive, study: Study) -> None:
    if archive.contents.fingerprint != catalogue.contents(study).fingerprint:
        raise ArchiveError(
            f"{archive.name}: its settings or sounds differ from those of study {study.name!r}, "
            "so their answers cannot be merged; load it under another name"
        )


def _refuse_strays(archive: Archive, study: Study | None) -> None:
    """A sitting belongs to one study, so that withdrawing it leaves no copy."""
    query = select(Sitting.id, Sitting.withdrawal_code, Sitting.study_id)
    owners = {code: sitting_id for sitting_id, code in archive.codes.items()}
    for sitting_id, code, study_id in db.session.execute(query).all():
        if sitting_id in archive.codes and (study is None or study_id != study.id):
            raise ArchiveError(
                f"{archive.name}: its sittings are in another study here; merge it into that one"
            )
        if owners.get(code, sitting_id) != sitting_id:
            raise ArchiveError(f"{archive.name}: a withdrawal code in it is another sitting's")


def _execute(statement: Executable, rows: Any = None) -> Result[Any]:
    """Past the session, whose bookkeeping would cost more than the writing."""
    return db.session.connection().execute(statement, rows)


def _known_as(sitting: Sitting) -> str:
    known = [sitting.identifier, sitting.state.replace("_", " "), f"{sitting.position} pages done"]
    return f"{sitting.participant} ({', '.join(filter(None, known))})"


class _Merge:
    """An archive beside a study that it may be merged into."""

    def __init__(self, archive: Archive, study: Study) -> None:
        _refuse_other_study(archive, study)
        _refuse_strays(archive, study)
        self.archive, self.study = archive, study
        self.was_frozen = catalogue.is_frozen(study)
        ours = db.session.scalars(select(Sitting).filter_by(study_id=study.id))
        self.ours = {sitting.id: sitting for sitting in ours}
        self.deleted_there = sorted(self.ours.keys() & set(archive.header.withdrawn))
        self.kept_metrics = [
            name
            for name, theirs in archive.header.added_metrics.items()
            if (here := study.added_metrics.get(name))
            and any(here[key] != getattr(theirs, key) for key in ("values", "higher_is_closer"))
        ]

    def questions(self) -> Iterator[Question]:
        for ours in map(self.ours.__getitem__, self.deleted_there):
            text = f"Delete {_known_as(ours)} for good: it was withdrawn or deleted there"
            yield Question(f"withdraw {ours.id}", text)
        for sitting_id, reason in self.archive.exclusions.items():
            if (here := self.ours.get(sitting_id)) and not here.excluded_by_hand:
                text = f"Exclude {_known_as(here)}, as there: {reason}"
                yield Question(f"exclude {here.id}", text)
        for name in self.archive.header.added_metrics:
            if name not in self.study.added_metrics:
                yield Question(f"metric {name}", f"Add the metric {name!r}")
        labels = db.session.scalars(select(Invitation.label).filter_by(study_id=self.study.id))
        if new := sorted(set(self.archive.header.invitations) - set(labels)):
            yield Question("invite", f"Make invitations for {listed(new)}")

    def pass_on_withdrawals(self, agreed: Collection[str]) -> Counter[str]:
        """An archive has no say over any other study's sittings."""
        known = withdrawal.withdrawn_sittings() | set(db.session.scalars(select(Sitting.id)))
        for sitting_id in set(self.archive.header.withdrawn) - known:
            wiping.note(sitting_id)
        going = [each for each in self.deleted_there if f"withdraw {each}" in agreed]
        for sitting_id in going:
            withdrawal.withdraw(self.ours[sitting_id])
        return Counter(withdrawn=len(going), spared=len(self.deleted_there) - len(going))

    def metrics(self, agreed: Collection[str]) -> dict[str, Any]:
        return {
            name: metric.model_dump() | {"afterwards": metric.afterwards or self.was_frozen}
            for name, metric in self.archive.header.added_metrics.items()
            if f"metric {name}" in agreed
        }

    def change_to(self, sitting: ArchivedSitting, position: int | None) -> str:
        """A key of CHANGES, or `unchanged`. `position` is how far it has gone here, if at all."""
        if withdrawal.is_withdrawn(sitting.id):
            return "left out"
        if position is None:
            return "added"
        if self._has_diverged(sitting, min(position, sitting.position)):
            return "diverged"
        return "continued" if sitting.position > position else "unchanged"

    def take(self, sitting: ArchivedSitting, agreed: Collection[str]) -> list[str]:
        here = select(Sitting.position).filter_by(id=sitting.id).with_for_update()
        position = db.session.scalar(here)
        change = self.change_to(sitting, position)
        if change == "added":
            self._add(sitting)
        elif change == "continued":
            self._update(sitting, PROGRESS)
            unsent = delete(Recording).filter_by(sitting_id=sitting.id, position=position)
            _execute(unsent)
            self._add_answers(sitting, since=position or 0)
        if f"exclude {sitting.id}" not in agreed:
            return [change]
        self._update(sitting, {"excluded_by_hand"})
        return [change, "excluded"]

    def _add(self, sitting: ArchivedSitting) -> None:
        row = {key: getattr(sitting, key) for key in layout.SITTING_COLUMNS}
        if sitting.identifier and find_sitting(self.study, sitting.identifier):
            # Two laptops may each have had a participant "1".
            row["identifier"] = f"{sitting.identifier[:80]} (P{sitting.id[:10].upper()})"
        _execute(insert(Sitting), row | {"study_id": self.study.id, "key": new_token()})
        self._add_answers(sitting, since=0)

    def _update(self, sitting: ArchivedSitting, columns: set[str]) -> None:
        values = sitting.model_dump(include=columns)
        _execute(update(Sitting).filter_by(id=sitting.id).values(values))

    def _has_diverged(self, sitting: ArchivedSitting, until: int) -> bool:
        query = select(Answer.position, Answer.content).filter_by(sitting_id=sitting.id)
        ours = {row.position: row.content for row in _execute(query)}
        return any(ours.get(a.position) != a.content for a in sitting.answers if a.position < until)

    def _add_answers(self, sitting: ArchivedSitting, *, since: int) -> None:
        whose: dict[str, Any] = {"sitting_id": sitting.id}
        if answers := [a.model_dump() | whose for a in sitting.answers if a.position >= since]:
            _execute(insert(Answer), answers)
        for each in sitting.recordings:
            if each.position >= since:
                audio = self.archive.read(layout.recording_member(sitting.id, each.position))
                _execute(insert(Recording), each.model_dump() | whose | {"audio": audio})
