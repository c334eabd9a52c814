"""The data folder, which holds all that an installation stores."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock
from flask import current_app

from evalapp.errors import EvalappError
from matcher.common import files

RESERVE_BYTES = 1_000_000
WRITING = "writing-"  # begins the name of a note of where a file is being written


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "evalapp.sqlite3"
        # Says where the answers are, so that a lost database is never taken for a new one.
        self.database_kind = root / "database-kind"
        self.secret = root / "secret"  # signs console sessions and pilot links
        self.copies = root / "copies"  # the database as it was before each migration or restore
        self.sounds = root / "sounds"  # of studies, each named after its content and never changed
        self.sets = root / "sets"  # stimulus sets made here, a folder each
        self.exports = root / "exports"  # the console's reports and archives, by their study's id
        self.uploads = root / "uploads"  # files on their way into the console
        # An empty file for each withdrawn sitting, so that no backup or archive brings it back.
        self.withdrawn = root / "withdrawn"
        # Recognises who has withdrawn. Unlike the secret, it goes into backups with their marks.
        self.marks_key = self.withdrawn / ".key"
        # Room kept on the disk. Without any, SQLite can neither open a database nor delete.
        self.reserve = root / "reserve"

    def lock(self, name: str) -> FileLock:
        """For the processes that use this folder to take turns at something."""
        return FileLock(self.root / f"{name}.lock", is_singleton=True)

    def key(self, file: Path) -> str:
        """The random key in one of its files. Of processes that make it at once, the first wins."""
        if not file.exists():
            with self.lock("keys"):
                if not file.exists():
                    with files.whole_file(file) as partial:
                        partial.touch(mode=0o600)
                        partial.write_text(secrets.token_hex(32))
        key = file.read_text().strip()
        if len(key) < 32:
            raise EvalappError(f"{file} is too short to be safe; delete it to get a new one")
        return key

    @property
    def is_nearly_full(self) -> bool:
        return shutil.disk_usage(self.root).free < 4 * RESERVE_BYTES

    def keep_reserve(self) -> None:
        with suppress(OSError):
            if not self.reserve.exists() and not self.is_nearly_full:
                self.reserve.write_bytes(os.urandom(RESERVE_BYTES))  # zeros might be compressed

    def release_reserve(self) -> None:
        """For the two ways out of a full disk: deleting a study, and backing up to another."""
        if self.reserve.exists() and self.is_nearly_full:
            self.reserve.unlink(missing_ok=True)

    @contextmanager
    def whole_file(self, path: Path) -> Iterator[Path]:
        """For answers that are written anywhere: `sweep` finds what a killed writer leaves."""
        note = self.root / f"{WRITING}{secrets.token_hex(6)}"
        try:
            with files.whole_file(path) as partial:
                with files.whole_file(note) as unfinished:
                    unfinished.write_bytes(bytes(partial.resolve()))
                yield partial
        finally:
            note.unlink(missing_ok=True)

    def sweep(self) -> None:
        """Delete what killed processes left half made, which may hold answers."""
        for folder in (self.root, self.copies, self.sets, *self.exports.glob("*")):
            files.sweep(folder)
        for note in self.root.glob(f"{WRITING}*"):
            with suppress(OSError):  # its writer has just finished, or its disk is away
                partial = Path(os.fsdecode(note.read_bytes()))
                files.sweep(partial.parent)
                if not any(each.name.startswith(partial.name) for each in partial.parent.iterdir()):
                    note.unlink()

    def discard_exports(self, study_id: str) -> None:
        """They hold answers, so they go whenever any of the study's answers do."""
        shutil.rmtree(self.exports / study_id, ignore_errors=True)


def data_folder() -> DataFolder:
    return current_app.config["DATA_FOLDER"]
