"""From a target and patches to a finished trial: levels, files, metrics and pictures.

A trial is made in memory, so that any machine can make it and send it back whole.
"""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from matcher.common.errors import SoundError
from matcher.common.files import distinct, read_json, safe_name
from matcher.common.settings import check_settings
from matcher.sets.checks import check_trial, examine
from matcher.sets.levels import CEILING, Level, trial_gains
from matcher.sets.manifest import PHRASE, Stimulus, Trial
from matcher.sets.pictures import draw
from matcher.sound import RATE
from matcher.sound.audio import peak, quantise, write_sound
from matcher.sound.metrics import METRICS, Measurer, Metric
from matcher.synth.csound import to_csound
from matcher.synth.patch import Patch
from matcher.synth.playing import play, sounding_pitch
from matcher.synth.rendering import render

BEAT = 0.3  # seconds
TUNE = [(0, 1), (4, 1), (7, 1), (12, 1), (-5, 1), (0, 3)]  # semitones from the match, and beats


@dataclass(frozen=True)
class Candidate:
    """A match that may become a stimulus."""

    name: str
    condition: str | None
    patch: Patch
    search: dict[str, Any] | None = None


@dataclass(frozen=True)
class FinishedTrial:
    """A trial's entry in the manifest, and its files by their names within its folder."""

    trial: Trial
    files: dict[str, bytes]

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def finish_trial(
    name: str,
    target: np.ndarray | Patch,
    candidates: Sequence[Candidate],
    *,
    levels: str = "equal",
    metrics: Sequence[Metric] = (),
    instruments: bool = False,
    source: str | None = None,
    preparation: Sequence[str] = (),
) -> FinishedTrial:
    """Make a trial, for a folder called `name`, from a target at the level that was searched.

    Each stimulus records the usual metrics, and any others in `metrics`. With `instruments`, it
    also gets a phrase and a Csound instrument.
    """
    samples = render(target) if isinstance(target, Patch) else target
    measured = [Level.of(samples), *(Level.of(render(each.patch)) for each in candidates)]
    (gain, *gains), notes = trial_gains(measured, levels, target=measured[0])
    target_patch = target.scaled(gain) if isinstance(target, Patch) else None
    heard = quantise(render(target_patch) if target_patch else gain * samples)
    own = [metric for metric in metrics if metric.name not in METRICS]
    measure = Measurer(heard, [*METRICS, *own], facets=True)

    files = {"target.wav": _wav(heard), **draw("target", heard)}
    stimuli: list[Stimulus] = []
    facts = {}
    stems = distinct([safe_name(each.name) for each in candidates], taken=["target", "trial"])
    for stem, candidate, gain in zip(stems, candidates, gains, strict=True):
        patch = candidate.patch.scaled(gain)
        if patch.voice:  # the instrument shows ten characters
            voice = patch.voice.named(f"{name[:7]} {len(stimuli) + 1}")
            patch = patch.model_copy(update={"voice": voice})
        candidate = replace(candidate, patch=patch)
        sound = quantise(render(patch))
        files[f"{stem}.wav"] = _wav(sound)
        files[f"{stem}.json"] = f"{patch.model_dump_json(indent=1)}\n".encode()
        if instruments:
            files[stem + PHRASE] = _phrase(patch, sound)
            files[f"{stem}.csd"] = to_csound(patch).encode()
        files |= draw(stem, sound, heard)
        values, facts[candidate.name] = measure(sound), examine(sound)
        stimuli.append(Stimulus(file=f"{name}/{stem}.wav", metrics=values, **vars(candidate)))
    wanted = replace(examine(heard), clipped=0) if target_patch else examine(heard)
    trial = Trial(
        name=name,
        target=f"{name}/target.wav",
        stimuli=stimuli,
        source=source,
        preparation=[*preparation, *notes],
        target_patch=target_patch,
        findings=check_trial(wanted, facts, matches=True),
    )
    return FinishedTrial(trial, files)


def read_patch(path: str | PathLike[str]) -> Patch:
    return check_settings(read_json(Path(path)), Patch, source=str(path))


def render_file(
    patch: str | PathLike[str],
    out: str | PathLike[str],
    *,
    note: str | float | None = None,
    seconds: float | None = None,
) -> None:
    """Render a patch's JSON file to a WAV file, at another `note` or length if one is given.

    A patch that would clip as it stands is refused. At another note or length, it is lowered.
    """
    checked = read_patch(patch)
    sound = render(play(checked, note=note, seconds=seconds))
    if peak(sound) > 1 + 1e-4:
        if note is None and seconds is None:
            gain = checked.gain * CEILING / peak(sound)
            raise SoundError(f'{patch}: the sound would clip; set its "gain" to {gain:.3g} or less')
        sound *= CEILING / peak(sound)
    write_sound(out, sound)


def _phrase(patch: Patch, sound: np.ndarray) -> bytes:
    """A few notes around the patch's own, at about the level of its `sound`, as FLAC."""
    pitch = sounding_pitch(patch, sound)
    patch, root = patch.model_copy(update={"pitch": pitch}), np.clip(pitch, 30, 4000)
    root = min(root, 0.245 * RATE * pitch / patch.fundamental)  # the octave above must be playable
    notes = [
        render(play(patch, note=f"{root * 2 ** (step / 12):.3f} Hz", seconds=beats * BEAT))
        for step, beats in TUNE
    ]
    phrase = np.concatenate(notes)
    file = io.BytesIO()
    soundfile.write(
        file, phrase * CEILING / max(CEILING, peak(phrase)), RATE, "PCM_16", format="FLAC"
    )
    return file.getvalue()


def _wav(sound: np.ndarray) -> bytes:
    file = io.BytesIO()
    write_sound(file, sound)
    return file.getvalue()
