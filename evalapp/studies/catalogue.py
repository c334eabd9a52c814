"""Creating, finding, changing and deleting studies. Everything here needs an app context."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, case, delete, literal, select, update
from sqlalchemy.exc import IntegrityError

from evalapp.errors import EvalappError
from evalapp.storage import snapshots, wiping
from evalapp.storage.engines import empty_log
from evalapp.storage.folder import data_folder
from evalapp.storage.group_commit import giving_way
from evalapp.storage.tables import (
    Account,
    Answer,
    Invitation,
    Job,
    Member,
    Role,
    Sitting,
    Study,
    StudyState,
    db,
    new_id,
)
from evalapp.studies import media, sounds
from evalapp.studies.contents import Contents, carried_over, without_sources
from evalapp.studies.definition import Definition, read_definition
from matcher.common.errors import suggest
from matcher.common.files import scratch_folder
from matcher.common.progress import Progress, Tell
from matcher.common.settings import InvalidSettings, check_settings, mistake
from matcher.common.wording import listed

if TYPE_CHECKING:
    from evalapp.studies.materials import Locate

MOST_INVITATIONS = 10_000
SITTINGS_AT_ONCE = 10
METRICS = "metrics"
SAVED_MEANWHILE = "the study was saved elsewhere meanwhile; save again to replace that"


def untold(message: str) -> None:
    pass


class FrozenError(EvalappError):
    """A change would alter the meaning of answers that are already stored."""


def all_studies() -> list[Study]:
    return list(db.session.scalars(select(Study).order_by(Study.created_at)))


def find_study(name: str) -> Study:
    if study := db.session.scalar(select(Study).filter_by(name=name)):
        return study
    names = [each.name for each in all_studies()]
    hint = suggest(name, names) if names else f"{data_folder().root} holds none"
    raise EvalappError(f"there is no study {name!r}; {hint}")


def role_column(account: Account) -> ColumnElement[Role | None]:
    """The account's role in each study of a query, or null."""
    members = select(Member.role).where(Member.study_id == Study.id).correlate(Study)
    given = members.where(Member.account_id == account.id).scalar_subquery()
    if not account.is_first:
        return given  # type: ignore[return-value]
    return case((members.where(Member.role == "owner").exists(), given), else_=literal("owner"))


def contents(study: Study) -> Contents:
    """The study's definition and sounds, parsed once for each revision."""
    return _contents(study.id, study.revision)


@lru_cache(maxsize=64)
def _contents(study_id: str, revision: str) -> Contents:
    query = select(Study.definition, Study.materials_revision).filter_by(id=study_id)
    definition, materials = db.session.execute(query).one()
    return Contents(Definition.model_validate(definition), sounds.materials_of(study_id, materials))


def load_study(
    path: str | Path, *, state: StudyState = "open", replace: bool = False, tell: Tell = untold
) -> Study:
    """Create the study of a `study.toml`, or with `replace` update the one of that name."""
    from evalapp.studies.materials import in_folder

    definition, folder = read_definition(path), Path(path).parent
    try:
        study = db.session.scalar(select(Study).filter_by(name=definition.name))
        if study is None or not replace:
            return create_study(definition, in_folder(folder), state, beside=folder)
        update_study(study, definition, in_folder(folder), beside=folder, tell=tell)
    except InvalidSettings as error:
        raise error.located(Path(path)) from None
    return study


def create_study(
    definition: Definition,
    locate: "Locate",
    state: StudyState = "draft",
    *,
    beside: Path | None = None,
    owner: Account | None = None,
    progress: Progress | None = None,
) -> Study:
    """Store a new study with its own copy of its sounds. Its pictures are in `beside`."""
    from evalapp.studies.materials import Gathering, Shelf  # NumPy stays off participants' path

    check_design(None, definition)
    with scratch_folder(data_folder().root) as staged:
        new = Gathering(definition, locate, Shelf(staged), None, beside, progress).finish()
        return add_study(new, staged, state, owner)


def add_study(
    new: Contents, staged: Path, state: StudyState = "draft", owner: Account | None = None
) -> Study:
    """Store a new study, whose sounds are in the data folder or else in `staged`."""
    study, stored = Study(id=new_id(), state=state), new.materials.model_dump_json()
    with sounds.keeping(staged, new.materials), _claiming(new.definition.name):
        db.session.add(study)
        _set_definition(study, new.definition)
        db.session.flush()
        sounds.write_materials(study.id, stored)
        if owner:
            db.session.add(Member(study_id=study.id, account_id=owner.id, role="owner"))
        db.session.commit()
    return study


def duplicate_study(study: Study, name: str, owner: Account | None = None) -> Study:
    """A draft with the same settings, sounds and added metrics, and no sittings."""
    new = Contents(_renamed(study, name), contents(study).materials)
    with scratch_folder(data_folder().root) as nothing_new:
        copy = add_study(new, nothing_new, owner=owner)
    added = study.added_metrics.items()
    copy.added_metrics = {key: metric | {"afterwards": False} for key, metric in added}
    db.session.commit()
    return copy


