"""Finishing a set: its downloads for synthesisers, and its page for auditioning.

The page needs no server and inlines nothing.
"""

from collections.abc import Callable
from importlib.metadata import version
from itertools import count, takewhile
from os import PathLike
from pathlib import Path

import tomlkit

from matcher.common.files import whole_file
from matcher.common.html import environment
from matcher.common.wording import counted
from matcher.sets.checks import check_set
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
from matcher.synth.dx7.voice import BANK, Voice, bank_dumps, single_dump

SOUNDS_A_PAGE = 100


def finish_set(manifest: Manifest, folder: str | PathLike[str]) -> Manifest:
    """Check any trial that has not been, and write the set's downloads, page and manifest."""
    manifest.version = manifest.version or version("evalapp")
    check_set(manifest, folder)
    _write_downloads(manifest, Path(folder))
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
        "counted": counted,
        "manifest": manifest,
        "summary": summarise_findings(manifest.trials),
        "slots": _bank_slots(manifest),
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
    _remove_surplus(Path(folder), _page_file, len(pages))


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


def _write_downloads(manifest: Manifest, folder: Path) -> None:
    """Each DX7 voice beside its sound, and all of them in banks."""
    voices = _voices(manifest)
    banks = bank_dumps(list(voices.values()))
    files = {Path(file).with_suffix(".syx"): single_dump(voice) for file, voice in voices.items()}
    files |= {Path(_bank_file(number)): bank for number, bank in enumerate(banks, 1)}
    for file, content in files.items():
        with whole_file(folder / file) as partial:
            partial.write_bytes(content)
    _remove_surplus(folder, _bank_file, len(banks))


def _bank_file(number: int) -> str:
    return f"dx7-bank{number}.syx"


def _bank_slots(manifest: Manifest) -> dict[str, tuple[str, int]]:
    """The bank that holds each DX7 match, and its number there, by the match's file."""
    files = enumerate(_voices(manifest))
    return {file: (_bank_file(n // BANK + 1), n % BANK + 1) for n, file in files}


def _voices(manifest: Manifest) -> dict[str, Voice]:
    stimuli = (stimulus for trial in manifest.trials for stimulus in trial.stimuli)
    return {each.file: each.patch.voice for each in stimuli if each.patch and each.patch.voice}


def _remove_surplus(folder: Path, name_of: Callable[[int], str], kept: int) -> None:
    """Numbered files past the first `kept` are from when the set was larger."""
    surplus = (folder / name_of(number) for number in count(kept + 1))
    for path in takewhile(Path.is_file, surplus):
        path.unlink()
