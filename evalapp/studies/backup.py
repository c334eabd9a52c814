"""Backups of a whole installation, taken and restored while it is live.

A backup is a ZIP file of a SQLite copy of the database, and of the folders that go with it.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from flask import Flask
from sqlalchemy import Connection, Engine, delete, func, insert, select, text, update
from sqlalchemy.exc import DBAPIError

from evalapp.errors import EvalappError
from evalapp.storage import engines, opening, schema, snapshots, wiping
from evalapp.storage.folder import DataFolder
from evalapp.storage.tables import (
    Answer,
    Job,
    SignIn,
    Sitting,
    Study,
    StudyMaterials,
    Ticket,
    WithdrawalMark,
    db,
)
from evalapp.studies import withdrawal
from evalapp.studies.contents import Materials
from matcher.common.files import PARTIAL, scratch_folder, whole_file
from matcher.common.zips import DISK_LIMITS, ZipError, open_zip

FORMAT = 1
HEADER = "evalapp-backup.json"
DATABASE = "database.sqlite3"
FOLDERS = ("sounds", "sets", "withdrawn")


@dataclass(frozen=True)
class Holdings:
    """What a backup holds."""

    studies: int
    sittings: int
    answers: int
    missing_sounds: list[str]


def back_up(data: str | Path, file: str | Path, *, database_url: str | None = None) -> Holdings:
    """Write a backup of the data folder and its database as they are at one moment."""
    folder, file = DataFolder(Path(data).resolve()), Path(file)
    if not folder.database_kind.exists():
        raise EvalappError(f"{data} is not a data folder, so there is nothing to back up")
    if file.exists():
        raise EvalappError(f"{file} already exists; name a new file")
    folder.release_reserve()
    with (
        _opened(folder, database_url),
        folder.whole_file(file) as partial,
        scratch_folder(partial.parent) as scratch,
    ):
        copy = scratch / DATABASE
        snapshots.snapshot(db.engine, copy)  # first, so that every sound it names is there by now
        partial.touch(mode=0o600)
        with ZipFile(
            partial, "w", ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as zipped:
            zipped.writestr(HEADER, json.dumps({"format": FORMAT}))
            zipped.write(copy, DATABASE)
            for name in _files(folder.root):
                with suppress(FileNotFoundError):  # deleted meanwhile
                    zipped.write(folder.root / name, name, ZIP_STORED)
            return _holdings(engines.file_engine(copy), set(zipped.namelist()))


def restore(
    file: str | Path, data: str | Path, *, database_url: str | None = None, replace: bool = False
) -> tuple[Holdings, Path | None]:
    """Put a backup in the place of all that the data folder's database holds, in one transaction.

    A database that is not empty is replaced only with `replace`, and after a copy of it is kept,
    whose path is returned. Sittings withdrawn here or before the backup are left out, and
    everyone signs in again.
    """
    folder = DataFolder(Path(data).resolve())
    with _unpacked(Path(file), folder.root) as unpacked:
        copy = _checked_copy(unpacked / DATABASE, str(file))
        with _opened(folder, database_url, restoring=True), copy.connect() as source:
            with db.engine.connect() as connection:
                if not replace and not _is_empty(connection, source):
                    raise EvalappError(
                        f"{data} is in use; restore into a new folder, or give --replace to put "
                        "the backup in the place of its studies, answers and accounts"
                    )
            with folder.lock("sounds"):  # until their rows are in, no study seems to use them
                for name in _files(unpacked):
                    with whole_file(folder.root / name) as partial:
                        (unpacked / name).replace(partial)
                withdrawal.withdraw_again()  # the backup may know of some that this folder missed
                _bring_up_to_date(source)
                kept = _replace_rows(source)
            withdrawal.withdraw_again()  # in case somebody withdrew this moment
            shutil.rmtree(folder.exports, ignore_errors=True)
            return _holdings(copy, set(_files(folder.root))), kept


def _bring_up_to_date(source: Connection) -> None:
    """Take out of a backup's database what must not come back, and add who has been barred."""
    wiping.delete_rows(source, Sitting, withdrawal.withdrawn_sittings())
    for table in (SignIn, Ticket):  # they may have been signed out, spent or cancelled since
        source.execute(delete(table))
    source.execute(update(Job).filter_by(state="running").values(state="waiting"))
    studies = set(source.scalars(select(Study.id)))
    marks = db.session.execute(select(WithdrawalMark.study_id, WithdrawalMark.digest)).mappings()
    kept = [dict(mark) for mark in marks if mark["study_id"] in studies]
    db.session.commit()
    if kept:
        source.execute(insert(WithdrawalMark).prefix_with("OR IGNORE"), kept)
    source.commit()


