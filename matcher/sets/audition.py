"""The page for auditioning a set. It has no script and no inline style, and works from a disk."""

from os import PathLike
from pathlib import Path

from matcher.common.files import whole_file
from matcher.common.html import environment
from matcher.sets.manifest import PAGE, STYLES, Manifest
from matcher.sound.metrics import METRICS


def write_audition(manifest: Manifest, folder: str | PathLike[str]) -> None:
    """Write `index.html` and its stylesheet. The pictures lie beside the sounds already."""
    pages = environment(Path(__file__).parent)
    for name, template in {PAGE: "audition.html", STYLES: STYLES}.items():
        with whole_file(Path(folder) / name) as partial:
            stream = pages.get_template(template).stream(manifest=manifest, METRICS=METRICS)
            stream.dump(str(partial), encoding="utf-8")
