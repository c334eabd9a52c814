"""Making a study's own copy of its sounds, as participants will hear them."""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

import matcher
from evalapp.errors import EvalappError
from evalapp.methods.base import Task
from evalapp.methods.page import Sound
from evalapp.sittings.plans import MOST_PAGES, PartPlanner, make_plan
from evalapp.studies import huggins
from evalapp.studies.contents import Contents, Materials
from evalapp.studies.definition import Definition, Place
from evalapp.studies.steps import Headphones
from matcher import MatcherError
from matcher.common.errors import suggest
from matcher.common.settings import mistake
from matcher.sets.manifest import Manifest, Stimulus, Trial
from matcher.sound.loudness import gain_to

Locate = Callable[[str], tuple[Manifest, Path]]  # a part's `stimuli` to its set and its folder
Sounds = dict[str, tuple[np.ndarray, int]]  # samples and their rate, by file


def in_folder(folder: Path) -> Locate:
    """Find stimulus sets by their paths from a folder."""
    return lambda path: (matcher.read_manifest(folder / path), folder / path)


def gather_materials(definition: Definition, locate: Locate, sounds: Path) -> Materials:
    """Write all that a study plays to `sounds`, and check that its parts fit their sets.

    Mistakes are raised as InvalidSettings, at the part that they concern.
    """
    shelf = _Shelf(sounds, definition.loudness_ceiling)
    sets: dict[str, Manifest] = {}
    parts: dict[str, Manifest] = {}
    for name, task in definition.parts.items():
        with _blaming((*definition.places[name], "stimuli")):
            if task.stimuli not in sets:
                sets[task.stimuli] = shelf.copy_set(*locate(task.stimuli))
        with _blaming(definition.places[name]):
            trials = [shelf.as_heard(trial, task) for trial in _chosen(task, sets[task.stimuli])]
            parts[name] = Manifest(trials=trials, selection=sets[task.stimuli].selection)
            _check_fit(name, task, parts[name])
    checked = any(isinstance(step, Headphones) for step in definition.steps.values())
    noises = shelf.noises() if checked else []
    materials = Materials(sets=sets, parts=parts, noises=noises, loudest=shelf.loudest())
    with _blaming(("pages",)):
        if len(make_plan(Contents(definition, materials), 0)) > MOST_PAGES:
            raise EvalappError(f"a sitting has over {MOST_PAGES:,} pages; set trials_per_sitting")
    return materials


@contextmanager
def _blaming(place: Place) -> Iterator[None]:
    try:
        yield
    except (EvalappError, MatcherError) as error:
        raise mistake(place, str(error)) from None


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


class _Shelf:
    """Writes sounds under the hash of their content, with no metadata to give them away."""

    def __init__(self, folder: Path, ceiling: float) -> None:
        self.folder, self.ceiling = folder, ceiling
        self.heard: dict[str, float] = {}  # the loudness of each file that participants hear

    def copy_set(self, manifest: Manifest, folder: Path) -> Manifest:
        trials = []
        for trial in manifest.trials:
            sounds = {file: matcher.read_sound(folder / file) for file in trial.files}
            bits = _bits([folder / file for file in sounds])
            trials.append(_with_files(trial, self._store_together(sounds, _headroom(sounds), bits)))
        return manifest.model_copy(update={"trials": trials})

    def as_heard(self, trial: Trial, task: Task) -> Trial:
        """The trial with the method's own stimuli, lowered whole if it is above the ceiling."""
        sounds = {file: matcher.read_sound(self.folder / file) for file in trial.files}
        bits = _bits([self.folder / file for file in sounds])
        if trial.target:
            trial = _with_processed(trial, task, sounds[trial.target], sounds)
        levels = {file: _loudness(*sound) for file, sound in sounds.items()}
        decibels = min(_floored(self.ceiling - max(levels.values())), _headroom(sounds))
        stored = self._store_together(sounds, decibels, bits)
        self.heard |= {stored[file]: level + decibels for file, level in levels.items()}
        return _with_files(trial, stored)

    def noises(self) -> list[Sound]:
        """Quieter than the loudest sound, since noise is harsher than its loudness suggests."""
        runs = list(huggins.noises())
        level = round(max(*self.heard.values(), -60) - 3)
        gain = round(gain_to(level, runs[0][1], huggins.RATE), 4)
        return [
            Sound(name=str(tone), file=self._store(gain * samples, huggins.RATE, 16))
            for tone, samples in runs
        ]

    def loudest(self) -> str:
        return max(self.heard, key=self.heard.__getitem__)

    def _store_together(self, sounds: Sounds, decibels: float, bits: int) -> dict[str, str]:
        gain = 10 ** (decibels / 20)
        return {file: self._store(gain * x, rate, bits) for file, (x, rate) in sounds.items()}

    def _store(self, samples: np.ndarray, rate: int, bits: int) -> str:
        wav = io.BytesIO()
        matcher.write_sound(wav, samples, rate, bits)
        path = self.folder / sound_name(wav.getvalue())
        path.write_bytes(wav.getvalue())
        return path.name


def sound_name(wav: bytes) -> str:
    return f"{hashlib.sha256(wav).hexdigest()[:32]}.wav"


def _headroom(sounds: Sounds) -> float:
    """The gain in decibels, at most 0, at which none of the sounds clips."""
    return _floored(-20 * np.log10(max(np.abs(x).max(initial=1.0) for x, _ in sounds.values())))


def _floored(decibels: float) -> float:
    """Down to a tenth of a decibel, so that every machine stores the same samples."""
    return float(np.floor(10 * decibels) / 10)


def _loudness(samples: np.ndarray, rate: int) -> float:
    """As heard: a mono sound goes to both ears, where it is 3 LU louder than in one."""
    return matcher.loudness(samples[:, :2] if samples.shape[1] > 1 else samples[:, [0, 0]], rate)


def _bits(paths: list[Path]) -> int:
    """One depth for a whole trial, or a file's size would single it out."""
    deep = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")
    return 24 if any(soundfile.info(path).subtype in deep for path in paths) else 16


def _with_processed(
    trial: Trial, task: Task, target: tuple[np.ndarray, int], sounds: Sounds
) -> Trial:
    """Add the stimuli that the method makes to the trial, and their samples to `sounds`."""
    samples, rate = target
    stimuli = list(trial.stimuli)
    for name, process in task.processors().items():
        if name not in (stimulus.name for stimulus in stimuli):
            sounds[name] = process(samples, rate), rate
            metrics = matcher.measure(matcher.as_mono(*target), matcher.as_mono(*sounds[name]))
            stimuli.append(Stimulus(name=name, file=name, metrics=metrics))
    return trial.model_copy(update={"stimuli": stimuli})


def _with_files(trial: Trial, stored: dict[str, str]) -> Trial:
    stimuli = [s.model_copy(update={"file": stored[s.file]}) for s in trial.stimuli]
    target = stored[trial.target] if trial.target else None
    return trial.model_copy(update={"target": target, "stimuli": stimuli})
