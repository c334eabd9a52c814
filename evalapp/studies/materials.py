"""Making a study's own copy of its sounds, as participants will hear them.

A design is first checked against its sets' manifests, which opens no sound. Then only what has
changed is done: a trial is copied again if its files have, measured again if its sounds or anchors
have, and written again if those or the study's gain have.
"""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
import soundfile

import matcher
from evalapp.errors import EvalappError
from evalapp.methods.base import Task
from evalapp.methods.page import Page, Sound
from evalapp.sittings.plans import MOST_PAGES, PartPlanner, make_plan
from evalapp.storage.folder import data_folder
from evalapp.studies import huggins, media, sounds
from evalapp.studies.contents import Contents, Level, Materials, Source, blaming
from evalapp.studies.definition import Definition
from evalapp.studies.steps import Headphones
from matcher.common.errors import suggest
from matcher.common.files import inside
from matcher.common.progress import Progress
from matcher.common.settings import mistake
from matcher.sets.checks import check_set
from matcher.sets.levels import bit_depth, heard_loudness, lowering
from matcher.sets.manifest import MANIFEST, Manifest, Stimulus, Trial
from matcher.sound.loudness import gain_to

Locate = Callable[[str], tuple[Manifest, Path]]  # a part's `stimuli` to its set and its folder
Sounds = dict[str, tuple[np.ndarray, int]]  # samples and their rate, by file
Each = TypeVar("Each")

SILENT = -100.0  # LUFS, in place of minus infinity


def in_folder(folder: Path) -> Locate:
    """Find stimulus sets by their paths from a folder."""
    return lambda path: (matcher.read_manifest(folder / path), folder / path)


class Shelf:
    """The stored sounds, and a folder of new ones that join them only if all goes well."""

    def __init__(self, staged: Path) -> None:
        self.staged, self.stored = staged, sounds.stored()

    def path(self, file: str) -> Path:
        return (data_folder().sounds if file in self.stored else self.staged) / file

    def put(self, content: bytes, suffix: str = ".wav") -> str:
        file = sounds.sound_name(content, suffix)
        if file not in self.stored:
            self.path(file).write_bytes(content)
        return file

    def put_sound(self, samples: np.ndarray, rate: int, bits: int) -> str:
        """As a WAV file with no metadata to give it away."""
        wav = io.BytesIO()
        matcher.write_sound(wav, samples, rate, bits)
        return self.put(wav.getvalue())

    def put_together(self, together: Sounds, decibels: float, bits: int) -> dict[str, str]:
        gain = 10 ** (decibels / 20)
        return {key: self.put_sound(gain * x, rate, bits) for key, (x, rate) in together.items()}

    def compress(self, file: str) -> None:
        """Give a sound its FLAC file, unless it has one or has more channels than FLAC holds."""
        if (name := sounds.flac_name(file)) in self.stored:
            return
        flac = io.BytesIO()
        with suppress(soundfile.SoundFileError), soundfile.SoundFile(self.path(file)) as wav:
            soundfile.write(
                flac, wav.read(dtype="int32"), wav.samplerate, wav.subtype, None, "FLAC"
            )
            self.path(name).write_bytes(flac.getvalue())

    def weight(self, file: str) -> int:
        """The bytes in which a sound is sent."""
        flac = self.path(sounds.flac_name(file))
        return (flac if flac.exists() else self.path(file)).stat().st_size


@dataclass(frozen=True)
class _Use:
    """A part's use of one trial of a set that has been copied."""

    trial: Trial
    task: Task
    lowered: float  # decibels, when it was copied

    @cached_property
    def added(self) -> list[str]:
        """The stimuli that the method makes from the target, such as anchors."""
        given = {stimulus.name for stimulus in self.trial.stimuli}
        return [name for name in self.task.processors() if self.trial.target and name not in given]

    @cached_property
    def key(self) -> str:
        """Equal for two uses that sound the same at the same gain."""
        return _digest([bool(self.trial.target), self.trial.files, self.added, self.lowered])

    def as_heard(self, files: list[str], metrics: list[dict[str, float]]) -> Trial:
        """The trial with the added stimuli and their metrics, and with these files in order."""
        added = zip(self.added, metrics, strict=True)
        stimuli = [Stimulus(name=name, file=name, metrics=values) for name, values in added]
        return _with_files(self.trial, [*self.trial.stimuli, *stimuli], files)


