"""What a study consists of: its definition, and the sounds stored for it."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from evalapp.errors import EvalappError
from evalapp.methods.page import Page, Sound, Step
from evalapp.studies import media
from evalapp.studies.definition import Definition, Place
from evalapp.studies.steps import Text, Volume
from matcher import MatcherError
from matcher.common.settings import mistake
from matcher.sets.manifest import Manifest, Trial, summarise_findings

ADDED_VOLUME = ""  # names the volume page that a plan adds by itself; no other step can
HEAVY_PAGE = 10_000_000  # bytes
SLOW_LINE = 1_600_000  # bits a second

Spot = tuple[str, str, str]  # a stimulus by its part, trial and name
Values = dict[str, dict[str, dict[str, float]]]  # an added metric's, nested in that order


class Source(BaseModel):
    """The state in which a stimulus set was copied. A study from 1.0.0 has no such record."""

    stamps: dict[str, str] = {}  # by trial, of the sizes and times of its files
    made_at: int = 0  # its manifest's time, in nanoseconds
    lowered: dict[str, float] = {}  # decibels, for each trial that was above full scale


class Level(BaseModel):
    """A trial's loudest sound, its place among the files, and the gain at which none clips."""

    loudness: float
    place: int
    headroom: float


class Materials(BaseModel):
    """A study's own copy of its sounds. Every file is a name among the stored sounds."""

    sets: dict[str, Manifest]  # as they were given, by a part's `stimuli`
    parts: dict[str, Manifest]  # as heard: the part's trials, under the ceiling, with any anchors
    noises: list[Sound] = []  # for the headphone check; the first is its example
    loudest: str
    # Pictures and example sounds by their paths in the texts: as given, and as shown or heard.
    given_media: dict[str, str] = {}
    media: dict[str, str] = {}
    gain: float | None = None  # decibels, for every sound; 1.0.0 gave each trial its own
    heaviest_page: int | None = None  # bytes
    # These two let a later save skip what has not changed.
    sources: dict[str, Source] = {}
    levels: dict[str, Level] = {}

    def heard(self) -> set[str]:
        examples = {file for file in self.media.values() if file.endswith(".wav")}
        return {noise.file for noise in self.noises} | examples | _files(self.parts)

    def files(self) -> set[str]:
        return self.heard() | _files(self.sets) | {*self.media.values(), *self.given_media.values()}


def _files(manifests: dict[str, Manifest]) -> set[str]:
    return {file for each in manifests.values() for trial in each.trials for file in trial.files}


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
        found = [
            f"{name}: {warning}"
            for name, task in self.definition.parts.items()
            for warning in task.warnings(self.materials.parts[name].trials)
        ]
        used: dict[str, dict[str, Trial]] = {}
        for part, trial, _ in self.given():
            used.setdefault(self.definition.parts[part].stimuli, {})[trial.name] = trial
        for name, trials in used.items():
            found += [f"{name}: {line}" for line in summarise_findings([*trials.values()])]
        if (weight := self.materials.heaviest_page or 0) > HEAVY_PAGE:
            found.append(
                f"At {SLOW_LINE / 1e6:g} Mbit/s, the heaviest page takes "
                f"{8 * weight / SLOW_LINE:.0f} s to load. Shorter or fewer sounds load sooner."
            )
        return found

    @cached_property
    def delivery(self) -> list[str]:
        """What becomes of the sounds on their way to a participant, in sentences."""
        materials, ceiling = self.materials, self.definition.loudness_ceiling
        limit = f"to stay under {ceiling:g} LUFS and full scale"
        if materials.gain:
            said = [f"Every sound is lowered by {-materials.gain:g} dB, {limit}."]
        elif materials.gain is None and self._is_lowered():
            said = [f"Loud trials are lowered one by one, {limit}, as release 1.0.0 stored them."]
        else:
            said = ["Sounds are played at the levels that their sets have."]
        if weight := materials.heaviest_page:
            size = f"{weight / 1e6:,.1f} MB" if weight >= 1e6 else f"{weight / 1e3:.0f} kB"
            said.append(f"The heaviest page weighs {size}.")
        return said

    def _is_lowered(self) -> bool:
        given = _files(self.materials.sets)
        trials = (trial for part in self.materials.parts.values() for trial in part.trials)
        return any(trial.files[0] not in given for trial in trials)

    def given(self) -> Iterator[tuple[str, Trial, Trial]]:
        """Each part's name and trials, as its set gave them and as they are heard."""
        for name, task in self.definition.parts.items():
            trials = {trial.name: trial for trial in self.materials.sets[task.stimuli].trials}
            for heard in self.materials.parts[name].trials:
                yield name, trials[heard.name], heard

    def names(self) -> list[object]:
        trials = ((name, trial) for name, _, trial in self.given())
        return [(part, t.name, [(s.name, s.condition) for s in t.stimuli]) for part, t in trials]

    def metrics(self) -> list[object]:
        """The values and directions that its sets gave. Real answers freeze these too."""
        values = [[each.metrics for each in trial.stimuli] for _, trial, _ in self.given()]
        return [values, [part.directions for part in self.materials.parts.values()]]

    def values_of(self, metric: str) -> dict[Spot, float]:
        """For each stimulus whose set gave it this metric."""
        stimuli = ((part, t.name, each) for part, _, t in self.given() for each in t.stimuli)
        return {(p, t, s.name): s.metrics[metric] for p, t, s in stimuli if metric in s.metrics}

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
        settings = without_sources(self.definition.meaning())
        frozen = self._included(but=("closing", "text")) & self.materials.media.keys()
        whole = [settings, heard, *sorted((path, self.materials.media[path]) for path in frozen)]
        return hashlib.sha256(json.dumps(whole, sort_keys=True).encode()).hexdigest()

    @property
    def dead_links(self) -> set[str]:
        """Pictures that 1.0.0 accepted in a text and never stored. They stay as they are."""
        return self._included() - self.materials.media.keys()

    def _included(self, but: Place = ()) -> set[str]:
        texts = (text for place, text, _ in media.texts(self.definition) if place != but)
        return {each.path for text in texts for each in media.included(text)}


