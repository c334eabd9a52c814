"""Stimulus sets from sounds made anywhere else."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from matcher.common.errors import MatcherError, SettingError
from matcher.common.files import printable, scratch_folder, whole_folder, writing_to
from matcher.common.progress import Progress
from matcher.common.zips import LIMITS, Limits
from matcher.sets.audition import finish_set
from matcher.sets.importing.conversion import Conversion
from matcher.sets.importing.inventory import Inventory
from matcher.sets.importing.plan import ImportOptions, ImportPlan, SourceTrial
from matcher.sets.importing.understanding import understand
from matcher.sets.manifest import PHRASE, Manifest, write_json
from matcher.synth.csound import to_csound
from matcher.synth.patch import Patch

Location = str | PathLike[str]
Sources = Location | Iterable[Location]


def import_sounds(
    source: Sources,
    out: Location,
    *,
    limits: Limits = LIMITS,
    workers: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Manifest:
    """Make a stimulus set in the new folder `out` from folders, zip files, sounds and a sheet.

    `options` are those of `ImportOptions`, and `limits` bound a zip file. A bad file is left out
    and listed in the result's `failures`; a bad target takes its trial with it.
    """
    chosen = ImportOptions(**options)
    with whole_folder(out) as folder, planned(source, chosen, limits, workers) as plan:
        return write_set(plan, folder, chosen, workers, progress)


def plan_import(source: Sources, *, limits: Limits = LIMITS, **options: Any) -> ImportPlan:
    """What `import_sounds` would make of the same source and options. Nothing is made."""
    with planned(source, ImportOptions(**options), limits) as plan:
        return plan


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
    default the files' highest, from 44.1 to 96 kHz. Messages name files by their paths from `root`.
    """

    def name_of(path: Path) -> str:
        shown = path.relative_to(root) if root and path.is_relative_to(root) else path
        return printable(shown.as_posix())

    options = ImportOptions(levels=levels, rate=rate)
    names = {path: name_of(path) for trial in trials for path in trial.paths}
    plan = ImportPlan.model_construct(trials=list(trials), names=names)
    with whole_folder(out) as folder:
        return write_set(plan, folder, options, workers, progress)


@contextmanager
def planned(
    source: Sources,
    options: ImportOptions,
    limits: Limits = LIMITS,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Iterator[ImportPlan]:
    """Yield a plan that can be carried out during the block, while its zips are unpacked."""
    sources = [Path(each) for each in ([source] if isinstance(source, str | PathLike) else source)]
    for each in sources:
        if not each.exists():
            raise MatcherError(f"{each}: there is no such file or folder")
    with scratch_folder(Path(tempfile.gettempdir())) as scratch:
        inventory = Inventory(scratch, limits)
        inventory.add(sources)
        plan = understand(inventory, options, workers, progress)
        if plan.refusal:
            raise MatcherError(plan.refusal)
        yield plan


def write_set(
    plan: ImportPlan,
    folder: Path,
    options: ImportOptions,
    workers: int | None,
    progress: Progress | None,
) -> Manifest:
    """Carry out a plan in an empty folder. A source that is a set already is taken as it is."""
    levels = options.levels or ("as-is" if plan.origin else "relative")
    with writing_to(folder):  # and not to where the zips are unpacked
        manifest = Conversion(plan, folder, levels, options.rate).run(workers, progress)
        manifest.failures[:0] = plan.failures
        manifest.notes = [*plan.notes, *(guess.text for guess in plan.guesses)]
        manifest.directions = plan.directions
        if plan.origin and levels == "as-is" and options.rate is None:
            _keep_origins(manifest, plan.origin, plan.phrases, folder)
        return finish_set(manifest, folder)


def _keep_origins(
    manifest: Manifest, earlier: Manifest, phrases: dict[str, Path], folder: Path
) -> None:
    """The samples have not changed, so what the earlier manifest said of them still holds."""
    manifest.selection, manifest.recipe = earlier.selection or manifest.selection, earlier.recipe
    manifest.version = earlier.version
    trials = {trial.name: trial for trial in earlier.trials}
    for trial in (each for each in manifest.trials if each.name in trials):
        before = trials[trial.name]
        trial.source, trial.target_patch = before.source, before.target_patch
        trial.source_sha256 = before.source_sha256
        trial.preparation = before.preparation + trial.preparation
        stimuli = {stimulus.name: stimulus for stimulus in before.stimuli}
        for stimulus in (each for each in trial.stimuli if each.name in stimuli):
            origin = stimuli[stimulus.name]
            stimulus.patch, stimulus.search = origin.patch, origin.search
            if origin.patch:
                _write_patch(origin.patch, folder / stimulus.file, phrases.get(origin.file))
                trial.findings = None  # matches are checked by rules of their own


def _write_patch(patch: Patch, sound: Path, phrase: Path | None) -> None:
    """The files that go with a match. One that has a phrase was offered as an instrument."""
    write_json(patch, sound.with_suffix(".json"))
    if phrase:
        shutil.copyfile(phrase, sound.with_suffix(PHRASE))
        # Not copied, since a stranger's could run commands. A DX7 voice's needs the extra.
        with suppress(SettingError):
            sound.with_suffix(".csd").write_bytes(to_csound(patch).encode())
