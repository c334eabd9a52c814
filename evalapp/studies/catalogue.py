"""Creating, finding, changing and deleting studies. Everything here needs an app context."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from evalapp.errors import EvalappError
from evalapp.storage.engines import empty_log
from evalapp.storage.folder import data_folder
from evalapp.storage.health import NO_SOUND, Fault
from evalapp.storage.tables import (
    Answer,
    Invitation,
    Sitting,
    Study,
    StudyMaterials,
    StudyState,
    db,
    new_id,
)
from evalapp.studies.contents import Contents, Materials
from evalapp.studies.definition import Definition, read_definition
from matcher.common.errors import no_such, suggest
from matcher.common.files import scratch_folder, whole_file
from matcher.common.settings import InvalidSettings, check_settings, mistake
from matcher.sets.manifest import Manifest

if TYPE_CHECKING:
    from evalapp.studies.materials import Locate

MOST_INVITATIONS = 10_000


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


def contents(study: Study) -> Contents:
    """The study's definition and sounds, parsed once for each revision."""
    return _contents(study.id, study.revision)


@lru_cache(maxsize=64)
def _contents(study_id: str, revision: str) -> Contents:
    query = (
        select(Study.definition, StudyMaterials.content)
        .join(StudyMaterials)
        .where(Study.id == study_id)
    )
    definition, materials = db.session.execute(query).one()
    return Contents(Definition.model_validate(definition), Materials.model_validate(materials))


def create_study(definition: Definition, locate: "Locate", state: StudyState = "draft") -> Study:
    """Store a new study with its own copy of its sounds."""
    _refuse_taken_name(definition.name)
    with _gathered(definition, locate) as (new, staged):
        _keep_sounds(staged)
    return add_study(new, state)


def add_study(new: Contents, state: StudyState = "draft") -> Study:
    """Store a new study whose sounds are already in the data folder."""
    study = Study(state=state)
    db.session.add(study)
    _commit(study, new)
    return study


def update_study(study: Study, definition: Definition, locate: "Locate") -> None:
    """Change a study. Once real answers exist, only what leaves their meaning alone may change."""
    if definition.name != study.name:
        _refuse_taken_name(definition.name)
    with _gathered(definition, locate) as (new, staged):
        _refuse_if_frozen(study, new)
        _keep_sounds(staged)
    lock(study)
    if new.fingerprint != contents(study).fingerprint:
        sittings = select(Sitting.id).filter_by(study_id=study.id)
        db.session.execute(sittings.with_for_update())  # no first answer may slip in
        _refuse_if_frozen(study, new)
        db.session.execute(delete(Sitting).filter_by(study_id=study.id))  # their plans are stale
        study.added_metrics = {}
    _commit(study, new)


def rename_study(study: Study, name: str) -> None:
    renamed = contents(study).definition.model_dump() | {"name": name}
    update_study(study, check_settings(renamed, Definition), own_sets(study))


def duplicate_study(study: Study, name: str) -> Study:
    """A draft with the same settings, sounds and added metrics, and no sittings."""
    original = contents(study)
    definition = check_settings(original.definition.model_dump() | {"name": name}, Definition)
    copy = add_study(Contents(definition, original.materials))
    copy.added_metrics = study.added_metrics
    db.session.commit()
    return copy


def load_study(path: str | Path, *, state: StudyState = "open", replace: bool = False) -> Study:
    """Create the study of a `study.toml`, or with `replace` update the one of that name."""
    from evalapp.studies.materials import in_folder

    definition, locate = read_definition(path), in_folder(Path(path).parent)
    try:
        study = db.session.scalar(select(Study).filter_by(name=definition.name))
        if study is None or not replace:
            return create_study(definition, locate, state)
        update_study(study, definition, locate)
    except InvalidSettings as error:
        raise error.located(Path(path)) from None
    return study


def own_sets(study: Study, otherwise: "Locate | None" = None) -> "Locate":
    """Find the sets that a study already holds, whatever has become of their sources."""
    sets = contents(study).materials.sets

    def locate(name: str) -> tuple[Manifest, Path]:
        if name in sets:
            return sets[name], data_folder().sounds
        if otherwise is None:
            raise EvalappError(no_such("stimulus set", name, sets))
        return otherwise(name)

    return locate


