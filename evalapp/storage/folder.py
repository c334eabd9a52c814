"""The data folder, which holds all that an installation stores."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from flask import current_app

from matcher.common import files

RESERVE_BYTES = 1_000_000


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.database = root / "evalapp.sqlite3"
        # Says where the answers are, so that a lost database is never taken for a new one.
        self.database_kind = root / "database-kind"
        self.secret = root / "secret"
        self.copies = root / "copies"  # the database as it was before each migration or restore
        self.sounds = root / "sounds"  # of studies, each named after its content and never changed
        self.sets = root / "sets"  # stimulus sets made here, a folder each
        self.exports = root / "exports"  # the console's reports and archives, by their study's id
        self.uploads = root / "uploads"  # files on their way into the console
        # An empty file for each withdrawn sitting, so that no backup or archive brings it back.
        self.withdrawn = root / "withdrawn"
        # Room kept on the disk. Without any, SQLite can neither open a database nor delete.
        self.reserve = root / "reserve"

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

    def sweep(self) -> None:
        """Delete what killed processes left half made, which may hold answers."""
        for folder in (self.root, self.copies, self.sets, *self.exports.glob("*")):
            files.sweep(folder)

    def discard_exports(self, study_id: str) -> None:
        """They hold answers, so they go whenever any of the study's answers do."""
        shutil.rmtree(self.exports / study_id, ignore_errors=True)


def data_folder() -> DataFolder:
    return current_app.config["DATA_FOLDER"]