class Gathering:
    """The materials of one design. Mistakes are InvalidSettings, at the part that they concern.

    `earlier` is the study as it stands, if the design is to replace one. The files that its texts
    include are looked for in the folder `beside`, and then among those of `earlier`.
    """

    def __init__(
        self,
        definition: Definition,
        locate: Locate,
        shelf: Shelf,
        earlier: Contents | None = None,
        beside: Path | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.definition, self.shelf, self.progress = definition, shelf, progress
        self.earlier = earlier or Contents(definition, Materials(sets={}, parts={}, loudest=""))
        self.found: dict[str, tuple[Manifest, Path]] = {}
        for name, task in definition.parts.items():
            with blaming((*definition.places[name], "stimuli")):
                if task.stimuli not in self.found:
                    self.found[task.stimuli] = locate(task.stimuli)
        self.outline = self._outline()
        self.included = media.wanted(definition, but=earlier.dead_links if earlier else ())
        self.media_files = {path: self._find(path, beside) for path in self.included}

    def _find(self, path: str, beside: Path | None) -> Path:
        if beside and (file := beside / str(inside(path))).is_file():
            return file
        if (kept := self.earlier.materials.given_media.get(path)) in self.shelf.stored:
            return self.shelf.path(str(kept))
        cause = f"there is no file {path!r}; put it beside the study file, or add it in the builder"
        raise mistake(self.included[path][0], cause)

    def _outline(self) -> Contents:
        """The study as the manifests describe it, checked for whatever would fail in a sitting."""
        sets = {name: manifest for name, (manifest, _) in self.found.items()}
        parts = {}
        for name, task in self.definition.parts.items():
            with blaming(self.definition.places[name]):
                uses = [_Use(trial, task, 0) for trial in _chosen(task, sets[task.stimuli])]
                trials = [u.as_heard(u.trial.files + u.added, [{}] * len(u.added)) for u in uses]
                parts[name] = _part(sets[task.stimuli], trials)
                _check_fit(name, task, parts[name])
        noises = [Sound(name="1", file="")]
        outline = Contents(
            self.definition, Materials(sets=sets, parts=parts, noises=noises, loudest="")
        )
        with blaming(("pages",)):
            if any(len(plan) > MOST_PAGES for plan in group_plans(outline)):
                raise EvalappError(
                    f"a sitting has over {MOST_PAGES:,} pages; set trials_per_sitting"
                )
        return outline

    def finish(self) -> Contents:
        """Put on the shelf all that the study plays."""
        made = Materials(sets={}, parts={}, loudest="")
        for name, task in self.definition.parts.items():
            with blaming((*self.definition.places[name], "stimuli")):
                if task.stimuli not in made.sets:
                    made.sets[task.stimuli], made.sources[task.stimuli] = self._copy(task.stimuli)
        self._add_parts(made)
        self._check_pools(made)
        if any(isinstance(step, Headphones) for step in self.definition.steps.values()):
            made.noises = self._noises(made.loudest)
        for path, (place, inclusion) in self.included.items():
            with blaming(place):
                add = self._example if inclusion.is_sound else self._picture
                made.given_media[path], made.media[path] = add(path, made)
        for file in self._counting(sorted(made.heard()), "Compressing"):
            self.shelf.compress(file)
        made.heaviest_page = self._heaviest_page(made)
        return Contents(self.definition, made)

    def _check_pools(self, made: Materials) -> None:
        """A report knows a sound by its part, trial and name, so those must mean one sound."""
        seen: dict[tuple[str, str, str], object] = {}
        for name, task in self.definition.parts.items():
            for trial in made.parts[name].trials:
                for each in trial.stimuli:
                    key = task.report_as or name, trial.name, each.name
                    facts = each.condition, each.metrics
                    if seen.setdefault(key, facts) != facts:
                        raise mistake(
                            (*self.definition.places[name], "report_as"),
                            f"{trial.name!r}, {each.name!r} is another sound in an earlier part of "
                            "that name; give the trials different names",
                        )

    def _copy(self, name: str) -> tuple[Manifest, Source]:
        (manifest, folder), had = self.found[name], self.earlier.materials
        if folder == data_folder().sounds:
            return manifest, had.sources.get(name, Source())
        copies = {
            its.stamps.get(trial.name): (trial, its.lowered.get(trial.name, 0.0))
            for kept, its in had.sources.items()
            for trial in had.sets[kept].trials
            if self._has(trial)
        }
        source, trials = Source(made_at=(folder / MANIFEST).stat().st_mtime_ns), []
        for trial in self._counting(manifest.trials, "Copying and checking"):
            stamp = source.stamps[trial.name] = _stamp(trial, folder)
            copy, lowered = copies.get(stamp) or self._copy_trial(trial, folder)
            if trial.findings is None:
                trial.findings = copy.findings
            if lowered:
                source.lowered[trial.name] = lowered
            trials.append(_with_files(trial, trial.stimuli, copy.files))
        return manifest.model_copy(update={"trials": trials}), source

    def _copy_trial(self, trial: Trial, folder: Path) -> tuple[Trial, float]:
        together, bits = _read({file: folder / file for file in trial.files})
        check_set(Manifest(trials=[trial]), folder)  # unless its set has done that
        lowered = _headroom(together)
        stored = self.shelf.put_together(together, lowered, bits)
        return _with_files(trial, trial.stimuli, [stored[file] for file in trial.files]), lowered

    def _add_parts(self, made: Materials) -> None:
        had, ceiling = self.earlier.materials, self.definition.loudness_ceiling
        uses = _uses(self.definition, made)
        wanted = {use.key: use for part in uses.values() for use in part}
        # A study stored without its sources has the ones that were just read.
        known = had.model_copy(update={"sources": made.sources | had.sources})
        before = _uses(self.earlier.definition, known) if had.parts else {}
        keys = {(name, use.trial.name): use.key for name, part in before.items() for use in part}
        trials = ((name, trial) for name, part in had.parts.items() for trial in part.trials)
        heard = {keys[name, trial.name]: trial for name, trial in trials if self._has(trial)}
        if heard.keys() == wanted.keys() and ceiling == self.earlier.definition.loudness_ceiling:
            made.gain, made.levels, made.loudest = had.gain, had.levels, had.loudest
        else:
            levels = made.levels = {
                use.key: had.levels.get(use.key) or self._measure(use)
                for use in self._counting(list(wanted.values()), "Measuring")
            }
            loudest = max(levels, key=lambda key: levels[key].loudness)
            room = min(level.headroom for level in levels.values())
            made.gain = min(lowering([np.zeros(1)], ceiling - levels[loudest].loudness), room)
            for use in self._counting(list(wanted.values()), "Setting levels"):
                if use.key not in heard or made.gain != had.gain:
                    heard[use.key] = self._hear(use, made.gain)
            made.loudest = heard[loudest].files[levels[loudest].place]
        for name, part in uses.items():
            source = made.sets[self.definition.parts[name].stimuli]
            made.parts[name] = _part(source, [_like(use, heard[use.key]) for use in part])

    def _measure(self, use: _Use) -> Level:
        """The trial's levels as its set had them."""
        together, _ = self._sounds_of(use)
        levels = [_loudness(*together[file]) for file in use.trial.files + use.added]
        return Level(
            loudness=round(max(levels) - use.lowered, 4),
            place=levels.index(max(levels)),
            headroom=round(_headroom(together) + use.lowered, 1),
        )

    def _hear(self, use: _Use, gain: float) -> Trial:
        if not (decibels := round(gain - use.lowered, 1)) and not use.added:
            return use.trial
        together, bits = self._sounds_of(use)
        stored = self.shelf.put_together(together, decibels, bits)
        mono = [matcher.as_mono(*together[file]) for file in use.trial.files[:1] + use.added]
        metrics = [matcher.measure(mono[0], sound, facets=True) for sound in mono[1:]]
        return use.as_heard([stored[file] for file in use.trial.files + use.added], metrics)

    def _sounds_of(self, use: _Use) -> tuple[Sounds, int]:
        together, bits = _read({file: self.shelf.path(file) for file in use.trial.files})
        target, rate = together[use.trial.files[0]]
        processors = use.task.processors()
        return together | {name: (processors[name](target, rate), rate) for name in use.added}, bits

    def _noises(self, loudest: str) -> list[Sound]:
        """Quieter than the loudest sound, since noise is harsher than its loudness suggests."""
        had = self.earlier.materials
        if had.noises and had.loudest == loudest and had.heard() <= self.shelf.stored:
            return had.noises
        runs = list(huggins.noises())
        level = round(max(_loudness(*matcher.read_sound(self.shelf.path(loudest))), -60) - 3)
        gain = round(gain_to(level, runs[0][1], huggins.RATE), 4)
        return [
            Sound(name=str(tone), file=self.shelf.put_sound(gain * samples, huggins.RATE, 16))
            for tone, samples in runs
        ]

    def _picture(self, path: str, made: Materials) -> tuple[str, str]:
        with self.media_files[path].open("rb") as file:
            content = file.read(media.PICTURE_BYTES + 1)
        try:
            stored = self.shelf.put(content, media.picture_suffix(content))
        except EvalappError as error:
            raise EvalappError(f"{path}: {error}") from None
        return stored, stored

    def _example(self, path: str, made: Materials) -> tuple[str, str]:
        """At the study's gain, but never louder than the sound by which the volume was set."""
        samples, rate = matcher.read_sound(self.media_files[path], name=path)
        given = self.shelf.put_sound(10 ** (lowering([samples]) / 20) * samples, rate, 24)
        samples, rate = matcher.read_sound(self.shelf.path(given))
        room = _loudness(*matcher.read_sound(self.shelf.path(made.loudest)))
        decibels = min(made.gain or 0.0, lowering([samples], room - _loudness(samples, rate)))
        return given, self.shelf.put_sound(10 ** (decibels / 20) * samples, rate, 24)

    def _heaviest_page(self, made: Materials) -> int:
        """Each sound of a page is sent in as many bytes as the largest."""
        weights = {file: self.shelf.weight(file) for file in made.heard()}
        plans = group_plans(Contents(self.definition, made))  # for the pages that are not trials
        pages = [list(page.playable.values()) for plan in plans for page in plan]
        for name, task in self.definition.parts.items():
            for item in (item for trial in made.parts[name].trials for item in task.items(trial)):
                shown = task.arrange(item, list(range(len(item.sounds))), 0)
                pages.append(list(filter(None, [shown["target"], *shown["sounds"]])))
        return max(len(page) * max(weights[s.file] for s in page) for page in pages if page)

    def _has(self, trial: Trial) -> bool:
        return self.shelf.stored.issuperset(trial.files)

    def _counting(self, work: list[Each], doing: str) -> Iterator[Each]:
        for done, each in enumerate(work):
            if self.progress:
                self.progress(done, len(work), doing)
            yield each


def group_plans(contents: Contents) -> Iterator[list[Page]]:
    """A sitting's plan for each group, which between them have every page of the design."""
    return (make_plan(contents, slot) for slot in range(len(contents.definition.groups) or 1))


def _chosen(task: Task, manifest: Manifest) -> list[Trial]:
    trials = {trial.name: trial for trial in manifest.trials}
    names = dict.fromkeys([*(task.trials or trials), *task.practice_trials])
    for name in names:
        if name not in trials:
            raise EvalappError(f"the set has no trial {name!r}; {suggest(name, trials)}")
    return [trials[name] for name in names]


def _check_fit(name: str, task: Task, manifest: Manifest) -> None:
    """Find now what would fail in any sitting, whichever trials it is dealt."""
    scored = [trial for trial in manifest.trials if trial.name not in task.practice_trials]
    for trial in scored if task.catch_trials else []:
        for item in task.items(trial):
            task.catch(item, trial)
    sizes = sorted(len(task.items(trial)) for trial in scored)
    fewest = sum(sizes[: task.trials_per_sitting])
    if scored and task.repeats > fewest:
        raise EvalappError(f"cannot repeat {task.repeats} pages: a sitting may have only {fewest}")
    PartPlanner(name, task, manifest, 0, "").pages()


def _uses(definition: Definition, materials: Materials) -> dict[str, list[_Use]]:
    uses = {}
    for name, task in definition.parts.items():
        lowered = materials.sources.get(task.stimuli, Source()).lowered
        trials = _chosen(task, materials.sets[task.stimuli])
        uses[name] = [_Use(trial, task, lowered.get(trial.name, 0.0)) for trial in trials]
    return uses


def _like(use: _Use, heard: Trial) -> Trial:
    """The use's own names and metrics, with the sounds of a trial that was heard alike."""
    added = heard.stimuli[len(use.trial.stimuli) :]
    return use.as_heard(heard.files, [stimulus.metrics for stimulus in added])


def _part(manifest: Manifest, trials: list[Trial]) -> Manifest:
    return manifest.model_copy(update={"trials": trials, "recipe": None, "failures": []})


def _with_files(trial: Trial, stimuli: list[Stimulus], files: list[str]) -> Trial:
    """`files` are in the order of `Trial.files`."""
    pairs = zip(stimuli, files[bool(trial.target) :], strict=True)
    stimuli = [stimulus.model_copy(update={"file": file}) for stimulus, file in pairs]
    return trial.model_copy(update={"target": trial.target and files[0], "stimuli": stimuli})


def _stamp(trial: Trial, folder: Path) -> str:
    """Says cheaply that a trial's files are as they were. If it differs, their sounds decide."""
    facts: list[object] = [bool(trial.target), [stimulus.name for stimulus in trial.stimuli]]
    for file in trial.files:
        with suppress(OSError):  # reading it will say what is wrong
            status = (folder / file).stat()
            facts.append((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return _digest(facts)


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _read(paths: dict[str, Path]) -> tuple[Sounds, int]:
    """A trial's sounds, and one depth for them all, or a file's size would single it out."""
    together = {file: matcher.read_sound(path) for file, path in paths.items()}
    return together, bit_depth(soundfile.info(path).subtype for path in paths.values())


def _headroom(together: Sounds) -> float:
    return lowering(samples for samples, _ in together.values())


def _loudness(samples: np.ndarray, rate: int) -> float:
    return max(heard_loudness(samples, rate), SILENT)
