"""Bringing the files of imported trials to one rate and level, and measuring them."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from matcher.common.errors import MatcherError, SoundError
from matcher.common.files import distinct, safe_name
from matcher.common.progress import Progress
from matcher.common.workers import Share, run_all
from matcher.sets.checks import Facts, check_trial, examine, flat_peaks
from matcher.sets.importing.plan import MAX_RATE, ImportPlan, SourceTrial
from matcher.sets.levels import LEVELS, Level, bit_depth, trial_gains
from matcher.sets.manifest import SET_FILES, Failure, Manifest, Selection, Stimulus, Trial, gather
from matcher.sets.pictures import draw
from matcher.sound import RATE, audio
from matcher.sound.metrics import METRICS, Measurer

MAX_HOURS = 10
# Left, right, centre, low frequencies and two surrounds, to stereo (ITU-R BS.775).
FOLD_DOWN = np.array([[1, 0], [0, 1], [0.7071, 0.7071], [0, 0], [0.7071, 0], [0, 0.7071]])


def read_headers(paths: Iterable[Path]) -> tuple[int, int]:
    """The sample rate and depth that lose nothing of any file. Too much sound is refused."""
    rate, subtypes, seconds = RATE, set(), 0.0
    for path in paths:
        with suppress(SoundError), audio.open_sound(path, "") as file:  # reported when it is read
            audio.check_length(file.frames, file.samplerate, "")
            rate, seconds = max(rate, file.samplerate), seconds + file.frames / file.samplerate
            subtypes.add(file.subtype)
        if seconds > MAX_HOURS * 3600:
            raise MatcherError(f"the sounds last more than the limit of {MAX_HOURS} hours")
    return min(rate, MAX_RATE), bit_depth(subtypes)


class Conversion:
    """Writes a plan's trials into `folder`."""

    def __init__(self, plan: ImportPlan, folder: Path, levels: str, rate: int | None) -> None:
        trials = plan.trials
        apart = distinct(trial.name for trial in trials)
        self.trials = [replace(each, name=name) for each, name in zip(trials, apart, strict=True)]
        self.names, self.folder, self.levels = plan.names, folder, levels
        highest, self.bits = read_headers(path for trial in trials for path in trial.paths)
        self.rate = rate or highest

    def run(self, workers: int | None, progress: Progress | None) -> Manifest:
        folders = distinct((safe_name(trial.name) for trial in self.trials), taken=SET_FILES)
        items = list(zip(self.trials, folders, strict=True))
        outcomes = run_all(
            self._trial, items, workers=workers, in_threads=True, progress=progress, noun="trials"
        )
        description = f"Sounds made elsewhere, {LEVELS[self.levels]}."
        selection = Selection(method="imported", levels=self.levels, description=description)
        return gather([outcome for each in outcomes for outcome in each], selection)

    def _trial(self, item: tuple[SourceTrial, str], share: Share) -> list[Trial | Failure]:
        trial, folder = item
        failures: list[Trial | Failure] = []
        levels, notes = {}, []
        for path in dict.fromkeys(trial.paths):
            share.report(0.0)
            try:
                samples, changes, _ = self._load(path)
            except SoundError as error:
                lost = f" (so trial {trial.name!r} is left out)" if path == trial.target else ""
                failures.append(Failure(name=trial.name, cause=f"{error}{lost}"))
            else:
                levels[path] = Level.of(samples, self.rate)
                notes += changes
        if trial.target and trial.target not in levels:
            return failures
        sounds = [sound for sound in trial.sounds if sound.path in levels]
        if not sounds:
            empty = Failure(name=trial.name, cause=f"{trial.name}: there is no sound to judge")
            return failures or [empty]
        lead = levels[trial.target] if trial.target else None
        gains, lowered = trial_gains(list(levels.values()), self.levels, target=lead)
        gain_of = dict(zip(levels, gains, strict=True))
        made = self._written(replace(trial, sounds=sounds), folder, gain_of, share)
        made.preparation = notes + lowered
        return [*failures, made]

    def _load(self, path: Path) -> tuple[np.ndarray, list[str], np.ndarray]:
        """The samples for the set, what was done to get them, and the file's own."""
        name = self.names[path]
        source, rate = audio.read_sound(path, name=name)
        audio.check_audible(samples := source, rate, name)
        notes = [f"resampled {name} from {rate} Hz"] if rate != self.rate else []
        if (channels := samples.shape[1]) > 2:
            notes.append(f"mixed {name} down from {channels} channels")
            samples = samples @ FOLD_DOWN if channels == 6 else samples.mean(axis=1, keepdims=True)
        samples = audio.resample(samples, rate, self.rate)
        audio.check_audible(samples, self.rate, name)  # mixing and resampling can leave nothing
        return samples, notes, source

    def _written(
        self, trial: SourceTrial, folder: str, gains: dict[Path, float], share: Share
    ) -> Trial:
        def write(path: Path, stem: str, behind: np.ndarray | None) -> tuple[np.ndarray, Facts]:
            samples, _, source = self._load(path)
            samples = audio.quantise(gains[path] * samples, self.bits)
            with (self.folder / folder / f"{stem}.wav").open("wb") as file:
                audio.write_sound(file, samples, self.rate, self.bits)
            mono = audio.as_mono(samples, self.rate)
            for name, picture in draw(stem, mono, behind).items():
                (self.folder / folder / name).write_bytes(picture)
            # Resampling hides flat peaks, and a gain turns a quiet file's rounding into some.
            return mono, replace(examine(samples, self.rate), clipped=flat_peaks(source))

        (self.folder / folder).mkdir()
        target, of_target = write(trial.target, "target", None) if trial.target else (None, None)
        measurer = Measurer(target, facets=True) if target is not None and target.any() else None
        names = distinct(sound.name for sound in trial.sounds)
        stems = distinct(map(safe_name, names), taken=["target"])
        stimuli: list[Stimulus] = []
        facts = {}
        for sound, name, stem in zip(trial.sounds, names, stems, strict=True):
            share.report(len(stimuli) / len(names))
            heard, facts[name] = write(sound.path, stem, target)
            own = {own_name(key): value for key, value in sound.metrics.items()}
            metrics = measurer(heard) | own if measurer else own
            file = f"{folder}/{stem}.wav"
            stimuli.append(
                Stimulus(name=name, file=file, condition=sound.condition, metrics=metrics)
            )
        return Trial(
            name=trial.name,
            target=f"{folder}/target.wav" if trial.target else None,
            stimuli=stimuli,
            credit=trial.credit,
            licence=trial.licence,
            findings=check_trial(of_target, facts),
        )


def own_name(metric: str) -> str:
    """A built-in metric's name always means our own measurement, so a namesake is renamed."""
    return f"own_{metric}" if metric in METRICS else metric