@contextmanager
def blaming(place: Place) -> Iterator[None]:
    """Raise what goes wrong in the block as a mistake at this place in a definition."""
    try:
        yield
    except (EvalappError, MatcherError) as error:
        raise mistake(place, str(error)) from None


def without_sources(entry: dict) -> dict:
    """Where a stimulus set was found does not change what is heard."""
    pages = [without_sources(page) for page in entry.get("pages", [])]
    return entry | {"stimuli": None, "pages": pages}


def flat(values: Values) -> dict[Spot, float]:
    trials = ((part, *each) for part, trials in values.items() for each in trials.items())
    return {(part, trial, name): row[name] for part, trial, row in trials for name in row}


def nested(found: Mapping[Spot, float | None]) -> Values:
    values: Values = {}
    for (part, trial, stimulus), value in found.items():
        if value is not None:
            values.setdefault(part, {}).setdefault(trial, {})[stimulus] = value
    return values


def carried_over(
    added: dict[str, Any], old: Contents, new: Contents
) -> tuple[dict[str, Any], list[str]]:
    """A study's added metrics for the stimuli that a change leaves alone, and what it loses.

    A part that is new or renamed takes the values that its sounds had in another.
    """
    if not added:
        return {}, []
    before, after = _origins(old), _origins(new)
    kept, lost = {}, []
    for name, metric in added.items():
        had = {spot: value for spot, value in flat(metric["values"]).items() if spot in before}
        anywhere = {before[spot]: value for spot, value in had.items()}
        values = {
            spot: had.get(spot) if before.get(spot) == origin else anywhere.get(origin)
            for spot, origin in after.items()
        }
        values |= new.values_of(name)  # a reversed metric follows its set's own values
        if left := nested(values):
            kept[name] = metric | {"values": left}
        if count := len(anywhere.keys() - set(after.values())):
            fate = f"has lost {count:,} of its values" if left else "is deleted"
            lost.append(f"The added metric {name!r} {fate}, as their sounds changed or went.")
    return kept, lost


def _origins(contents: Contents) -> dict[Spot, tuple[str | None, ...]]:
    """What each stimulus was made from, by its part, trial and name. An anchor has no file."""
    origins: dict[Spot, tuple[str | None, ...]] = {}
    for part, given, heard in contents.given():
        files = {stimulus.name: stimulus.file for stimulus in given.stimuli}
        for name in (stimulus.name for stimulus in heard.stimuli):
            origins[part, given.name, name] = given.name, name, given.target, files.get(name)
    return origins