@contextmanager
def _opened(folder: DataFolder, url: str | None, *, restoring: bool = False) -> Iterator[None]:
    app = Flask(__name__)
    opening.init_app(app, folder, url, restoring=restoring)
    with app.app_context(), opening.explaining_faults():
        try:
            withdrawal.withdraw_again()
            yield
        finally:
            db.session.close()
            db.engine.dispose()


def _files(root: Path) -> Iterator[str]:
    for name in FOLDERS:
        for path in sorted((root / name).rglob("*")):
            relative = path.relative_to(root).as_posix()
            if f"/{PARTIAL}" not in relative and path.is_file():
                yield relative


def _holdings(copy: Engine, files: set[str]) -> Holdings:
    with copy.connect() as connection:
        counts = [select(func.count()).select_from(table) for table in (Study, Sitting, Answer)]
        studies, sittings, answers = (connection.execute(each).scalar_one() for each in counts)
        stored = connection.scalars(select(StudyMaterials.content))
        sounds = {file for each in stored for file in Materials.model_validate(each).files()}
    missing = sorted(file for file in sounds if f"sounds/{file}" not in files)
    return Holdings(studies, sittings, answers, missing)


@contextmanager
def _unpacked(file: Path, root: Path) -> Iterator[Path]:
    """The backup's files, with their checksums verified, on the data folder's disk."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    with scratch_folder(root) as unpacked:
        try:
            with open_zip(file, limits=DISK_LIMITS, name=str(file)) as zipped:
                if json.loads(zipped.read(HEADER, 1000))["format"] != FORMAT:
                    raise EvalappError(f"{file} was written by a newer release; upgrade evalapp")
                zipped.unpack(unpacked)
        except ZipError as error:
            raise EvalappError(f"{error}; nothing changed") from None
        except (KeyError, TypeError, ValueError):
            raise EvalappError(f"{file} is not a backup, or is damaged; nothing changed") from None
        yield unpacked


def _checked_copy(path: Path, name: str) -> Engine:
    copy = engines.file_engine(path)
    with suppress(DBAPIError):
        with copy.connect() as connection:
            is_whole = connection.scalar(text("PRAGMA quick_check")) == "ok"
            is_ours = schema.revision_of(connection) is not None
        if is_whole and is_ours:
            schema.upgrade(copy, name)
            return copy
    raise EvalappError(f"the database in {name} is missing or damaged; nothing changed")


def _is_empty(connection: Connection, source: Connection) -> bool:
    tables = snapshots.tables_of(source)
    return not any(connection.scalar(select(select(table).exists())) for table in tables)


def _replace_rows(source: Connection) -> Path | None:
    """Writers wait meanwhile, so every answer ever acknowledged is in the copy that is kept."""
    tables = snapshots.tables_of(source)
    with db.engine.begin() as connection:
        engines.begin_alone(connection)
        if db.engine.name == "postgresql":
            names = map(connection.dialect.identifier_preparer.format_table, tables)
            connection.exec_driver_sql(f"LOCK TABLE {', '.join(names)} IN EXCLUSIVE MODE")
        kept = None if _is_empty(connection, source) else snapshots.keep_copy("restoring")
        for table in reversed(tables):
            connection.execute(delete(table))
        snapshots.copy_rows(source, connection)
    return kept
