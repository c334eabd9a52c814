"""Receiving thousands of files in one request.

Werkzeug would hold each small file in memory, and keep each large one open. Here they lie end to
end in one temporary file, until `Uploads.keep` copies them out.
"""

import io
import tempfile
from typing import IO

from flask import Response, after_this_request, request

from evalapp.console import uploads

MOST_FIELDS = 1000  # beside the files


def accept_uploads() -> None:
    """Let this request bring files. Call it before the form is read."""
    spool = tempfile.TemporaryFile()  # noqa: SIM115  closed with the request

    @after_this_request
    def close(response: Response) -> Response:
        spool.close()
        return response

    request.max_content_length = uploads.MOST_BYTES
    request.max_form_parts = uploads.MOST_FILES + MOST_FIELDS
    request._get_file_stream = lambda **_: _Stretch(spool)  # type: ignore[assignment]


class _Stretch(io.RawIOBase):
    """One file's part of the spool. It is written whole before the next is begun."""

    def __init__(self, spool: IO[bytes]) -> None:
        self.spool = spool
        self.start = self.place = self.end = spool.tell()

    def write(self, data: bytes) -> int:  # type: ignore[override]
        self.end += len(data)
        return self.spool.write(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.place = (self.start, self.place, self.end)[whence] + offset
        return self.place - self.start

    def read(self, size: int = -1) -> bytes:
        left = max(0, self.end - self.place)
        self.spool.seek(self.place)
        data = self.spool.read(left if size < 0 else min(size, left))
        self.place += len(data)
        return data
