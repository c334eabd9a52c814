"""Finishing a set, with its page for auditioning. The page needs no server and inlines nothing."""

from importlib.metadata import version
from os import PathLike
from pathlib import Path

import tomlkit

from matcher.common.files import whole_file
from matcher.common.html import environment
from matcher.sets.checks import check_set
from matcher.sets.manifest import (
    FAULTS,
    PAGE,
    SCRIPT,
    STYLES,
    Manifest,
    summarise_findings,
    write_manifest,
)
from matcher.sound.metrics import METRICS


def finish_set(manifest: Manifest, folder: str | PathLike[str]) -> Manifest:
    """Check any trial that has not been, and write the set's page and then its manifest."""
    manifest.version = manifest.version or version("evalapp")
    check_set(manifest, folder)
    write_audition(manifest, folder)
    write_manifest(manifest, folder)
    return manifest


def write_audition(manifest: Manifest, folder: str | PathLike[str]) -> None:
    """Write `index.html` with its stylesheet and script. The pictures are already there."""
    pages = environment(Path(__file__).parent)
    pages.globals |= {"METRICS": METRICS, "FAULTS": FAULTS, "summarise": summarise_findings}
    pages.filters["toml"] = tomlkit.dumps
    for name, template in {PAGE: "audition.html", STYLES: STYLES, SCRIPT: SCRIPT}.items():
        with whole_file(Path(folder) / name) as partial:
            stream = pages.get_template(template).stream(manifest=manifest)
            stream.dump(str(partial), encoding="utf-8")
