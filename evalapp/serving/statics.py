"""Scripts and styles, under an address that changes whenever any of them does."""

import hashlib
import posixpath
import re
from functools import cache
from mimetypes import MimeTypes
from typing import Any

from flask import Flask, Response, abort

from evalapp.assets import ASSETS
from matcher.common.html import THEME

FOREVER = "public, max-age=31536000, immutable"
_TYPES = MimeTypes()  # Python's own table: Windows' registry may call a script plain text
IMPORT = re.compile(r'^(?:@?import|export) (?:[^";]* from )?"(.+)";$', re.MULTILINE)


@cache
def with_imports(name: str) -> tuple[str, ...]:
    """All that a file imports and then itself, if it exists, for a browser to ask for at once."""
    file = ASSETS / "static" / name
    if not file.is_file():
        return ()
    source = file.read_text(encoding="utf-8")
    paths = (posixpath.join(posixpath.dirname(name), path) for path in IMPORT.findall(source))
    imported = (each for path in paths for each in with_imports(posixpath.normpath(path)))
    return tuple(dict.fromkeys([*imported, name]))


def init_app(app: Flask) -> None:
    """The version is a folder of the address, so that modules' relative imports carry it too."""
    root = ASSETS / "static"
    paths = sorted(path for path in root.rglob("*") if path.is_file())
    files = {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    files["style.css"] = THEME.read_bytes() + files["style.css"]  # which saves a request
    current = hashlib.sha256(repr(files).encode()).hexdigest()[:10]

    @app.get("/static/<version>/<path:filename>")
    def static(version: str, filename: str) -> Response:
        if filename not in files:
            abort(404)
        # A page opened before an upgrade still gets its modules, but must not keep them.
        caching = {"Cache-Control": FOREVER if version == current else "no-store"}
        return Response(files[filename], mimetype=_TYPES.guess_type(filename)[0], headers=caching)

    @app.url_defaults
    def add_version(endpoint: str, values: dict[str, Any]) -> None:
        if endpoint == "static":
            values["version"] = current
