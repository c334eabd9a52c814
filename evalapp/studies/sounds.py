"""The stored sounds: sending them to a browser, and keeping those that studies use.

A sound is a WAV file named after its content, which never changes and which studies share. One
that participants hear has a FLAC file beside it. That is only a smaller way to send it, so an
encoder's version has no part in a study's identity.
"""

import hashlib
import json
import os
from collections.abc import Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from sqlalchemy import Text, cast, select, text

from evalapp.errors import EvalappError
from evalapp.storage.folder import data_folder
from evalapp.storage.health import NO_SOUND, Fault
from evalapp.storage.tables import Study, StudyMaterials, db
from evalapp.studies.contents import Materials
from matcher.common.files import flush

CHUNK = 2**16
_STREAMINFO_END = 42  # the magic word, and the block that must come first
_LAST_BLOCK, _PADDING, _LONGEST_BLOCK = 0x80, 1, 2**24

_parsing: dict[str, "Lock"] = {}


class Delivery(NamedTuple):
    media_type: str
    size: int
    chunks: Iterator[bytes]


def sound_name(content: bytes, suffix: str = ".wav") -> str:
    return hashlib.sha256(content).hexdigest()[:32] + suffix


def flac_name(file: str) -> str:
    return f"{file.rpartition('.')[0]}.flac"


def deliver(file: str, page: Collection[str], *, compressed: bool = True) -> Delivery:
    """One of a page's sounds, padded to the size of the largest so that no size tells on it."""
    folder = data_folder().sounds
    if compressed and all((folder / flac_name(each)).exists() for each in page):
        size = max((folder / flac_name(each)).stat().st_size for each in page) + 4
        return Delivery("audio/flac", size, _padded_flac(folder / flac_name(file), size))
    sizes = {(folder / each).stat().st_size for each in page}
    size = max(sizes) + 8 * (len(sizes) > 1)
    return Delivery("audio/wav", size, _padded_wav(folder / file, size))


def _padded_flac(path: Path, size: int) -> Iterator[bytes]:
    spare = size - path.stat().st_size
    count = -(-spare // _LONGEST_BLOCK)
    with path.open("rb") as file:
        opening = bytearray(file.read(_STREAMINFO_END))
        last = opening[4] & _LAST_BLOCK
        opening[4] -= last
        yield bytes(opening)
        for block in range(count):
            length = (spare + block) // count - 4
            yield bytes([_PADDING | last * (block == count - 1)]) + length.to_bytes(3)
            yield from _zeros(length)
        yield from iter(lambda: file.read(CHUNK), b"")


def _padded_wav(path: Path, size: int) -> Iterator[bytes]:
    spare = size - path.stat().st_size
    with path.open("rb") as file:
        yield file.read(8)[:4] + (size - 8).to_bytes(4, "little")
        yield from iter(lambda: file.read(CHUNK), b"")
    if spare:
        yield b"JUNK" + (spare - 8).to_bytes(4, "little")
        yield from _zeros(spare - 8)


def _zeros(count: int) -> Iterator[bytes]:
    return (bytes(min(CHUNK, count - start)) for start in range(0, count, CHUNK))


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
