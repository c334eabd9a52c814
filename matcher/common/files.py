"""Files and folders that appear whole or not at all, and names that are safe on any disk."""

import os
import re
import secrets
import shutil
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path, PureWindowsPath

from matcher.common.errors import MatcherError, SettingError

PARTIAL = ".partial-"
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path`, on disk, if the block succeeds."""
    with _beside(Path(path)) as partial:
        yield partial
        _flush(partial)
        partial.replace(path)


@contextmanager
def whole_folder(path: str | PathLike[str], *, replace: bool = False) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path`, on disk, if the block succeeds.

    A folder that already holds something is refused, unless `replace` is set.
    """
    folder = Path(path).resolve()
    if folder.exists() and not (folder.is_dir() and (replace or not any(folder.iterdir()))):
        raise MatcherError(f"{path}: already exists; name a new or empty folder")
    with _beside(folder) as partial:
        partial.mkdir()
        yield partial
        for file in partial.rglob("*"):
            if file.is_file():
                _flush(file)
        with _beside(folder) as old:
            if folder.exists():
                folder.rename(old)
            partial.rename(folder)


@contextmanager
def _beside(path: Path) -> Iterator[Path]:
    """An unused name on the same disk as `path`, cleared afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{PARTIAL}{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
    finally:
        remove(partial)


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def read_text(path: Path, limit: int) -> str:
    """The text of a UTF-8 file of at most `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise SettingError(f"{path}: larger than the limit of {limit:,} bytes")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def safe_name(name: str) -> str:
    """A file name, as like `name` as Linux, macOS and Windows all allow."""
    safe = re.sub(r'[\x00-\x1f\x7f<>:"/\\|?*]', "_", printable(name))
    safe = safe.encode()[:120].decode(errors="ignore").strip(". ") or "_"
    return f"_{safe}" if _WINDOWS_DEVICE.fullmatch(safe) else safe


def distinct(names: Iterable[str], *, taken: Iterable[str] = ()) -> list[str]:
    """Number any name that repeats, in any letter case: oboe, oboe-2."""
    used = {name.casefold() for name in taken}
    counts: dict[str, int] = {}
    result = []
    for name in names:
        candidate = name
        while candidate.casefold() in used:
            counts[name] = counts.get(name, 1) + 1
            candidate = f"{name}-{counts[name]}"
        used.add(candidate.casefold())
        result.append(candidate)
    return result


def inside(path: str) -> str | None:
    """A relative path with forward slashes, or None if it could lead out of its folder."""
    parts = PureWindowsPath(path)  # the stricter reading: it knows drives and both slashes
    relative = parts.as_posix()
    leaves = parts.anchor or PureWindowsPath(relative).anchor or ".." in parts.parts
    return None if leaves or not parts.parts or "\0" in path else relative


def printable(name: str) -> str:
    """A file's name as text that can be stored, though its bytes were not UTF-8."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def natural_order(path: Path) -> list[str]:
    """A key that sorts take2 before take10."""
    return [
        re.sub(r"\d+", lambda run: run[0].zfill(20), part.casefold()) for part in path.parts
    ] + [str(path)]
