"""The data folder, which holds all that an installation stores."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flask import current_app

from matcher.common import files

RESERVE_BYTES = 1_000_000


@dataclass(frozen=True)
class DataFolder:
    root: Path

    @property
    def database(self) -> Path:
        return self.root / "evalapp.sqlite3"

    @property
    def secret(self) -> Path:
        return self.root / "secret"

    @property
    def database_kind(self) -> Path:
        """Says where the answers are, so that a lost database is never taken for a new one."""
        return self.root / "database-kind"

    @property
    def copies(self) -> Path:
        """The database as it was before each migration or restore."""
        return self.root / "copies"

    @property
    def sounds(self) -> Path:
        """The sounds of studies, each named after its content and never changed."""
        return self.root / "sounds"

    @property
    def sets(self) -> Path:
        """Stimulus sets made here, a folder each."""
        return self.root / "sets"

    @property
    def exports(self) -> Path:
        """Reports and archives made in the console, in a folder for each study's id."""
        return self.root / "exports"

    @property
    def uploads(self) -> Path:
        """Files on their way into the console."""
        return self.root / "uploads"

    @property
    def withdrawn(self) -> Path:
        """An empty file for each withdrawn sitting, so that no backup or archive brings it back."""
        return self.root / "withdrawn"

    @property
    def reserve(self) -> Path:
        """Room kept on the disk. Without any, SQLite can neither open a database nor delete."""
        return self.root / "reserve"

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
