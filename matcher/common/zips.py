"""Reading zip files from anyone: within stated limits, and never outside one folder."""

import io
import shutil
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

from matcher.common.errors import MatcherError
from matcher.common.files import inside, whole_folder


class Limits(NamedTuple):
    """The most that a zip file may hold once unpacked."""

    files: int = 200_000
    bytes: int = 8_000_000_000
    depth: int = 12


LIMITS = Limits()
DISK_LIMITS = Limits(sys.maxsize, sys.maxsize)  # for a backup, which is as large as it has to be
LARGEST_READ = 250_000_000  # held in memory at once
# zipfile inflates other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED, _UTF8 = 0x1, 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, RuntimeError)


class ZipError(MatcherError):
    """A zip file is damaged, past a limit, or lacks a file."""


@contextmanager
def open_zip(
    source: str | PathLike[str] | IO[bytes], *, limits: Limits = LIMITS, name: str | None = None
) -> Iterator["Zip"]:
    """A zip file whose list of contents has been checked. `name` stands for it in messages."""
    name = name or (Path(source).name if isinstance(source, str | PathLike) else "the zip file")
    opened = Path(source).open("rb") if isinstance(source, str | PathLike) else nullcontext(source)  # noqa: SIM115
    with opened as file:
        yield Zip(file, limits, name)


class Zip:
    """`sizes` has each file's size by its path. zipfile never gives more than that size."""

    def __init__(self, file: IO[bytes], limits: Limits, name: str) -> None:
        self.name = name
        with self._reading():
            self._zip = zipfile.ZipFile(file)
        self._entries = self._checked_entries(limits)
        self.sizes = {path: entry.file_size for path, entry in self._entries.items()}

    def read(self, path: str, limit: int = LARGEST_READ) -> bytes:
        if self._entry(path).file_size > limit:
            raise self._error(f"{path} is over the limit of {_size(limit)}")
        return b"".join(self._chunks(path))

    def lines(self, path: str, longest: int) -> Iterator[bytes]:
        """A file's lines. One of more than `longest` bytes comes in pieces."""
        entry = self._entry(path)
        with self._reading(), io.BufferedReader(self._zip.open(entry)) as file:  # type: ignore[type-var]
            yield from iter(lambda: file.readline(longest), b"")

    def extract(self, path: str, to: Path) -> None:
        """Write one file, as a plain file, under a name that is not yet taken."""
        with to.open("xb") as file:
            file.writelines(self._chunks(path))

    def unpack(self, folder: str | PathLike[str]) -> None:
        """Write every file, whole or not at all, into a new or empty folder."""
        with whole_folder(folder) as partial:
            self.check_room(partial)
            for path in self.sizes:
                try:
                    (partial / path).parent.mkdir(parents=True, exist_ok=True)
                    self.extract(path, partial / path)
                except (FileExistsError, NotADirectoryError, IsADirectoryError):
                    raise self._error(f"cannot be unpacked: {path!r} appears twice") from None

    def check_room(self, folder: Path) -> None:
        if (size := sum(self.sizes.values())) > shutil.disk_usage(folder).free:
            raise self._error(f"unpacks to {_size(size)}, more than the disk has free")

    def _chunks(self, path: str) -> Iterator[bytes]:
        entry = self._entry(path)
        with self._reading(), self._zip.open(entry) as file:
            yield from iter(lambda: file.read(2**20), b"")

    def _entry(self, path: str) -> zipfile.ZipInfo:
        if path not in self._entries:
            raise self._error(f"it lacks {path!r:.80}")
        return self._entries[path]

    def _error(self, cause: str) -> ZipError:
        return ZipError(f"{self.name}: {cause}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (*_DAMAGE, OSError):  # a damaged offset makes a seek fail
            raise self._error("damaged, or not a zip file") from None

    def _checked_entries(self, limits: Limits) -> dict[str, zipfile.ZipInfo]:
        entries = [e for e in self._zip.infolist() if not e.filename.endswith(("/", "\\"))]
        if len(entries) > limits.files:
            raise self._error(f"holds {len(entries):,} files; the limit is {limits.files:,}")
        if sum(entry.file_size for entry in entries) > limits.bytes:
            raise self._error(f"unpacks to more than the limit of {_size(limits.bytes)}")
        paths = {}
        for entry in entries:
            path = inside(_name_of(entry))
            if path is None:
                cause = "would be written outside the zip file's folder"
            elif path.count("/") >= limits.depth:
                cause = f"is more than {limits.depth} folders deep"
            elif path in paths:
                cause = "appears twice"
            elif entry.flag_bits & _ENCRYPTED or entry.compress_type not in _METHODS:
                cause = "has a password or unusual compression; make a plain zip file"
            else:
                paths[path] = entry
                continue
            raise self._error(f"{_name_of(entry)[:200]!r} {cause}")
        return paths


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without saying so, and zipfile then reads them as DOS text."""
    if not entry.flag_bits & _UTF8:
        with suppress(UnicodeError):
            return entry.filename.encode("cp437").decode()
    return entry.filename


def _size(count: int) -> str:
    return f"{count / 1e9:.3g} GB" if count >= 1e9 else f"{count / 1e6:.3g} MB"
