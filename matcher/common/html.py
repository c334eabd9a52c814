"""Stand-alone HTML pages: one Jinja environment, whose templates may extend `page.html`."""

from os import PathLike
from pathlib import Path

import jinja2

THEME = Path(__file__).with_name("theme.css")


def environment(*folders: str | PathLike[str]) -> jinja2.Environment:
    """Templates from these folders, and the shared `page.html` and `base.css`. Text is escaped."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([*folders, THEME.parent]),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
