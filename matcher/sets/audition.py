"""Finishing a set, with its page for auditioning. The page needs no server and inlines nothing."""

from importlib.metadata import version
from itertools import count, takewhile
from os import PathLike
from pathlib import Path

import tomlkit

from matcher.common.files import whole_file
from matcher.common.html import environment
from matcher.sets.checks import check_set
from matcher.sets.downloads import bank_slots, write_downloads
from matcher.sets.manifest import (
    PAGE,
    PHRASE,
    SCRIPT,
    STYLES,
    Manifest,
    Trial,
    summarise_findings,
    write_manifest,
)
from matcher.sound.metrics import METRICS
from matcher.sound.timbre import is_facet

SOUNDS_A_PAGE = 100


def finish_set(manifest: Manifest, folder: str | PathLike[str]) -> Manifest:
    """Check any trial that has not been, and write the set's downloads, page and manifest."""
    manifest.version = manifest.version or version("evalapp")
    check_set(manifest, folder)
    write_downloads(manifest, Path(folder))
    write_audition(manifest, folder)
    write_manifest(manifest, folder)
    return manifest


def write_audition(manifest: Manifest, folder: str | PathLike[str]) -> None:
    """Write `index.html` and any further pages, with their stylesheet and script.

    The pictures lie beside the sounds already.
    """
    templates = environment(Path(__file__).parent)
    pages = _paginated(manifest.trials)
    templates.filters["toml"] = tomlkit.dumps
    templates.globals |= {
        "manifest": manifest,
        "summary": summarise_findings(manifest.trials),
        "slots": bank_slots(manifest),
        "exists": lambda file: Path(folder, file).is_file(),
        "page_file": _page_file,
        "is_facet": is_facet,
        "METRICS": METRICS,
        "PHRASE": PHRASE,
    }

    def write(name: str, template: str, **content: object) -> None:
        with whole_file(Path(folder) / name) as partial:
            templates.get_template(template).stream(content).dump(str(partial), encoding="utf-8")

    write(STYLES, STYLES)
    write(SCRIPT, SCRIPT)
    for number, trials in enumerate(pages, 1):
        write(_page_file(number), "audition.html", trials=trials, page=number, pages=len(pages))
    surplus = (Path(folder) / _page_file(number) for number in count(len(pages) + 1))
    for path in takewhile(Path.is_file, surplus):  # from when the set was larger
        path.unlink()


def _paginated(trials: list[Trial]) -> list[list[Trial]]:
    pages: list[list[Trial]] = [[]]
    sounds = 0
    for trial in trials:
        if sounds and sounds + len(trial.files) > SOUNDS_A_PAGE:
            pages.append([])
            sounds = 0
        pages[-1].append(trial)
        sounds += len(trial.files)
    return pages


def _page_file(number: int) -> str:
    return PAGE if number == 1 else f"audition-{number}.html"
