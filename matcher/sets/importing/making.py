"""Stimulus sets from sounds made anywhere else."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from matcher.common.errors import MatcherError
from matcher.common.files import printable, safe_name, whole_folder
from matcher.common.progress import Progress
from matcher.common.zips import LIMITS, Limits, open_zip
from matcher.sets.audition import finish_set
from matcher.sets.importing import sources
from matcher.sets.importing.conversion import Conversion
from matcher.sets.importing.sources import SourceTrial
from matcher.sets.manifest import (
    MANIFEST,
    Manifest,
    read_manifest,
    write_json,
)
from matcher.sound import audio

Location = str | PathLike[str]


def import_sounds(
    source: Location,
    out: Location,
    *,
    levels: str | None = None,
    rate: int | None = None,
    limits: Limits = LIMITS,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Make a stimulus set in the new folder `out` from a folder, a zip file or a spreadsheet.

    `levels` is "relative" unless the source is itself a stimulus set, which is taken as it is.
    `limits` bound a zip file. See `import_trials` for the rest.
    """
    with _opened(Path(source), limits) as (root, index, files):
        earlier = read_manifest(root) if index and index.name == MANIFEST else None
        if earlier:
            trials = sources.from_manifest(root, earlier)
        else:
            trials = sources.from_sheet(index) if index else sources.from_folders(root, files)
        levels = levels or ("as-is" if earlier else "relative")
        with whole_folder(out) as folder:
            manifest = Conversion(trials, folder, root, levels, rate).run(workers, progress)
            if earlier and levels == "as-is" and rate is None:
                _keep_origins(manifest, earlier, folder)
            return finish_set(manifest, folder)


def import_trials(
    trials: Sequence[SourceTrial],
    out: Location,
    *,
    levels: str = "relative",
    rate: int | None = None,
    root: Path | None = None,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Manifest:
    """Make a stimulus set, whole or not at all, in the new folder `out` from lists of files.

    `levels` is "relative" (one gain a trial), "equal" (in loudness) or "as-is". `rate` is by
    default the files' highest, from 44.1 to 96 kHz.

    A bad file is left out and listed in the result's `failures`, by its path from `root`; a bad
    target takes its trial with it. An exception from `progress(done, total, note)` stops the work.
    """
    with whole_folder(out) as folder:
        manifest = Conversion(trials, folder, root, levels, rate).run(workers, progress)
        return finish_set(manifest, folder)


@contextmanager
def _opened(source: Path, limits: Limits) -> Iterator[tuple[Path, Path | None, list[Path]]]:
    """Yield the folder that holds everything, any file that lists its trials, and its files."""
    if source.suffix.lower() in sources.SHEET_SUFFIXES and not source.is_dir():
        yield source.parent, source, []
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = source.resolve() if source.is_dir() else Path(scratch, safe_name(source.stem))
        if not source.is_dir():
            with open_zip(source, limits=limits) as zipped:
                zipped.unpack(folder)
        files = sources.list_files(folder)
        sounds = list(filter(audio.is_sound, files))
        if not sounds:
            raise MatcherError(f"{source.name}: there are no sound files here")
        # Zipping a folder wraps it in another, whose name is no part of a trial's.
        root = Path(os.path.commonpath([path.parent for path in sounds]))
        above = [path for path in files if root.is_relative_to(path.parent)]
        sheets = [path for path in above if path.suffix.lower() in sources.SHEET_SUFFIXES]
        indexes = [path for path in above if path.name == MANIFEST][:1] or sheets
        if len(indexes) > 1:
            names = " and ".join(printable(path.name) for path in indexes)
            raise MatcherError(f"{source.name}: holds {names}; keep the one that lists the trials")
        yield (indexes[0].parent, indexes[0], files) if indexes else (root, None, files)


def _keep_origins(manifest: Manifest, earlier: Manifest, folder: Path) -> None:
    """The samples have not changed, so what the earlier manifest said of them still holds."""
    manifest.selection, manifest.recipe = earlier.selection or manifest.selection, earlier.recipe
    manifest.version = earlier.version
    trials = {trial.name: trial for trial in earlier.trials}
    for trial in (each for each in manifest.trials if each.name in trials):
        before = trials[trial.name]
        trial.source, trial.target_patch = before.source, before.target_patch
        trial.credit, trial.licence = before.credit, before.licence
        trial.source_sha256 = before.source_sha256
        trial.preparation = before.preparation + trial.preparation
        stimuli = {stimulus.name: stimulus for stimulus in before.stimuli}
        for stimulus in (each for each in trial.stimuli if each.name in stimuli):
            origin = stimuli[stimulus.name]
            stimulus.patch, stimulus.search = origin.patch, origin.search
            if stimulus.patch:
                write_json(stimulus.patch, (folder / stimulus.file).with_suffix(".json"))