def rename_study(study: Study, name: str) -> None:
    update_settings(study, _renamed(study, name))


def check_design(study: Study | None, definition: Definition) -> None:
    """Refuse what can be refused without looking at a stimulus set."""
    if not study or definition.name != study.name:
        _refuse_taken_name(definition.name)
    if study:
        before, after = contents(study).definition.meaning(), definition.meaning()
        keys = [key for key in before | after if before.get(key) != after.get(key)]
        if without_sources(before) != without_sources(after):
            _refuse_if_frozen(study, ", ".join(f"`{key}`" for key in keys))


def touches_sounds(study: Study, definition: Definition) -> bool:
    """Whether a new design has to be fitted to its sets again, which may take long."""
    old, keys = contents(study), ("pages", "groups", "loudness_ceiling")
    if media.wanted(definition, but=old.dead_links).keys() != old.materials.media.keys():
        return True
    return any(getattr(definition, key) != getattr(old.definition, key) for key in keys)


def update_settings(study: Study, definition: Definition, *, tell: Tell = untold) -> None:
    """`update_study`, quickly, for a design that touches no sounds."""
    check_design(study, definition)
    old = contents(study)
    _replace(study, old, Contents(definition, old.materials), tell)


def update_study(
    study: Study,
    definition: Definition,
    locate: "Locate",
    *,
    beside: Path | None = None,
    tell: Tell = untold,
    progress: Progress | None = None,
) -> None:
    """Change a study. Once real answers exist, only what leaves their meaning alone may change.

    `tell` hears of whatever is dropped.
    """
    from evalapp.studies.materials import Gathering, Shelf

    check_design(study, definition)
    old = contents(study)
    with scratch_folder(data_folder().root) as staged:
        gathering = Gathering(definition, locate, Shelf(staged), old, beside, progress)
        if change := _frozen_change(old, gathering.outline, is_outline=True):
            _refuse_if_frozen(study, change)
        new = gathering.finish()
        with sounds.keeping(staged, new.materials):
            _replace(study, old, new, tell)
            if old.materials.files() - new.materials.files():
                _discard_sounds()


def _replace(study: Study, old: Contents, new: Contents, tell: Tell) -> None:
    """All that is slow comes before the lock, for which participants' answers wait."""
    revision, is_same_sound = study.revision, new.materials == old.materials
    change = _frozen_change(old, new)
    added, dropped = (None, []) if is_same_sound else carried_over(study.added_metrics, old, new)
    stored = None if is_same_sound else new.materials.model_dump_json()
    with _claiming(new.definition.name), changing(study):
        if study.revision != revision:
            raise EvalappError(SAVED_MEANWHILE)
        if change:
            dropped += _clear_sittings(study, change)
        if stored:
            sounds.write_materials(study.id, stored)
            study.materials_revision, study.added_metrics = new_id(), added or {}
        _set_definition(study, new.definition)
    if change:
        data_folder().discard_exports(study.id)
    for message in dropped:
        tell(message)


def _frozen_change(old: Contents, new: Contents, *, is_outline: bool = False) -> str:
    """What differs that real answers would freeze, if anything. An outline has no sounds yet."""
    if new.materials is old.materials:
        return "design" * (new.definition.meaning() != old.definition.meaning())
    if new.names() != old.names() or (not is_outline and new.fingerprint != old.fingerprint):
        return "sounds or pictures" if old.materials.media else "sounds"
    return METRICS * (new.metrics() != old.metrics())


def _clear_sittings(study: Study, change: str) -> list[str]:
    """Refuse a change that real answers forbid, or delete the sittings that it outdates."""
    ours = select(Sitting.id).filter_by(study_id=study.id)
    count = len(db.session.execute(ours.with_for_update()).all())  # no first answer may slip in
    _refuse_if_frozen(study, change)
    if change == METRICS:
        return []
    db.session.execute(delete(Sitting).filter_by(study_id=study.id))
    pilots = update(Job).filter_by(study_id=study.id, kind="pilot")
    stopping = pilots.where(Job.state.in_(["waiting", "running"])).values(state="cancelled")
    is_stopped = db.session.connection().execute(stopping).rowcount
    said = f"Sittings of the old design, all simulated or unanswered, are deleted ({count:,})."
    return ["The pilot of the old design is stopped."] * bool(is_stopped) + [said] * bool(count)


def is_frozen(study: Study) -> bool:
    real = select(Answer.position).join(Sitting).filter_by(study_id=study.id, simulated=False)
    return bool(db.session.scalar(select(real.exists())))


def set_state(study: Study, state: StudyState, *, was: str | None = None) -> bool:
    """`paused` admits nobody new; `closed` also stops the sittings that are under way.

    With `was`, nothing changes unless the study is still in that state. Returns whether it was.
    """
    with changing(study):
        if is_expected := was in (None, study.state):
            study.state = state
    return is_expected


