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

from matcher.common.errors import SoundError
from matcher.common.files import distinct, safe_name
from matcher.common.settings import check_settings
from matcher.sets.checks import check_trial, examine
from matcher.sets.levels import CEILING, Level, trial_gains
from matcher.sets.manifest import Stimulus, Trial, read_json
from matcher.sets.pictures import draw
from matcher.sound.audio import peak, quantise, write_sound
from matcher.sound.metrics import METRICS, Measurer, Metric
from matcher.synth.patch import Patch
from matcher.synth.rendering import render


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


def scaled(patch: Patch, gain: float) -> Patch:
    return patch.model_copy(update={"gain": patch.gain * gain})


def finish_trial(
    name: str,
    target: np.ndarray | Patch,
    candidates: Sequence[Candidate],
    *,
    levels: str = "equal",
    metrics: Sequence[Metric] = (),
    source: str | None = None,
    preparation: Sequence[str] = (),
) -> FinishedTrial:
    """Make a trial, for a folder called `name`, from a target at the level that was searched.

    Each stimulus records the usual metrics, and any others in `metrics`.
    """
    samples = render(target) if isinstance(target, Patch) else target
    measured = [Level.of(samples), *(Level.of(render(each.patch)) for each in candidates)]
    (gain, *gains), notes = trial_gains(measured, levels, target=measured[0])
    target_patch = scaled(target, gain) if isinstance(target, Patch) else None
    heard = quantise(render(target_patch) if target_patch else gain * samples)
    own = [metric for metric in metrics if metric.name not in METRICS]
    measure = Measurer(heard, [*METRICS, *own], facets=True)

    files = {"target.wav": _wav(heard), **draw("target", heard)}
    stimuli, facts = [], {}
    stems = distinct([safe_name(each.name) for each in candidates], taken=["target", "trial"])
    for stem, candidate, gain in zip(stems, candidates, gains, strict=True):
        candidate = replace(candidate, patch=scaled(candidate.patch, gain))
        sound = quantise(render(candidate.patch))
        files[f"{stem}.wav"] = _wav(sound)
        files[f"{stem}.json"] = f"{candidate.patch.model_dump_json(indent=1)}\n".encode()
        files |= draw(stem, sound, heard)
        values, facts[candidate.name] = measure(sound), examine(sound)
        stimuli.append(Stimulus(file=f"{name}/{stem}.wav", metrics=values, **vars(candidate)))
    trial = Trial(
        name=name,
        target=f"{name}/target.wav",
        stimuli=stimuli,
        source=source,
        preparation=[*preparation, *notes],
        target_patch=target_patch,
        findings=check_trial(examine(heard), facts),
    )
    return FinishedTrial(trial, files)


def render_file(patch: str | PathLike[str], out: str | PathLike[str]) -> None:
    """Render a patch's JSON file to a WAV file, refusing to clip."""
    checked = check_settings(read_json(Path(patch)), Patch, source=str(patch))
    sound = render(checked)
    if peak(sound) > 1 + 1e-4:
        gain = checked.gain * CEILING / peak(sound)
        raise SoundError(f'{patch}: the sound would clip; set its "gain" to {gain:.3g} or less')
    write_sound(out, sound)


def _wav(sound: np.ndarray) -> bytes:
    file = io.BytesIO()
    write_sound(file, sound)
    return file.getvalue()
