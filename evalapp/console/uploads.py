"""Files that an account has uploaded, kept while their form is corrected or their job waits."""

import os
import re
import shutil
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from werkzeug.datastructures import FileStorage

from evalapp.errors import EvalappError
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import new_id
from matcher import MatcherError
from matcher.common.files import distinct, safe_name, whole_file
from matcher.common.wording import listed

MOST_BYTES = 2_000_000_000
MOST_FILES = 20_000
LIMITS = f"{MOST_FILES:,} files and {MOST_BYTES / 1e9:g} GB"
DEEPEST = 12
KEPT_SECONDS = 24 * 3600
REPAIR = "-repair"

Check = Callable[[Path, str], object]  # takes a file and its name, and raises if it is no good


@dataclass(frozen=True)
class Uploads:
    account_id: str
    token: str

    @classmethod
    def of(cls, account_id: str, token: str = "") -> "Uploads":
        """The uploads that a form's token names, or new ones."""
        return cls(account_id, token if re.fullmatch("[0-9a-f]{32}", token) else new_id())

    @property
    def folder(self) -> Path:
        return data_folder().uploads / self.account_id / self.token

    @property
    def workroom(self) -> Path:
        """For what a job makes of the files. It is deleted with them."""
        return self.folder / ".work"

    @property
    def tops(self) -> list[Path]:
        """The files and folders that were chosen."""
        return sorted(self.folder.glob("[!.]*"))

    @property
    def label(self) -> str:
        if self.is_repair:
            return f"The repair of {listed(self.names)}"
        return listed([path.name for path in self.tops])

    @property
    def names(self) -> list[str]:
        tops = self.tops
        files = filter(Path.is_file, chain(tops, *(top.rglob("[!.]*") for top in tops)))
        return sorted(file.relative_to(self.folder).as_posix() for file in files)

    @property
    def parts(self) -> list["Uploads"]:
        """What was sent at each time, oldest first. Release 1.0.0 had only the folder itself."""
        folders = sorted(self.folder.glob(".part-*"))
        parts = [self, *(Uploads(self.account_id, f"{self.token}/{f.name}") for f in folders)]
        return [part for part in parts if part.tops]

    @property
    def is_repair(self) -> bool:
        """Whether this part's paths are those of the files that it replaces."""
        return self.token.endswith(REPAIR)

    def new_part(self, *, is_repair: bool = False) -> "Uploads":
        name = f".part-{time.time_ns()}-{len(self.parts)}{REPAIR * is_repair}"
        return Uploads(self.account_id, f"{self.token}/{name}")

    def keep(self, files: Iterable[FileStorage], check: Check | None = None) -> list[str]:
        """Store the good files, in place of any of the same name. Returns why the rest are bad."""
        given = [file for file in files if file.filename and not _is_hidden(file.filename)]
        kept = {name: (self.folder / name).stat().st_size for name in self.names}
        size, causes = sum(kept.values()), []
        for file, name in zip(given, _paths(given), strict=True):
            try:
                with whole_file(self.folder / name) as partial:
                    file.save(partial)
                    grown = size + partial.stat().st_size - kept.get(name, 0)
                    _check_room(name, len(kept) + (name not in kept), grown)
                    if check:
                        check(partial, name)
                size, kept[name] = grown, (self.folder / name).stat().st_size
            except (EvalappError, MatcherError) as error:
                causes.append(str(error))
            except (FileExistsError, IsADirectoryError, NotADirectoryError):
                causes.append(f"{name}: a file and a folder cannot have the same name")
        return causes

    def drop(self, names: Collection[str]) -> None:
        for name in set(names) & set(self.names):
            (self.folder / name).unlink()

    def keep_longer(self) -> None:
        """Count their day from now."""
        with suppress(FileNotFoundError):
            os.utime(self.folder)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def clear_forgotten(wanted: Collection[str]) -> None:
    """Delete the uploads of forms that were abandoned a day ago. `wanted` tokens are spared."""
    for folder in data_folder().uploads.glob("*/*"):
        if folder.name not in wanted and time.time() - folder.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)


def _steps(filename: str) -> list[str]:
    return [step for step in re.split(r"[/\\]", filename) if step.strip(".")]


def _is_hidden(filename: str) -> bool:
    """Such as .DS_Store, which comes along with a folder."""
    return any(step.startswith(".") or step == "__MACOSX" for step in _steps(filename))


def _safe(step: str) -> str:
    """A long name is shortened, but keeps the suffix that says what it is."""
    safe, suffix = safe_name(step), safe_name(step[-6:]).rpartition(".")[2]
    return f"{safe}.{suffix}" if "." in step[-6:] and not safe.endswith(suffix) else safe


def _paths(files: list[FileStorage]) -> list[str]:
    """A different path for each file, inside the folder whatever the browser sent."""
    paths = [Path(*map(_safe, _steps(file.filename or "")[-DEEPEST:] or ["_"])) for file in files]
    names = distinct(path.as_posix() for path in paths)
    # A repeat is numbered after its suffix, and needs that suffix last.
    return [n if n == p.as_posix() else n + p.suffix for n, p in zip(names, paths, strict=True)]


def _check_room(name: str, files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        raise EvalappError(f"{name}: over the limit of {LIMITS}")
