"""Running a recipe into a stimulus set, one whole trial at a time, so that it can be resumed."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Any

from matcher.common.errors import MatcherError, SoundError
from matcher.common.files import printable, read_json, remove, whole_folder
from matcher.common.progress import Progress
from matcher.common.settings import InvalidSettings, Settings, check_settings
from matcher.common.workers import Share, WorkerLost, start_workers
from matcher.sets.audition import finish_set
from matcher.sets.batch.recipe import Recipe, TrialJob, plan, read_recipe
from matcher.sets.levels import LEVELS
from matcher.sets.manifest import (
    MANIFEST,
    RECEIPT,
    SET_FILES,
    Failure,
    Manifest,
    Selection,
    Trial,
    gather,
    write_json,
)
from matcher.sound.metrics import MetricLike

Location = str | PathLike[str]


class Receipt(Settings):
    """Kept in a finished trial's folder: the job that made it, and its entry in the manifest."""

    key: str
    version: str | None = None  # 1.0.0 recorded none
    trial: Trial


def match(
    sounds: Location | Iterable[Location],
    out: Location,
    *,
    model: str | None = None,
    algorithm: str | None = None,
    objective: MetricLike | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Manifest:
    """Match recordings with one search each. `options` are any other settings of a `Recipe`."""
    search = {"models": model, "algorithms": algorithm, "objectives": objective, "seeds": seed}
    given = {"targets": sounds, **search, **options}
    given = {name: value for name, value in given.items() if value is not None}
    recipe = check_settings(given, Recipe)
    if settings:
        recipe = check_settings(given | {"settings": {recipe.algorithms[0]: settings}}, Recipe)
    return run_batch(recipe, out, workers=workers, overwrite=overwrite, progress=progress)


def run_batch(
    recipe: Recipe | Location,
    out: Location,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Manifest:
    """Make the stimulus set of a recipe, or of a recipe's file, in the folder `out`.

    The trials run on `workers` cores (by default, all), or on the Dask cluster at `scheduler`.
    Those already in `out` are kept; any from another recipe is refused, unless `overwrite` is set.
    Targets that cannot be used are listed in the result's `failures`, and raised if none can.

    `progress(done, total, note)` counts trials, and is called several times a second. An exception
    from it stops the batch.
    """
    if isinstance(recipe, Recipe):
        jobs = plan(recipe, Path(out))
    else:
        path, recipe = recipe, read_recipe(recipe)
        try:
            jobs = plan(recipe, Path(out))
        except InvalidSettings as error:
            raise error.located(path) from None
    batch = _Batch(jobs, Path(out), progress)
    batch.resume(overwrite)
    batch.run(workers, scheduler)
    for job in jobs:
        if job.path and isinstance(trial := batch.outcomes[job.name], Trial):
            batch.outcomes[job.name] = trial.model_copy(update=dict(recipe.credit_for(job.path)))
    manifest = gather([batch.outcomes[job.name] for job in jobs], _selection(jobs[0]))
    for name in set(batch.stale) - {trial.name for trial in manifest.trials}:
        remove(batch.out / name)
    manifest.recipe = _record(recipe, jobs)
    return finish_set(manifest, out)


class _Batch:
    def __init__(self, jobs: list[TrialJob], out: Path, progress: Progress | None) -> None:
        self.jobs, self.out, self.progress = jobs, out, progress
        self.outcomes: dict[str, Trial | Failure] = {}
        self.stale: list[str] = []  # trials to overwrite, which stay until others are made
        self.done = 0.0
        self.version = version("evalapp")

    def resume(self, overwrite: bool) -> None:
        """Take up the trials that an earlier run finished. Nothing else is lost unasked."""
        if self.out.exists() and not self.out.is_dir():
            raise MatcherError(f"{self.out}: is a file; name a folder")
        made = {path.parent.name for path in self.out.glob(f"[!.]*/{RECEIPT}")}
        for name in [job.name for job in self.jobs] + ([] if made else list(SET_FILES)):
            if name not in made and (self.out / name).exists():
                raise MatcherError(f"{self.out / name}: is in the way; name a new or empty folder")
        receipts = {name: _read_receipt(self.out / name) for name in sorted(made)}
        for job in self.jobs:
            if self._take_up(job, receipts.get(job.name)):
                del receipts[job.name]
        if receipts and not overwrite:
            raise MatcherError(f"{self.out}: {self._refusal(*next(iter(receipts.items())))}")
        self.stale = list(receipts)

    def _take_up(self, job: TrialJob, receipt: Receipt | None) -> bool:
        """Whether the trial's folder is this job's work. One that has lost a file is made again."""
        if not receipt or receipt.version != self.version:
            return False
        try:
            if receipt.key != job.key(job.content()):
                return False
        except MatcherError:
            return False
        if all((self.out / file).is_file() for file in receipt.trial.files):
            self.outcomes[job.name] = receipt.trial
        return True

    def _refusal(self, name: str, receipt: Receipt | None) -> str:
        remedies = "name another folder, or replace the set with --overwrite"
        if receipt is None or receipt.version == self.version:
            return f"holds {name!r} from other sounds or settings; {remedies}"
        return (
            f"holds {name!r} from version {receipt.version or '1.0.0'}, whose searches, levels and "
            "metrics may differ from this one's, so its trials cannot be mixed with new ones; "
            f"finish it with that version, {remedies}"
        )

    def run(self, workers: int | None, scheduler: str | None) -> None:
        waiting = [job for job in self.jobs if job.name not in self.outcomes]
        started: list[tuple[TrialJob, str, str | None]] = []

        def loaded() -> Iterator[tuple[TrialJob, bytes | None]]:
            for job in waiting:
                try:
                    content = job.content()
                except SoundError as error:
                    self.outcomes[job.name] = Failure(name=job.name, cause=str(error))
                else:
                    digest = None if content is None else hashlib.sha256(content).hexdigest()
                    started.append((job, job.key(content), digest))
                    yield job, content

        try:
            with start_workers(len(waiting), workers, scheduler) as pool:
                for place, result in pool.run(_make, loaded(), self.report):
                    self._store(*started[place], result)
        except WorkerLost as error:
            raise WorkerLost(f"{error}; run the batch again to resume it") from None
        self.report(0.0)

    def _store(self, job: TrialJob, key: str, digest: str | None, result: Any) -> None:
        if not isinstance(result, Failure):
            result.trial.source_sha256 = digest
            receipt = Receipt(key=key, version=self.version, trial=result.trial)
            if self.stale:
                remove(self.out / MANIFEST)
            with whole_folder(self.out / job.name, replace=True) as folder:
                result.write(folder)
                write_json(receipt, folder / RECEIPT)
            result = result.trial
        self.outcomes[job.name] = result

    def report(self, under_way: float) -> None:
        finished, total = len(self.outcomes), len(self.jobs)
        # A redrawn target starts again, and a search's end is not yet its trial's.
        self.done = max(self.done, finished + 0.95 * under_way)
        if self.progress:
            self.progress(self.done, total, f"{finished} of {total} trials")


def _make(loaded: tuple[TrialJob, bytes | None], share: Share) -> Any:
    from matcher.sets.batch.making import make_trial  # only a process that searches needs numba

    return make_trial(*loaded, share)


def _read_receipt(folder: Path) -> Receipt | None:
    try:
        return check_settings(read_json(folder / RECEIPT), Receipt)
    except MatcherError:
        return None


def _record(recipe: Recipe, jobs: list[TrialJob]) -> dict[str, Any]:
    """The recipe as it would be written beside its recordings, with no path of this machine."""
    paths = [job.path.absolute() for job in jobs if job.path]
    levels = zip(*(path.parent.parts[1:] for path in paths), strict=False)
    shared = 1 + len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    targets = dict.fromkeys(printable("/".join(path.parts[shared:])) for path in paths)
    settings = recipe.model_dump(mode="json", exclude={"targets"}, exclude_none=True)
    return {"targets": list(targets), **settings}


def _selection(job: TrialJob) -> Selection:
    recipe = job.recipe
    labels = " and ".join(metric.name.replace("_", " ") for metric in job.metrics)
    origin = "the best match, which is the target" if recipe.around_match else "the best match"
    how = {
        ("best", False): "The best distinct matches of each search",
        ("ladder", False): f"Matches from close to poor, at least {recipe.gap:g} apart in {labels}",
        ("ladder", True): f"Changes of timbre from {origin}, graded by {labels}",
        ("disagreement", False): f"The matches on which {labels} disagree most",
        ("disagreement", True): f"Changes of timbre from {origin} that {labels} order oppositely",
    }[recipe.choose, recipe.graded]
    chosen_by = job.metrics if recipe.choose != "best" else []
    return Selection(
        method=recipe.choose,
        metrics=[metric.name for metric in chosen_by] or ["relative_spectral_error"],
        levels=recipe.levelling,
        description=f"{how}, {LEVELS[recipe.levelling]}.",
    )