def is_frozen(study: Study) -> bool:
    real = select(Answer.position).join(Sitting).filter_by(study_id=study.id, simulated=False)
    return bool(db.session.scalar(select(real.exists())))


def set_state(study: Study, state: StudyState) -> None:
    """`paused` admits nobody new; `closed` also stops the sittings that are under way."""
    study.state = state
    db.session.commit()


def invite(study: Study, labels: list[str]) -> list[Invitation]:
    """A personal invitation for each label. A label that has one already keeps it."""
    labels = list(dict.fromkeys(filter(None, map(str.strip, labels))))
    for label in labels:
        if len(label) > 100 or not label.isprintable():
            raise EvalappError(f"{label[:100]!r} is not a label: use up to 100 visible characters")
    lock(study)
    known = {
        i.label: i for i in db.session.scalars(select(Invitation).filter_by(study_id=study.id))
    }
    if len(known.keys() | labels) > MOST_INVITATIONS:
        db.session.rollback()
        raise EvalappError(f"a study can have at most {MOST_INVITATIONS:,} invitations")
    invitations = [
        known.get(label) or Invitation(study_id=study.id, label=label) for label in labels
    ]
    db.session.add_all(invitations)
    db.session.commit()
    return invitations


def delete_study(study: Study) -> None:
    """Delete a study, its sounds and every trace of its answers, short of backups and archives."""
    files = contents(study).materials.files()
    db.session.delete(study)
    db.session.commit()
    data_folder().discard_exports(study.id)
    empty_log(db.engine)
    for other in all_studies():
        files -= contents(other).materials.files()
    for file in files:
        (data_folder().sounds / file).unlink(missing_ok=True)


def missing_sound() -> Fault | None:
    """A sound that a running study plays, and that the data folder lacks."""
    stored = {path.name for path in data_folder().sounds.glob("*")}
    for study in db.session.scalars(select(Study).where(Study.state.in_(["open", "paused"]))):
        if missing := contents(study).materials.files() - stored:
            return Fault(NO_SOUND, f"{data_folder().sounds / min(missing)}, of study {study.name}")
    return None


def lock(study: Study) -> None:
    """Keep others from admitting to or changing the study until this transaction ends.

    A write is the one lock that both databases have. The study is then read afresh.
    """
    db.session.execute(update(Study).filter_by(id=study.id).values(id=Study.id))
    db.session.refresh(study)


@contextmanager
def _gathered(definition: Definition, locate: "Locate") -> Iterator[tuple[Contents, Path]]:
    """A study's contents, with its sounds staged apart so that a refusal leaves none behind."""
    from evalapp.studies.materials import gather_materials  # NumPy stays off participants' path

    with scratch_folder(data_folder().root) as staged:
        yield Contents(definition, gather_materials(definition, locate, staged)), staged


def _keep_sounds(staged: Path) -> None:
    for sound in staged.iterdir():
        if not (kept := data_folder().sounds / sound.name).exists():
            with whole_file(kept) as partial:
                sound.replace(partial)


def _commit(study: Study, new: Contents) -> None:
    study.name, study.revision = new.definition.name, new_id()
    study.definition = new.definition.model_dump(mode="json")
    study.materials_revision = new_id()
    try:
        db.session.flush()
        content = new.materials.model_dump(mode="json")
        db.session.merge(StudyMaterials(study_id=study.id, content=content))
        db.session.commit()
    except IntegrityError:  # someone else took the name meanwhile
        db.session.rollback()
        _refuse_taken_name(new.definition.name)
        raise


def _refuse_taken_name(name: str) -> None:
    if db.session.scalar(select(Study.id).filter_by(name=name)):
        raise mistake("name", f"a study {name!r} already exists")


def _refuse_if_frozen(study: Study, new: Contents) -> None:
    old = contents(study)
    if new.fingerprint != old.fingerprint and is_frozen(study):
        before, after = old.definition.meaning(), new.definition.meaning()
        changes = ", ".join(f"`{key}`" for key in before if before[key] != after[key]) or "sounds"
        message = f"study {study.name!r} has real answers, so its {changes} cannot change"
        db.session.rollback()
        raise FrozenError(f"{message}; duplicate it under another name")
