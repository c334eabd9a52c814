"""The stored sounds: keeping them, discarding them and sending them to a browser.

A sound is a WAV file named after its content, which never changes and which studies share. One
that participants hear has a FLAC file beside it. That is only a smaller way to send it, so an
encoder's version has no part in a study's identity.
"""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from evalapp.errors import EvalappError
from evalapp.storage.folder import data_folder

CHUNK = 2**16
_STREAMINFO_END = 42  # the magic word, and the block that must come first
_LAST_BLOCK, _PADDING, _LONGEST_BLOCK = 0x80, 1, 2**24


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


def turn() -> FileLock:
    """Held while a study takes sounds up or gives them up, so that none in use is discarded."""
    return FileLock(data_folder().root / "sounds.lock", is_singleton=True)


@contextmanager
def keeping(staged: Path, needed: set[str]) -> Iterator[None]:
    """Move new sounds into the data folder, which holds all that are `needed` during the block."""
    new, folder = list(staged.iterdir()), data_folder().sounds
    for sound in new:
        with sound.open("rb+") as file:
            os.fsync(file.fileno())
    with turn():
        folder.mkdir(exist_ok=True)
        for sound in new:
            sound.replace(folder / sound.name)
        if needed - stored():
            raise EvalappError("some of the sounds were deleted meanwhile; try again")
        yield


def stored() -> set[str]:
    folder = data_folder().sounds
    return set(os.listdir(folder)) if folder.exists() else set()  # noqa: PTH208  ten times as fast


def discard(files: Collection[str]) -> None:
    for file in files:
        for name in (file, flac_name(file)):
            (data_folder().sounds / name).unlink(missing_ok=True)
