"""From a recipe to its jobs, one for each trial."""

import glob
import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from matcher.common.errors import SettingError, SoundError
from matcher.common.files import distinct, natural_order, printable, safe_name
from matcher.sets.batch.recipe import MAX_TARGETS, Recipe, Search
from matcher.sets.manifest import SET_FILES, Failure
from matcher.sound.audio import is_sound, open_sound
from matcher.synth.models import Model

MAX_BYTES = 500_000_000


@dataclass(frozen=True)
class Job:
    """A trial to make: of the recording at `path`, or else of contrived target `number`."""

    name: str
    recipe: Recipe  # without its list of targets
    searches: list[Search]
    path: Path | None = None
    number: int = 0

    @property
    def label(self) -> str:
        """What messages and the manifest call the target."""
        return printable(self.path.name or str(self.path)) if self.path else self.name

    def failure(self, cause: str) -> Failure:
        return Failure(name=self.name, cause=f"{self.label}: {cause}")

    def content(self) -> bytes | None:
        """The recording's bytes, for a worker that may not share this disk."""
        if self.path is None:
            return None
        with open_sound(self.path, self.label):  # refuses an over-long file before it is loaded
            if self.path.stat().st_size > MAX_BYTES:
                raise SoundError(f"{self.label}: larger than {MAX_BYTES // 10**6} MB")
            return self.path.read_bytes()

    def key(self, content: bytes | None) -> str:
        """The same for two jobs only if they make the same trial."""
        settings = [self.recipe.model_dump(), self.searches, self.number]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
        digest.update(content or b"")
        return digest.hexdigest()


def plan(recipe: Recipe) -> list[Job]:
    bare = recipe.model_copy(update={"targets": [], "contrived": 0})
    groups = _by_preparation(recipe)
    jobs = [
        Job(safe_name(path.stem) + suffix, bare, searches, path)
        for path in find_sounds(recipe.targets)
        for suffix, searches in groups.items()
    ]
    searches = recipe.searches
    jobs += [Job(f"tone{n}", bare, searches, number=n) for n in range(1, recipe.contrived + 1)]
    if len(jobs) > MAX_TARGETS:
        raise SettingError(f"the recipe has {len(jobs):,} trials; the limit is {MAX_TARGETS:,}")
    names = distinct((job.name for job in jobs), taken=SET_FILES)
    return [replace(job, name=name) for job, name in zip(jobs, names, strict=True)]


def _by_preparation(recipe: Recipe) -> dict[str, list[Search]]:
    """Static models fit an excerpt and the rest the whole note, so they cannot share a trial."""
    static = [each for each in recipe.searches if Model.parse(each.model).kind == "static"]
    others = [each for each in recipe.searches if each not in static]
    if recipe.as_is or not (static and others):
        return {"": recipe.searches}
    return {"": others, "-steady": static}


def find_sounds(targets: Iterable[Path]) -> list[Path]:
    """The files that files, folders and patterns such as `notes/*.wav` stand for, each once."""
    found = []
    for target in targets:
        if target.is_dir():
            files = list(filter(is_sound, target.iterdir()))
        elif not target.exists() and re.search(r"[*?]", str(target)):
            pattern = str(target).replace("[", "[[]")  # brackets are common in folders' names
            files = list(filter(is_sound, map(Path, glob.glob(pattern, recursive=True))))  # noqa: PTH207
        else:
            files = [target]
        if not files:
            raise SettingError(f"{target}: there are no sound files here")
        found += sorted(files, key=natural_order)
    return list(dict.fromkeys(found))
