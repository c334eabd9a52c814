"""Bringing the files of imported trials to one rate and level, and measuring them."""

from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
from joblib import cpu_count

from matcher.common.errors import MatcherError, SettingError, SoundError, one_of
from matcher.common.files import distinct, printable, safe_name
from matcher.common.progress import PULSE, Progress
from matcher.sets.importing.sources import SourceSound, SourceTrial
from matcher.sets.manifest import SET_FILES, Failure, Manifest, Selection, Stimulus, Trial, gather
from matcher.sets.pictures import draw
from matcher.sound import RATE, audio
from matcher.sound.loudness import LOUDNESS, describe_lowering, gain_to, headroom
from matcher.sound.metrics import METRICS, measure

LEVELS = {
    "relative": "with one gain for each trial, so that levels within it are as they were",
    "equal": "each as loud as its target",
    "as-is": "at the levels of their files",
}
MAX_RATE = 96_000
MAX_HOURS = 10
FINE_SUBTYPES = ("PCM_24", "PCM_32", "FLOAT", "DOUBLE")
# Left, right, centre, low frequencies and two surrounds, to stereo (ITU-R BS.775).
FOLD_DOWN = np.array([[1, 0], [0, 1], [0.7071, 0.7071], [0, 0], [0.7071, 0], [0, 0.7071]])


class _Survey(NamedTuple):
    """What setting a trial's levels needs of a file, so that its samples need not be kept."""

    peak: float
    channels: int
    gain: float  # to the set's loudness
    notes: list[str]


