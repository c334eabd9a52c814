"""Running a recipe into a stimulus set, one whole trial at a time, so that it can be resumed."""

from collections.abc import Iterable, Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from matcher.common.errors import MatcherError, SoundError
from matcher.common.files import PARTIAL, remove, whole_folder
from matcher.common.progress import Progress
from matcher.common.settings import Settings, check_settings
from matcher.common.workers import Share, WorkerLost, start_workers
from matcher.sets.audition import finish_set
from matcher.sets.batch.recipe import Job, Recipe, default_algorithm, plan, read_recipe
from matcher.sets.levels import LEVELS
from matcher.sets.manifest import (
    MANIFEST,
    SET_FILES,
    Failure,
    Manifest,
    Selection,
    Trial,
    gather,
    read_json,
    write_json,
)

RECEIPT = "trial.json"

Location = str | PathLike[str]


class Receipt(Settings):
    """Kept in a finished trial's folder: the job that made it, and its entry in the manifest."""

    key: str
    trial: Trial


def match(
    sounds: Location | Iterable[Location],
    out: Location,
    *,
    model: str = "dynamic-3",
    algorithm: str | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Manifest:
    """Match recordings with one search each. `options` are any other settings of a `Recipe`."""
    algorithm = algorithm or default_algorithm(options.get("choose"))
    search = {"models": model, "algorithms": algorithm, "seeds": seed}
    tables = {algorithm.lower(): settings} if settings else {}
    recipe = check_settings({"targets": sounds, **search, "settings": tables, **options}, Recipe)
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
    recipe = recipe if isinstance(recipe, Recipe) else read_recipe(recipe)
    batch = _Batch(plan(recipe), Path(out), progress)
    batch.resume(overwrite)
    batch.run(workers, scheduler)
    outcomes = [batch.outcomes[job.name] for job in batch.jobs]
    manifest = gather(outcomes, _selection(recipe))
    manifest.recipe = recipe.model_dump(exclude={"targets"}, exclude_none=True)
    return finish_set(manifest, out)


class _Batch:
    def __init__(self, jobs: list[Job], out: Path, progress: Progress | None) -> None:
        self.jobs, self.out, self.progress = jobs, out, progress
        self.outcomes: dict[str, Trial | Failure] = {}
        self.done = 0.0

    def resume(self, overwrite: bool) -> None:
        """Take up the trials that an earlier run finished. Nothing else is lost unasked."""
        if self.out.exists() and not self.out.is_dir():
            raise MatcherError(f"{self.out}: is a file; name a folder")
        made = {path.parent.name for path in self.out.glob(f"[!.]*/{RECEIPT}")}
        for name in [job.name for job in self.jobs] + ([] if made else list(SET_FILES)):
            if name not in made and (self.out / name).exists():
                raise MatcherError(f"{self.out / name}: is in the way; name a new or empty folder")
        for job in self.jobs:
            if job.name in made and self._take_up(job):
                made.remove(job.name)
        if made and not overwrite:
            raise MatcherError(
                f"{self.out}: holds {min(made)!r} from other sounds or settings; "
                "name another folder, or replace the set with --overwrite"
            )
        stale = [MANIFEST, *made] if made else []
        for path in [*(self.out / name for name in stale), *self.out.glob(f"{PARTIAL}*")]:
            remove(path)

    def _take_up(self, job: Job) -> bool:
        """Whether the trial's folder is this job's work. One that has lost a file is made again."""
        try:
            receipt = check_settings(read_json(self.out / job.name / RECEIPT), Receipt)
            if receipt.key != job.key(job.content()):
                return False
        except MatcherError:
            return False
        if all((self.out / file).is_file() for file in receipt.trial.files):
            self.outcomes[job.name] = receipt.trial
        return True

    def run(self, workers: int | None, scheduler: str | None) -> None:
        waiting = [job for job in self.jobs if job.name not in self.outcomes]
        started: list[tuple[Job, str]] = []

        def loaded() -> Iterator[tuple[Job, bytes | None]]:
            for job in waiting:
                try:
                    content = job.content()
                except SoundError as error:
                    self.outcomes[job.name] = Failure(name=job.name, cause=str(error))
                else:
                    started.append((job, job.key(content)))
                    yield job, content

        try:
            with start_workers(len(waiting), workers, scheduler) as pool:
                for place, result in pool.run(_make, loaded(), self.report):
                    self._store(*started[place], result)
        except WorkerLost as error:
            raise WorkerLost(f"{error}; run the batch again to resume it") from None
        self.report(0.0)

    def _store(self, job: Job, key: str, result: Any) -> None:
        if not isinstance(result, Failure):
            with whole_folder(self.out / job.name, replace=True) as folder:
                result.write(folder)
                write_json(Receipt(key=key, trial=result.trial), folder / RECEIPT)
            result = result.trial
        self.outcomes[job.name] = result

    def report(self, under_way: float) -> None:
        finished, total = len(self.outcomes), len(self.jobs)
        # A redrawn target starts again, and a search's end is not yet its trial's.
        self.done = max(self.done, finished + 0.95 * under_way)
        if self.progress:
            self.progress(self.done, total, f"{finished} of {total} trials")


def _make(loaded: tuple[Job, bytes | None], share: Share) -> Any:
    from matcher.sets.batch.making import make_trial  # only a process that searches needs numba

    return make_trial(*loaded, share)


def _selection(recipe: Recipe) -> Selection:
    labels = " and ".join(name.replace("_", " ") for name in recipe.chosen_by)
    how = {
        "best": "The best distinct matches of each search",
        "ladder": f"Matches from close to poor, at least {recipe.gap:g} apart in {labels}",
        "disagreement": f"The matches on which {labels} disagree most",
    }[recipe.choose]
    return Selection(
        method=recipe.choose,
        metrics=recipe.chosen_by,
        levels=recipe.levelling,
        description=f"{how}, {LEVELS[recipe.levelling]}.",
    )
