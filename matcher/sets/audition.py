"""The page for auditioning a set. It has no script and no inline style, and works from a disk."""

from importlib.resources import files
from os import PathLike
from pathlib import Path

import jinja2

from matcher.common.files import whole_file
from matcher.sets.manifest import PAGE, STYLES, Manifest
from matcher.sound.metrics import METRICS


def write_audition(manifest: Manifest, folder: str | PathLike[str]) -> None:
    """Write `index.html` and its stylesheet. The pictures lie beside the sounds already."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("matcher.sets", "."),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    page = pages.get_template("audition.html").stream(manifest=manifest, METRICS=METRICS)
    with whole_file(Path(folder) / PAGE) as partial:
        page.dump(str(partial), encoding="utf-8")
    with whole_file(Path(folder) / STYLES) as partial:
        partial.write_bytes(files("matcher.sets").joinpath(STYLES).read_bytes())
