"""The server's log. It names routes, never addresses, and kinds of error, never their values."""

import logging
import time
import traceback

from flask import Flask, Response, g, request

log = logging.getLogger("evalapp")
FORMAT = "%(asctime)s %(levelname)s %(message)s"


def start_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(FORMAT, "%Y-%m-%dT%H:%M:%S%z"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)


def route() -> str:
    """The request without what was in its address: `POST /t/<link>/withdraw`."""
    return f"{request.method} {request.url_rule}" if request.url_rule else "(no such route)"


def without_values(error: BaseException) -> str:
    """A traceback without its message, which may quote an answer or a token."""
    earlier = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{without_values(earlier) if earlier else ''}{frames}{type(error).__name__}\n"


def log_requests(app: Flask) -> None:
    """One line for each request."""

    def start() -> None:
        g.began = time.perf_counter()

    def finish(response: Response) -> Response:
        milliseconds = 1000 * (time.perf_counter() - g.began)
        log.info("%s %d %.0f ms", route(), response.status_code, milliseconds)
        return response

    app.before_request_funcs.setdefault(None, []).insert(0, start)
    app.after_request(finish)
