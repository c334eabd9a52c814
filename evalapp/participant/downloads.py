"""A stored sound as a browser downloads it: the same samples, in a file that keeps the blind.

Two slots may hold one sound, as ABX's X and a hidden reference do. So each download is salted with
random bytes, which gives it a checksum of its own, and padded to the size of its page's largest.
Both go where decoders skip them, as the file is streamed.
"""

import secrets
from collections.abc import Collection, Iterator
from pathlib import Path

from flask import Response

from evalapp.storage.folder import data_folder
from evalapp.studies.sounds import flac_name

HEADERS = {"Cache-Control": "private, max-age=86400, immutable, no-transform", "Vary": "Accept"}
CHUNK = 2**16
SALT = 16  # bytes

# FLAC's metadata (RFC 9639, section 8). Its first block, STREAMINFO, has a fixed place.
_BLOCK_TYPE, _FRAME_SIZES, _MD5 = 4, slice(12, 18), slice(26, 42)
_PADDING, _APPLICATION, _LAST_BLOCK = 1, 2, 0x80
_LONGEST_BLOCK = 2**24


def download(file: str, page: Collection[str], *, compressed: bool) -> Response:
    """One of a page's files. Flask's send_file would give it away by its ETag, date and name."""
    folder = data_folder().sounds
    is_flac = compressed and all((folder / flac_name(each)).exists() for each in page)
    path, *others = (folder / (flac_name(each) if is_flac else each) for each in (file, *page))
    # With room for the salt, and for the headers of the salt and the padding.
    size = max(each.stat().st_size for each in others) + SALT + 16
    chunks = (_flac if is_flac else _wav)(path, size)
    response = Response(chunks, mimetype=f"audio/{path.suffix[1:]}", headers=HEADERS)
    response.content_length = size
    return response


def _flac(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        opening = bytearray(file.read(_MD5.stop))
        for fingerprint in _FRAME_SIZES, _MD5:  # in which zero means unknown
            opening[fingerprint] = bytes(len(opening[fingerprint]))
        last = opening[_BLOCK_TYPE] & _LAST_BLOCK
        opening[_BLOCK_TYPE] -= last
        salt = _block(_APPLICATION, 4 + SALT) + b"salt" + secrets.token_bytes(SALT)
        yield bytes(opening) + salt
        spare = size - path.stat().st_size - len(salt)
        count = -(-spare // _LONGEST_BLOCK)
        for block in range(count):
            length = (spare + block) // count - 4
            yield _block(_PADDING | last * (block == count - 1), length)
            yield from _zeros(length)
        yield from iter(lambda: file.read(CHUNK), b"")


def _wav(path: Path, size: int) -> Iterator[bytes]:
    salt = _chunk(b"JUNK", SALT) + secrets.token_bytes(SALT)
    with path.open("rb") as file:
        file.seek(12)
        yield _chunk(b"RIFF", size - 8) + b"WAVE" + salt
        yield from iter(lambda: file.read(CHUNK), b"")
    spare = size - path.stat().st_size - len(salt) - 8
    yield _chunk(b"JUNK", spare)
    yield from _zeros(spare)


def _block(kind: int, length: int) -> bytes:
    return bytes([kind]) + length.to_bytes(3)


def _chunk(name: bytes, length: int) -> bytes:
    return name + length.to_bytes(4, "little")


def _zeros(count: int) -> Iterator[bytes]:
    return (bytes(min(CHUNK, count - start)) for start in range(0, count, CHUNK))
