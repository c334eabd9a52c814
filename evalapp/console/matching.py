"""Matching uploaded recordings, in the worker."""

import os
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

import matcher
from evalapp.console import sets
from evalapp.console.uploads import Uploads
from evalapp.errors import EvalappError
from evalapp.jobs import queue
from evalapp.storage.tables import Account, Job, StimulusSet
from matcher.common.progress import Progress

if TYPE_CHECKING:
    from evalapp.console.recipes import Matching


def check_upload(path: Path, name: str) -> object:
    """Refuse a file that is neither a sound nor a fitted metric, which is numbers and no code."""
    from evalapp.console.recipes import is_fitted

    if not is_fitted(path):
        return matcher.read_sound(path, name=name)
    try:
        return matcher.find_metric(path)
    except matcher.MatcherError:
        raise EvalappError(
            f"{name}: not a fitted metric, such as a study's report offers"
        ) from None


def start_matching(account: Account, settings: "Matching", uploads: Uploads) -> StimulusSet:
    settings.recipe(uploads)
    return sets.start_job(account, settings.name, uploads, "match", settings.model_dump())


@queue.task("match", lane="sets")
def make_matches(job: Job, progress: Progress) -> str:
    """The batch has a folder of its own, so that it can be resumed and harms no earlier set."""
    from evalapp.console.recipes import Matching

    uploads, earlier = sets.uploads_of(job), sets.folder_of(job.id)
    batch = uploads.workroom / "set"
    if earlier.exists() and not batch.exists():
        shutil.copytree(earlier, batch)  # whose unchanged trials are taken up
    try:
        recipe = Matching(**job.request["settings"]).recipe(uploads)
        manifest = matcher.run_batch(
            recipe, batch, workers=sets.WORKERS, overwrite=True, progress=progress
        )
    except matcher.MatcherError as error:  # the server's paths mean nothing to the user
        raise EvalappError(str(error).replace(f"{uploads.folder}{os.sep}", "")) from None
    return sets.publish(job, manifest, batch)
