"""What a study consists of: its definition, and the sounds stored for it."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from pydantic import BaseModel

from evalapp.methods.page import Page, Sound, Step
from evalapp.studies.definition import Definition
from evalapp.studies.steps import Text, Volume
from matcher.sets.manifest import Manifest

ADDED_VOLUME = ""  # names the volume page that a plan adds by itself; no other step can


class Materials(BaseModel):
    """A study's own copy of its sounds. Every file is a name among the stored sounds."""

    sets: dict[str, Manifest]  # as they were given, by a part's `stimuli`
    parts: dict[str, Manifest]  # as heard: the part's trials, under the ceiling, with any anchors
    noises: list[Sound] = []  # for the headphone check; the first is its example
    loudest: str

    def files(self) -> set[str]:
        trials = [t for each in (self.sets, self.parts) for m in each.values() for t in m.trials]
        return {noise.file for noise in self.noises}.union(*(trial.files for trial in trials))


@dataclass(frozen=True)
class Contents:
    definition: Definition
    materials: Materials

    def step(self, name: str) -> Step:
        return Volume() if name == ADDED_VOLUME else self.definition.steps[name]

    def step_of(self, page: Page) -> Step:
        """The step that checks a page's answer. A part's introduction is only read."""
        is_introduction = page.role is None and page.step in self.definition.parts
        return Text() if is_introduction else self.step(page.step)

    @cached_property
    def warnings(self) -> list[str]:
        """What the experimenter should know before opening the study."""
        return [
            f"{name}: {warning}"
            for name, task in self.definition.parts.items()
            for warning in task.warnings(self.materials.parts[name].trials)
        ]

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two studies whose answers mean the same: same settings, same sounds."""
        heard = {
            name: [
                (trial.name, trial.target, [(s.name, s.file, s.condition) for s in trial.stimuli])
                for trial in manifest.trials
            ]
            for name, manifest in self.materials.parts.items()
        }
        settings = _without_sources(self.definition.meaning())
        return hashlib.sha256(json.dumps([settings, heard], sort_keys=True).encode()).hexdigest()


def _without_sources(entry: dict) -> dict:
    """Where a stimulus set was found does not change what is heard."""
    pages = [_without_sources(page) for page in entry.get("pages", [])]
    return entry | {"stimuli": None, "pages": pages}
