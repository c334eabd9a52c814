"""Unpacking zip files from strangers: inside one folder, and within stated limits."""

import shutil
import zipfile
import zlib
from os import PathLike
from pathlib import Path
from typing import IO, NamedTuple

from matcher.common.errors import MatcherError
from matcher.common.files import inside, whole_folder


class Limits(NamedTuple):
    """The most that an archive may hold once unpacked."""

    files: int = 20_000
    bytes: int = 4_000_000_000
    depth: int = 12


LIMITS = Limits()
# zipfile inflates other methods without a bound on memory.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED = 0x1
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError)


def unpack_zip(
    source: str | PathLike[str] | IO[bytes],
    folder: str | PathLike[str],
    *,
    limits: Limits = LIMITS,
    name: str | None = None,
) -> None:
    """Unpack a zip file, whole or not at all, into a new or empty folder, as plain files.

    `name` stands for the archive in messages.
    """
    name = name or (Path(source).name if isinstance(source, str | PathLike) else "the archive")
    try:
        with zipfile.ZipFile(source) as archive, whole_folder(folder) as partial:
            for path, entry in _entries(archive, limits, name).items():
                (partial / path).parent.mkdir(parents=True, exist_ok=True)
                # zipfile gives no more than an entry's declared size, which has been counted.
                with archive.open(entry) as packed, (partial / path).open("xb") as file:
                    shutil.copyfileobj(packed, file)
    except _DAMAGE:
        raise MatcherError(f"{name}: damaged, or not a zip file") from None
    except OSError as error:
        raise MatcherError(f"{name}: cannot be unpacked: {error.strerror}") from None


def _entries(archive: zipfile.ZipFile, limits: Limits, name: str) -> dict[str, zipfile.ZipInfo]:
    entries = [each for each in archive.infolist() if not each.filename.endswith(("/", "\\"))]
    if len(entries) > limits.files:
        raise MatcherError(f"{name}: holds {len(entries):,} files; the limit is {limits.files:,}")
    if sum(entry.file_size for entry in entries) > limits.bytes:
        raise MatcherError(f"{name}: unpacks to more than the limit of {limits.bytes / 1e6:g} MB")
    paths = {}
    for entry in entries:
        path = inside(entry.filename)
        if path is None:
            cause = "would be written outside the archive's folder"
        elif path.count("/") >= limits.depth:
            cause = f"is more than {limits.depth} folders deep"
        elif path in paths:
            cause = "appears twice"
        elif entry.flag_bits & _ENCRYPTED or entry.compress_type not in _METHODS:
            cause = "has a password or unusual compression; make a plain zip file"
        else:
            paths[path] = entry
            continue
        raise MatcherError(f"{name}: {entry.filename[:200]!r} {cause}")
    return paths
