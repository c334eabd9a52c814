"""Files and folders that appear whole or not at all, and names that are safe on any disk."""

import errno
import json
import os
import re
import secrets
import shutil
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

from matcher.common.errors import MatcherError, SettingError

PARTIAL = ".partial-"  # begins the name of work in progress, and of the lock that its maker holds
LOCK = ".lock"
STRAY_SECONDS = 60
SOUND_SUFFIXES = frozenset(
    {".wav", ".wave", ".bwf", ".w64", ".rf64", ".aif", ".aiff", ".aifc", ".caf", ".au", ".flac"}
    | {".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".mp4", ".wma", ".webm"}
)
_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)
_PLAIN_PATH = re.compile(r"\w[\w .-]*(/\w[\w .-]*)*")
_swept: set[Path] = set()


@contextmanager
def whole_file(path: str | PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path that replaces `path`, on disk, if the block succeeds."""
    file = Path(path)
    if file.parent not in _swept:  # once, or filling a large folder would take quadratic time
        _swept.add(file.parent)
        sweep(file.parent)
    with _partial(file.parent, file, file.suffix) as partial:
        yield partial
        flush(partial)
        try:
            partial.replace(file)
        except PermissionError as error:  # as Windows says of a file that is open
            cause = "cannot be replaced; if another program has it open, close it there"
            raise PermissionError(error.errno, cause, str(file)) from None


@contextmanager
def whole_folder(path: str | PathLike[str], *, replace: bool = False) -> Iterator[Path]:
    """Yield a temporary folder whose contents become those of `path`, if the block succeeds.

    A folder that already holds something is refused, unless `replace` is set. An empty one is
    filled and not replaced, since a shell may be in it or a disk mounted on it.
    """
    folder = Path(path).resolve()
    sweep(folder)
    is_empty = folder.is_dir() and not any(folder.iterdir())
    if folder.exists() and not is_empty and not (replace and folder.is_dir()):
        raise MatcherError(f"{path}: already exists; name a new or empty folder")
    with scratch_folder(folder if is_empty else folder.parent, standing_for=Path(path)) as partial:
        yield partial
        for file in filter(Path.is_file, partial.rglob("*")):
            flush(file)
        if is_empty:
            for each in sorted(partial.iterdir(), key=Path.is_file):  # an index after its files
                each.rename(folder / each.name)
        else:
            _swap(partial, folder)


def _swap(new: Path, folder: Path) -> None:
    """The old folder waits under a name that `sweep` spares, in case we are killed halfway."""
    old = folder.with_name(f"{safe_name(folder.name)}.old-{secrets.token_hex(3)}")
    if folder.exists():
        folder.rename(old)
    try:
        new.rename(folder)
    finally:
        if old.exists():  # it goes back, or takes the place of the work in progress, to be deleted
            old.rename(new if folder.exists() else folder)


@contextmanager
def scratch_folder(parent: Path, *, standing_for: Path | None = None) -> Iterator[Path]:
    """Yield a new folder in `parent`, which is deleted after the block, or by a later `sweep`."""
    sweep(parent)
    with _partial(parent, standing_for or parent) as partial:
        partial.mkdir(mode=0o777 if standing_for else 0o700)
        yield partial


@contextmanager
def writing_to(place: Path) -> Iterator[None]:
    """A full disk's error names no file. From this block, it names `place`."""
    try:
        yield
    except OSError as error:
        if not error.filename and error.errno in _FULL:
            error.filename = str(place)
        raise


@contextmanager
def _partial(parent: Path, real: Path, suffix: str = "") -> Iterator[Path]:
    """An unused name in `parent`, safe from `sweep` and cleared afterwards. Errors name `real`."""
    from filelock import FileLock

    parent.mkdir(parents=True, exist_ok=True)
    partial = parent / f"{PARTIAL}{secrets.token_hex(6)}{suffix}"
    lock = Path(f"{partial}{LOCK}")
    try:
        with writing_to(real), FileLock(lock):
            try:
                yield partial
            finally:
                remove(partial)
    except OSError as error:
        named = Path(error.filename) if isinstance(error.filename, str | PathLike) else None
        if named and named.is_relative_to(partial):
            error.filename, error.filename2 = str(real / named.relative_to(partial)), None
        elif named == lock:
            error.filename = str(real)
        raise
    finally:
        with suppress(OSError):
            lock.unlink()


def sweep(folder: Path) -> None:
    """Delete the work in progress that killed processes left in a folder, and no live one's."""
    from filelock import FileLock

    for path in folder.glob(f"{PARTIAL}*"):
        lock = path if path.suffix == LOCK else Path(f"{path}{LOCK}")
        with suppress(OSError):  # the lock is held, or someone else has swept
            is_pair = lock != path and lock.exists()  # one alone may be only just begun
            if is_pair or time.time() - path.lstat().st_mtime > STRAY_SECONDS:
                with FileLock(lock, blocking=False):
                    remove(lock.with_suffix(""))
                lock.unlink()


def flush(path: Path) -> None:
    """Wait until a file's bytes are on the disk."""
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


def read_json(path: Path, limit: int = 200_000_000) -> Any:
    text = read_text(path, limit)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SettingError(f"{path}: not valid JSON: {error}") from None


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
    if _PLAIN_PATH.fullmatch(path):  # a large manifest has tens of thousands
        return path
    parts = PureWindowsPath(path)  # the stricter reading: it knows drives and both slashes
    relative = parts.as_posix()
    leaves = parts.anchor or PureWindowsPath(relative).anchor or ".." in parts.parts
    return None if leaves or not parts.parts or "\0" in path else relative


def printable(name: str) -> str:
    """A file's name as text that can be stored, though its bytes were not UTF-8."""
    return unicodedata.normalize("NFC", name.encode(errors="replace").decode())


def natural_order(name: PurePath | str) -> list[str]:
    """A key that sorts take2 before take10."""
    parts = [name] if isinstance(name, str) else name.parts
    return [re.sub(r"\d+", lambda run: run[0].zfill(20), p.casefold()) for p in parts] + [str(name)]
