"""The stored sounds: keeping those that studies use, and no others.

A sound is a WAV file named after its content, which never changes and which studies share. One
that participants hear has a FLAC file beside it. That is only a smaller way to send it, so an
encoder's version has no part in a study's identity.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock

from sqlalchemy import Text, cast, select, text

from evalapp.errors import EvalappError
from evalapp.storage.folder import data_folder
from evalapp.storage.health import NO_SOUND, Fault
from evalapp.storage.tables import Study, StudyMaterials, db
from evalapp.studies.contents import Materials
from matcher.common.files import flush

_parsing: dict[str, "Lock"] = {}


def sound_name(content: bytes, suffix: str = ".wav") -> str:
    return hashlib.sha256(content).hexdigest()[:32] + suffix


def flac_name(file: str) -> str:
    return f"{file.rpartition('.')[0]}.flac"


def stored() -> set[str]:
    folder = data_folder().sounds
    return set(os.listdir(folder)) if folder.exists() else set()  # noqa: PTH208  it is quicker


@contextmanager
def keeping(staged: Path, materials: Materials) -> Iterator[None]:
    """Move new sounds into the data folder for a block that stores their study, unless it fails."""
    new, folder = list(staged.iterdir()), data_folder().sounds
    with ThreadPoolExecutor(8) as pool:  # waits for the disk that overlap are shared
        list(pool.map(flush, new))
    with data_folder().lock("sounds"):
        try:
            folder.mkdir(exist_ok=True)
            for sound in new:
                sound.replace(folder / sound.name)
            if materials.files() - stored():
                raise EvalappError("some of the sounds were deleted meanwhile; try again")
            yield
        except Exception:
            db.session.rollback()
            discard_unused(materials.files())
            raise


def discard_unused(files: set[str], *, but_for: Study | None = None) -> None:
    """Delete those of the files that no study uses, or none but the one."""
    with data_folder().lock("sounds"):
        studies = select(Study.id, Study.materials_revision)
        for study_id, revision in db.session.execute(studies).all() if files else []:
            if not but_for or study_id != but_for.id:
                files = files - materials_of(study_id, revision).files()
        for name in files | set(map(flac_name, files)):
            (data_folder().sounds / name).unlink(missing_ok=True)


def missing_sound() -> Fault | None:
    """A sound that a running study plays, and that the data folder lacks."""
    folder = data_folder().sounds
    changed_at = folder.stat().st_mtime_ns if folder.exists() else 0
    for study in db.session.scalars(select(Study).where(Study.state.in_(["open", "paused"]))):
        if missing := _missing(study.id, study.materials_revision, folder, changed_at):
            return Fault(NO_SOUND, f"{folder / missing}, of study {study.name}")
    return None


@lru_cache(maxsize=256)
def _missing(study_id: str, revision: str, folder: Path, changed_at: int) -> str | None:
    """Looked for again only once the study's sounds or their folder have changed."""
    return min(materials_of(study_id, revision).files() - stored(), default=None)


def materials_of(study_id: str, revision: str) -> Materials:
    """A large study takes a while to parse, so requests that come together share one parse."""
    with _parsing.setdefault(study_id, Lock()):
        return _parsed(study_id, revision)


@lru_cache(maxsize=32)
def _parsed(study_id: str, revision: str) -> Materials:
    query = select(cast(StudyMaterials.content, Text)).filter_by(study_id=study_id)
    # A hook in Python lets other requests' threads run while megabytes are read.
    data = json.loads(db.session.execute(query).scalar_one(), object_hook=lambda table: table)
    return Materials.model_validate(data)


def write_materials(study_id: str, as_json: str) -> None:
    """Takes text, so that the slow work of making it is done before the database is locked."""
    writing = text(
        "INSERT INTO study_materials (study_id, content) VALUES (:study, :content) "
        "ON CONFLICT (study_id) DO UPDATE SET content = excluded.content"
    )
    db.session.execute(writing, {"study": study_id, "content": as_json})
