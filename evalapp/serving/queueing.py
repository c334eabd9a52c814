"""Participants' requests take turns, and only once they have arrived whole.

An upload from a phone with a poor signal then holds no database connection, and a crowd that
presses Start together is served in order instead of all slowly.
"""

from collections.abc import Iterable
from io import BytesIO
from threading import Semaphore
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.wsgi import ClosingIterator, get_content_length

from evalapp.serving.limits import RECORDING_BYTES
from evalapp.studies.links import PREFIX

AT_ONCE = 16
# A streamed reply holds one of the server's threads until it has arrived, and answers need some.
STREAMS = 160
STREAMED_ABOVE = 500_000  # bytes


def in_turns(app: WSGIApplication) -> WSGIApplication:
    turns, streams = Semaphore(AT_ONCE), Semaphore(STREAMS)

    def take_turn(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if not environ["PATH_INFO"].startswith(f"{PREFIX}/"):
            return app(environ, start_response)
        if environ["REQUEST_METHOD"] != "GET":
            _receive(environ)
        size = 0

        def note_size(status: str, headers: list[tuple[str, str]], *error: Any) -> Any:
            nonlocal size
            size = int(dict(headers).get("Content-Length", 0))
            return start_response(status, headers, *error)

        with turns:
            response = app(environ, note_size)
            if size > STREAMED_ABOVE and streams.acquire(blocking=False):
                return ClosingIterator(response, streams.release)
            try:
                return [b"".join(response)]  # which granian sends without coming back for more
            finally:
                getattr(response, "close", lambda: None)()

    return take_turn


def _receive(environ: WSGIEnvironment) -> None:
    """The app then refuses a body that is too long, or shorter than it was said to be."""
    declared = get_content_length(environ)
    is_too_long = (declared or 0) > RECORDING_BYTES
    body = b"" if is_too_long else environ["wsgi.input"].read(RECORDING_BYTES + 1)
    environ["wsgi.input"], environ["CONTENT_LENGTH"] = BytesIO(body), str(declared or len(body))
    environ.pop("wsgi.input_terminated", None)
    environ.pop("HTTP_TRANSFER_ENCODING", None)
