"""From a config's file to a folder that holds a study and its stimulus sets."""

import os
import re
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

import matcher
from evalapp.errors import EvalappError
from evalapp.studies.definition import Definition
from evalapp.webmushra import schema
from evalapp.webmushra.markup import to_text
from evalapp.webmushra.outline import Outline
from evalapp.webmushra.reading import ConfigError, read_config
from matcher.common.files import whole_folder
from matcher.common.progress import Progress
from matcher.common.wording import listed

LANGUAGES = get_args(Definition.model_fields["language"].annotation)
_listed = partial(listed, longest=200, most=6)  # pages or sounds in one note


@dataclass(frozen=True)
class Imported:
    """A study's file and definition, with a line for each thing that was not carried over."""

    path: Path
    definition: Definition
    notes: list[str]


def import_webmushra(
    config: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    root: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Imported:
    """Write `out/study.toml` and its stimulus sets, whole or not at all.

    The config's paths start from `root`: by default, the folder above `configs`.
    `progress` is called with the trials done, their total and a note.
    """
    path = Path(config)
    try:
        given = schema.checked(read_config(path), schema.Config)
        outline = Outline(given.pages, _absolute(root) if root else _root_of(path))
        notes = [*_study_notes(given), *_page_notes(outline)]
        if not outline.sets:
            raise ConfigError("\n".join(["it has no listening test to import", *notes]))
        definition = schema.checked(_settings(given, outline, path), Definition)
    except ConfigError as error:
        raise EvalappError(f"{path}{', ' if error.line else ': '}{error}") from None
    with whole_folder(out) as folder:
        notes += _write_sets(outline, folder, progress)
        for source, copy in outline.media.items():
            (folder / copy).parent.mkdir(exist_ok=True)
            shutil.copyfile(source, folder / copy)
        (folder / "study.toml").write_text(definition.to_toml(), encoding="utf-8")
    return Imported(Path(out) / "study.toml", definition, notes)


def _absolute(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.normpath(Path(path).absolute()))


def _root_of(config: Path) -> Path:
    folders = _absolute(config).parents
    return next((folder for folder in folders if folder.name == "configs"), folders[0]).parent


def _settings(config: schema.Config, outline: Outline, path: Path) -> dict[str, object]:
    name = re.sub(r"[^\w.-]+", "-", config.test_id or path.stem).strip(".-")[:100]
    return {
        "name": name or "imported",
        "title": to_text(config.testname),
        "language": config.language if config.language in LANGUAGES else "en",
        "closing": {"text": outline.closing},
        "pages": outline.entries,
    }


def _study_notes(config: schema.Config) -> list[str]:
    notes = [f"`{key}` is not carried over" for key in config.model_extra or {}]
    if config.language not in LANGUAGES:
        notes.append(
            f"`language`: buttons are in English, since {config.language!r} is not offered"
        )
    if config.show_button_previous_page:
        notes.append("`showButtonPreviousPage`: answers are stored at once, with no way back")
    if config.remote_service:
        notes.append("`remoteService` is never called: answers are stored by the site")
    return notes


def _page_notes(outline: Outline) -> list[str]:
    return [
        f"page{'s' * (len(pages) > 1)} {_listed([repr(page) for page in pages])}: {note}"
        for note, pages in outline.notes.items()
    ]


def _write_sets(outline: Outline, folder: Path, progress: Progress | None) -> list[str]:
    """Returns a note for each set whose sounds had to be changed."""
    before, total = 0, sum(map(len, outline.sets.values()))

    def report(done: float, *_: object) -> None:
        if progress:
            progress(before + done, total, "")

    notes = []
    for name, trials in outline.sets.items():
        manifest = matcher.import_trials(
            trials, folder / name, levels="as-is", root=outline.root, progress=report
        )
        if manifest.failures:  # a study short of a sound is another experiment
            raise EvalappError("\n".join(failure.cause for failure in manifest.failures))
        if changes := dict.fromkeys(c for trial in manifest.trials for c in trial.preparation):
            notes.append(f"the sounds of {name}/: {_listed(changes)}")
        before += len(trials)
    return notes