class Conversion:
    """Writes trials into `folder`. Messages name files by their paths from `root`."""

    def __init__(
        self,
        trials: Sequence[SourceTrial],
        folder: Path,
        root: Path | None,
        levels: str,
        rate: int | None,
    ) -> None:
        levels = one_of("choice of levels", levels, LEVELS)
        if rate is not None and not 8000 <= rate <= MAX_RATE:
            raise SettingError(f"rate must be from 8000 to {MAX_RATE} Hz, not {rate}")
        names = distinct(trial.name for trial in trials)
        self.trials = [replace(each, name=name) for each, name in zip(trials, names, strict=True)]
        self.folder, self.root, self.levels = folder, root, levels
        highest, self.bits = self._read_headers()
        self.rate = rate or min(highest, MAX_RATE)
        self.stopped = Event()

    def _read_headers(self) -> tuple[int, int]:
        """The sample rate and depth that lose nothing of any file."""
        rate, bits, seconds = RATE, 16, 0.0
        for path in (path for trial in self.trials for path in trial.paths):
            with (
                suppress(SoundError),
                audio.open_sound(path, "") as file,
            ):  # reported with its trial
                audio.check_length(file.frames, file.samplerate, "")
                rate, seconds = max(rate, file.samplerate), seconds + file.frames / file.samplerate
                bits = 24 if file.subtype in FINE_SUBTYPES else bits
            if seconds > MAX_HOURS * 3600:
                raise MatcherError(f"the sounds last more than the limit of {MAX_HOURS} hours")
        return rate, bits

    def run(self, workers: int | None, progress: Progress | None) -> Manifest:
        folders = distinct((safe_name(trial.name) for trial in self.trials), taken=SET_FILES)
        total = len(folders)
        with ThreadPoolExecutor(workers or cpu_count()) as pool:
            futures = [
                pool.submit(self._trial, *each) for each in zip(self.trials, folders, strict=True)
            ]
            try:
                waiting = set(futures)
                while waiting:
                    waiting = wait(waiting, PULSE).not_done
                    if progress:
                        done = total - len(waiting)
                        progress(done, total, f"{done} of {total} trials")
            finally:
                self.stopped.set()
        description = f"Sounds made elsewhere, {LEVELS[self.levels]}."
        selection = Selection(method="imported", levels=self.levels, description=description)
        return gather([outcome for future in futures for outcome in future.result()], selection)

    def _trial(self, trial: SourceTrial, folder: str) -> list[Trial | Failure]:
        failures: list[Trial | Failure] = []
        surveys = {}
        for path in dict.fromkeys(trial.paths):
            try:
                surveys[path] = self._survey(path)
            except SoundError as error:
                lost = f" (so trial {trial.name!r} is left out)" if path == trial.target else ""
                failures.append(Failure(name=trial.name, cause=f"{error}{lost}"))
        if trial.target and trial.target not in surveys:
            return failures
        sounds = [sound for sound in trial.sounds if sound.path in surveys]
        if not sounds:
            empty = Failure(name=trial.name, cause=f"{trial.name}: there is no sound to judge")
            return failures or [empty]
        return [*failures, self._written(replace(trial, sounds=sounds), folder, surveys)]

    def _survey(self, path: Path) -> _Survey:
        samples, notes = self._load(path)
        gain = 1.0 if self.levels == "as-is" else gain_to(LOUDNESS, samples, self.rate)
        return _Survey(audio.peak(samples), samples.shape[1], gain, notes)

    def _load(self, path: Path) -> tuple[np.ndarray, list[str]]:
        if self.stopped.is_set():
            raise CancelledError
        under_root = self.root and path.is_relative_to(self.root)
        name = printable(
            (path.relative_to(self.root) if self.root and under_root else path).as_posix()
        )
        samples, rate = audio.read_sound(path, name=name)
        audio.check_audible(samples, rate, name)
        notes = [f"resampled {name} from {rate} Hz"] if rate != self.rate else []
        if (channels := samples.shape[1]) > 2:
            notes.append(f"mixed {name} down from {channels} channels")
            samples = samples @ FOLD_DOWN if channels == 6 else samples.mean(axis=1, keepdims=True)
        samples = audio.resample(samples, rate, self.rate)
        audio.check_audible(samples, self.rate, name)  # mixing and resampling can leave nothing
        return samples, notes

    def _gains(self, trial: SourceTrial, surveys: dict[Path, _Survey]) -> dict[Path, float]:
        lead = (
            surveys[trial.target] if trial.target else min(surveys.values(), key=lambda s: s.gain)
        )
        if self.levels != "equal":
            return dict.fromkeys(surveys, lead.gain)
        # The standard counts a mono sound once, but it is heard in both ears.
        return {path: s.gain * (s.channels / lead.channels) ** 0.5 for path, s in surveys.items()}

    def _written(self, trial: SourceTrial, folder: str, surveys: dict[Path, _Survey]) -> Trial:
        gains = self._gains(trial, surveys)
        peaks = [gains[path] * survey.peak for path, survey in surveys.items()]
        lowered = 1.0 if self.levels == "as-is" and max(peaks) <= 1 else headroom(peaks)

        def write(path: Path, stem: str, target: np.ndarray | None) -> np.ndarray:
            samples = audio.quantise(gains[path] * lowered * self._load(path)[0], self.bits)
            audio.write_sound(self.folder / folder / f"{stem}.wav", samples, self.rate, self.bits)
            mono = audio.as_mono(samples, self.rate)
            for name, picture in draw(stem, mono, target).items():
                (self.folder / folder / name).write_bytes(picture)
            return mono

        target = write(trial.target, "target", None) if trial.target else None
        names = distinct(sound.name for sound in trial.sounds)
        stems = distinct(map(safe_name, names), taken=["target"])
        stimuli = []
        for sound, name, stem in zip(trial.sounds, names, stems, strict=True):
            metrics = _metrics(sound, target, write(sound.path, stem, target))
            file = f"{folder}/{stem}.wav"
            stimuli.append(
                Stimulus(name=name, file=file, condition=sound.condition, metrics=metrics)
            )
        notes = [note for survey in surveys.values() for note in survey.notes]
        return Trial(
            name=trial.name,
            target=f"{folder}/target.wav" if trial.target else None,
            stimuli=stimuli,
            preparation=notes + describe_lowering(lowered),
        )


def _metrics(sound: SourceSound, target: np.ndarray | None, heard: np.ndarray) -> dict[str, float]:
    """A built-in metric's name always means our own measurement, so a namesake is renamed."""
    own = {f"own_{key}" if key in METRICS else key: value for key, value in sound.metrics.items()}
    return own if target is None or not target.any() else measure(target, heard) | own