def invite(
    study: Study, labels: list[str], *, tell: Tell = untold, same_people: bool = False
) -> list[Invitation]:
    """A personal invitation for each label. A label that has one already keeps it.

    `tell` hears of repeated labels, since two people may have been meant. A label whose
    cancelled invitation began a sitting is refused, unless the labels are for the `same_people`.
    """
    counts = Counter(filter(None, map(str.strip, labels)))
    labels = list(counts)
    for label in labels:
        if len(label) > 100 or not label.isprintable():
            raise EvalappError(f"{label[:100]!r} is not a label: use up to 100 visible characters")
    with changing(study):
        ours = db.session.scalars(select(Invitation).filter_by(study_id=study.id))
        known = {each.label: each for each in ours}
        new = {k: Invitation(study_id=study.id, label=k) for k in labels if k not in known}
        if len(known) + len(new) > MOST_INVITATIONS:
            raise EvalappError(f"a study can have at most {MOST_INVITATIONS:,} invitations")
        begun = set(db.session.scalars(select(Sitting.identifier).filter_by(study_id=study.id)))
        if not same_people and (taken := [label for label in new if label in begun]):
            raise EvalappError(
                f"someone has already begun a sitting as {taken[0]!r}, and a new link would lead "
                "into it; use another label"
            )
        db.session.add_all(new.values())
    repeats = {"Listed more than once": [label for label in labels if counts[label] > 1]}
    repeats["Invited before"] = [label for label in labels if label in known]
    for how, some in repeats.items():
        if some:
            tell(f"{how}: {listed(some)}. A label has one link, for one sitting.")
    return [known.get(label) or new[label] for label in labels]


def cancel_invitation(study: Study, label: str) -> None:
    """Its link stops working. A sitting that it has begun stays, with its answers."""
    cancelling = delete(Invitation).filter_by(study_id=study.id, label=label.strip())
    with changing(study):
        if not db.session.connection().execute(cancelling).rowcount:
            raise EvalappError(f"study {study.name!r} has no invitation {label!r:.110}")


def delete_study(study: Study) -> None:
    """Delete a study, its sounds and every trace of its answers, short of backups and archives.

    Files go before rows, since on a full disk they make the room that deleting rows takes.
    """
    folder = data_folder()
    folder.release_reserve()
    set_state(study, "closed")
    folder.discard_exports(study.id)
    _discard_sounds(leaving=study)
    ids = db.session.scalars(select(Sitting.id).filter_by(study_id=study.id)).all()
    for some in giving_way(wiping.batches(ids, SITTINGS_AT_ONCE)):
        if folder.is_nearly_full:
            empty_log(db.engine)
        wiping.delete_rows(db.session.connection(), Sitting, some)
    db.session.delete(study)
    db.session.commit()
    folder.discard_exports(study.id)  # any that was being made
    wiping.wipe_later(study.id)
    wiping.finish()


def _discard_sounds(*, leaving: Study | None = None) -> None:
    """All that no study needs, which includes what a killed save or release 1.0.0 left behind."""
    ours = set(filter(snapshots.STORED_SOUND.fullmatch, sounds.stored()))
    kept = snapshots.sounds_of_copies(but_for=leaving.id if leaving else "")
    sounds.discard_unused(ours - kept, but_for=leaving)


def lock(study: Study) -> None:
    """Keep others from admitting to or changing the study until this transaction ends.

    A write is the one lock that both databases have. The study is then read afresh.
    """
    db.session.execute(update(Study).filter_by(id=study.id).values(id=Study.id))
    db.session.refresh(study)


@contextmanager
def changing(study: Study) -> Iterator[None]:
    """A transaction under the study's lock, which is committed unless the block fails."""
    try:
        lock(study)
        yield
        db.session.commit()
    except BaseException:
        db.session.rollback()
        raise


@contextmanager
def _claiming(name: str) -> Iterator[None]:
    try:
        yield
    except IntegrityError:  # someone else may have taken it meanwhile
        db.session.rollback()
        _refuse_taken_name(name)
        raise


def _set_definition(study: Study, definition: Definition) -> None:
    study.name, study.revision = definition.name, new_id()
    study.definition = definition.model_dump(mode="json")


def _renamed(study: Study, name: str) -> Definition:
    return check_settings(contents(study).definition.model_dump() | {"name": name}, Definition)


def _refuse_taken_name(name: str) -> None:
    if db.session.scalar(select(Study.id).filter_by(name=name)):
        raise mistake("name", f"a study {name!r} already exists")


def _refuse_if_frozen(study: Study, change: str) -> None:
    if is_frozen(study):
        refusal = f"study {study.name!r} has real answers, so its {change} cannot change"
        other_way = "add new ones with `evalapp study add-metrics`, or " * (change == METRICS)
        raise FrozenError(f"{refusal}; {other_way}duplicate it under another name")
