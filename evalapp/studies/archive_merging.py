"""Loading an archive as a new study, or merging it into one. Needs an app context."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

from sqlalchemy import delete, insert, select, update

from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Recording, Sitting, Study, db, new_token
from evalapp.studies import archive as layout
from evalapp.studies import catalogue, withdrawal
from evalapp.studies.archive import ArchivedSitting
from evalapp.studies.archive_reading import Archive, ArchiveError, open_archive
from evalapp.studies.contents import Contents
from evalapp.studies.definition import Definition
from matcher.common.files import whole_file
from matcher.common.settings import check_settings

CHANGES = {
    "added": "added",
    "continued": "brought up to date",
    "excluded": "excluded as in the archive",
    "withdrawn": "deleted as withdrawn",
    "left out": "left out as withdrawn",
    "diverged": "kept as here, since the archive has other answers",
}
PROGRESS = {"position", "state", "failed_catches", "excluded_by_rule", "active_at"}


@dataclass(frozen=True)
class Loaded:
    """What an archive did. `sittings` counts them by the keys of CHANGES."""

    study: Study
    is_new: bool
    sittings: Counter[str]

    def __str__(self) -> str:
        told = [
            f"{count:,} sitting{'s' * (count != 1)} {words}"
            for change, words in CHANGES.items()
            if (count := self.sittings[change])
        ]
        verb = "Created" if self.is_new else "Merged into"
        return f"{verb} study {self.study.name!r}: {', '.join(told) or 'no new sittings'}."


def load_archive(path: str | PathLike[str], *, name: str | None = None) -> Loaded:
    """Merge an archive into the study called `name` (by default, its own), or create that study."""
    with open_archive(path) as archive:
        name = name or archive.contents.definition.name
        study = db.session.scalar(select(Study).filter_by(name=name))
        return merge_archive(archive, study) if study else add_archive(archive, name)


def add_archive(
    archive: Archive, name: str, created: Callable[[Study], None] | None = None
) -> Loaded:
    """Create the archive's study. One that was open arrives paused, since its link is new.

    `created` is called before any sitting is stored, which is the time to give it an owner.
    """
    settings = archive.contents.definition.model_dump(mode="json") | {"name": name}
    new = Contents(check_settings(settings, Definition), archive.contents.materials)
    _refuse_strays(archive, None)
    _store_sounds(archive)
    state = archive.header.state
    study = catalogue.add_study(new, "paused" if state == "open" else state)
    try:
        if created:
            created(study)
        return Loaded(study, True, merge_archive(archive, study).sittings)
    except BaseException:
        db.session.rollback()
        catalogue.delete_study(study)
        raise


def merge_archive(archive: Archive, study: Study) -> Loaded:
    """Add what the archive has and the study lacks. Doing so again changes nothing."""
    _refuse_other_study(archive, study)
    _refuse_strays(archive, study)
    deleted = _pass_on_withdrawals(archive, study)
    try:
        catalogue.lock(study)
        _refuse_other_study(archive, study)  # it may have been edited meanwhile
        merge = _Merge(archive, study)
        changes = Counter(merge.take(sitting) for sitting in archive.sittings())
        added = {key: each.model_dump() for key, each in archive.header.added_metrics.items()}
        study.added_metrics = added | study.added_metrics
        catalogue.invite(study, archive.header.invitations)  # commits it all
    except BaseException:
        db.session.rollback()
        raise
    return Loaded(study, False, changes + Counter(withdrawn=deleted))


def _store_sounds(archive: Archive) -> None:
    for file in archive.contents.materials.files():
        if not (data_folder().sounds / file).exists():
            with whole_file(data_folder().sounds / file) as partial:
                partial.write_bytes(archive.read(layout.sound_member(file)))


def _refuse_other_study(archive: Archive, study: Study) -> None:
    if archive.contents.fingerprint != catalogue.contents(study).fingerprint:
        raise ArchiveError(
            f"{archive.name}: its settings or sounds differ from those of study {study.name!r}, "
            "so their answers cannot be merged; load it under another name"
        )


def _refuse_strays(archive: Archive, study: Study | None) -> None:
    """A sitting belongs to one study, so that withdrawing it leaves no copy."""
    query = select(Sitting.id, Sitting.withdrawal_code, Sitting.study_id)
    ids, owners = (
        {each.id for each in archive.listed},
        {e.withdrawal_code: e.id for e in archive.listed},
    )
    for sitting_id, code, study_id in db.session.execute(query).all():
        if sitting_id in ids and (study is None or study_id != study.id):
            raise ArchiveError(
                f"{archive.name}: its sittings are in another study here; merge it into that one"
            )
        if owners.get(code, sitting_id) != sitting_id:
            raise ArchiveError(f"{archive.name}: a withdrawal code in it is another sitting's")


def _pass_on_withdrawals(archive: Archive, study: Study) -> int:
    """Withdraw here whoever withdrew there. An archive has no say over any other study."""
    present = set(db.session.scalars(select(Sitting.id)))
    ours = set(db.session.scalars(select(Sitting.id).filter_by(study_id=study.id)))
    withdrawn = set(archive.header.withdrawn)
    for sitting_id in withdrawn - present - withdrawal.withdrawn_sittings():
        with whole_file(data_folder().withdrawn / sitting_id) as note:
            note.touch()
    for sitting_id in withdrawn & ours:
        withdrawal.withdraw(db.session.get_one(Sitting, sitting_id))
    return len(withdrawn & ours)


class _Merge:
    """Takes archived sittings into a study, inside one transaction."""

    def __init__(self, archive: Archive, study: Study) -> None:
        self.archive, self.study = archive, study
        self.connection = db.session.connection()
        columns = select(Sitting.id, Sitting.identifier, Sitting.position, Sitting.excluded_by_hand)
        rows = self.connection.execute(columns.filter_by(study_id=study.id).with_for_update())
        self.here = {row.id: row for row in rows}
        self.identifiers = {row.identifier for row in self.here.values()}
        self.withdrawn = withdrawal.withdrawn_sittings()

    def take(self, sitting: ArchivedSitting) -> str:
        """Returns what became of it: a key of CHANGES, or `unchanged`."""
        if sitting.id in self.withdrawn:
            return "left out"
        if sitting.id not in self.here:
            self._add(sitting)
            return "added"
        here, change = self.here[sitting.id], "unchanged"
        if sitting.excluded_by_hand and not here.excluded_by_hand:
            self._update(sitting, {"excluded_by_hand"})
            change = "excluded"
        if self._has_diverged(sitting, min(here.position, sitting.position)):
            return "diverged"
        if sitting.position > here.position:
            self._update(sitting, PROGRESS)
            unsent = delete(Recording).filter_by(sitting_id=sitting.id, position=here.position)
            self.connection.execute(unsent)
            self._add_answers(sitting, since=here.position)
            change = "continued"
        return change

    def _add(self, sitting: ArchivedSitting) -> None:
        row = {key: getattr(sitting, key) for key in layout.SITTING_COLUMNS}
        if sitting.identifier and sitting.identifier in self.identifiers:
            # Two laptops may each have had a participant "1".
            row["identifier"] = f"{sitting.identifier[:80]} (P{sitting.id[:10].upper()})"
        self.identifiers.add(row["identifier"])
        self.connection.execute(
            insert(Sitting), row | {"study_id": self.study.id, "key": new_token()}
        )
        self._add_answers(sitting, since=0)

    def _update(self, sitting: ArchivedSitting, columns: set[str]) -> None:
        values = sitting.model_dump(include=columns)
        self.connection.execute(update(Sitting).filter_by(id=sitting.id).values(values))

    def _has_diverged(self, sitting: ArchivedSitting, until: int) -> bool:
        query = select(Answer.position, Answer.content).filter_by(sitting_id=sitting.id)
        ours = {row.position: row.content for row in self.connection.execute(query)}
        return any(ours.get(a.position) != a.content for a in sitting.answers if a.position < until)

    def _add_answers(self, sitting: ArchivedSitting, *, since: int) -> None:
        whose: dict[str, Any] = {"sitting_id": sitting.id}
        if answers := [a.model_dump() | whose for a in sitting.answers if a.position >= since]:
            self.connection.execute(insert(Answer), answers)
        for each in sitting.recordings:
            if each.position >= since:
                audio = self.archive.read(layout.recording_member(sitting.id, each.position))
                self.connection.execute(
                    insert(Recording), each.model_dump() | whose | {"audio": audio}
                )
