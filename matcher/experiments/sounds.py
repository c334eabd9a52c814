"""The experiments on matching sounds (chapter 7)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from matcher.common.errors import SettingError
from matcher.common.files import distinct, safe_name
from matcher.evolution.run import Floats
from matcher.experiments.comparison import Comparison, Contender, Outcome, each, varied
from matcher.experiments.options import Options
from matcher.search.algorithms import ALGORITHMS, algorithm_settings
from matcher.search.matching import find_matches, prepare_target
from matcher.sets.batch.recipe import find_sounds
from matcher.sets.manifest import SET_FILES
from matcher.sound import RATE
from matcher.sound.prepare import NOTE_SECONDS, PEAK
from matcher.sound.spectra import Frames, frame_errors, relative_spectral_error
from matcher.synth.models import FUNDAMENTAL, Model
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render

SUCCESS = 0.01
MAX_SOUNDS = 500
STATIC = ["static-1", "static-2", "static-3"]
DYNAMIC = ["dynamic-1", "dynamic-2", "dynamic-3"]
SECTIONS = dict(
    zip(STATIC + DYNAMIC, [f"Section 7.{a}.1.{b}" for a in "67" for b in "123"], strict=True)
)

PARTIALS = 16
BANDS = [(440, 2, 1.0), (1760, 10, 0.5), (3520, 20, 0.25)]  # centre in hertz, Q and gain


@dataclass(frozen=True, eq=False)
class Matching:
    """One model and objective, on a given sound or else on a new contrived one in each run."""

    model: Model
    frames: Frames
    window: int
    fundamental: float | None = None
    target: str = ""
    samples: Floats | None = None

    @property
    def name(self) -> str:
        return self.model.name

    def check(self, contender: Contender) -> None:
        algorithm_settings(contender.algorithm, self.model, contender.settings)

    def sound(self, seed: int) -> Floats | Patch:
        if self.samples is not None:
            return self.samples
        # The search's own stream would put the target in its first population.
        return random_patch(self.model, np.random.default_rng(seed).spawn(1)[0])

    def solve(self, contender: Contender, seed: int, budget: int | None) -> Outcome:
        sound = self.sound(seed)
        target = render(sound) if isinstance(sound, Patch) else sound
        found = find_matches(
            target,
            model=self.model,
            algorithm=contender.algorithm,
            objective="relative_spectral_error",
            frames=self.frames,
            window=self.window,
            evaluations=budget,
            seed=seed,
            fundamental=self.fundamental,
            settings=contender.settings,
            threads=1,
        )
        patch, error = found.matches[0]
        played = render(patch)
        by_frame = frame_errors(target, played, frames=self.frames, window=self.window)
        root_outside = float(np.linalg.norm(by_frame)) / len(by_frame)
        measures = {
            "success": float(error < SUCCESS),
            "average": error,
            "remaining": np.nan if error < SUCCESS else error,
            "whole_sound": relative_spectral_error(target, played),
            "root_outside": root_outside,
            "root_outside_success": float(root_outside < SUCCESS),
        }
        return Outcome(measures, found.evaluations, found.history, patch)


def contrived(options: Options) -> list[Comparison]:
    main = each(*ALGORITHMS)
    longer = Contender("ccces", {"generations": 100})
    rows = [
        *each("cces1", "cces2"),
        *(
            Contender("mses", {"population": n, "generations": 70_000 // n})
            for n in (1400, 350, 175, 100)
        ),
        *varied([*each("es", "fces", "ces", "ccces"), longer], recombination="intermediate"),
    ]
    comparisons = []
    for model in _models(options, STATIC + DYNAMIC):
        problem = _matching(model, options)
        measures = ["success", "average", "remaining"]
        if problem.frames != 1:  # on one frame, the two readings of eq. 6.3 agree
            measures += ["root_outside", "root_outside_success"]
        comparisons.append(
            Comparison([problem], SECTIONS.get(model.name, ""), measures, main, rows)
        )
    return comparisons


def tones(options: Options) -> list[Comparison]:
    sounds = {f"tone{bands}": filtered_tone(bands) for bands in (1, 2, 3)}
    return [
        _of_sounds(model, sounds, "Section 7.6.2.1", options) for model in _models(options, STATIC)
    ]


def recordings(options: Options) -> list[Comparison]:
    paths = find_sounds(options.sounds)
    if not 1 <= len(paths) <= MAX_SOUNDS:
        raise SettingError(f"recordings takes 1 to {MAX_SOUNDS} sounds, and was given {len(paths)}")
    return [
        _of_sounds(model, _prepared(paths, model), _recordings_section(model), options)
        for model in _models(options, STATIC + DYNAMIC)
    ]


def filtered_tone(bands: int) -> Floats:
    """Sixteen equal harmonics through the first few of three band-pass filters (figure 7.12)."""
    f = FUNDAMENTAL * np.arange(1, PARTIALS + 1)
    response = sum(gain / (1 + 1j * q * (f / fc - fc / f)) for fc, q, gain in BANDS[:bands])
    t = np.arange(round(NOTE_SECONDS * RATE)) / RATE
    tone = (np.exp(2j * np.pi * np.outer(t, f)) @ response).imag
    return PEAK * tone / np.abs(tone).max()


def _models(options: Options, usual: list[str]) -> list[Model]:
    names = options.models or (usual[-1:] if options.stimuli else usual)
    return [Model.parse(name) for name in names]


def _matching(
    model: Model, options: Options, name: str = "", samples: Floats | None = None
) -> Matching:
    frames = options.frames or (1 if model.steady else 10)
    return Matching(model, frames, options.window, options.fundamental, name, samples)


def _of_sounds(
    model: Model, sounds: dict[str, Floats], source: str, options: Options
) -> Comparison:
    problems = [_matching(model, options, *sound) for sound in sounds.items()]
    cooperative = [] if model.steady else ["cces2"]
    contenders = each("pursuit", *cooperative, "ces", "ccces", "random")
    measures = ["average", "whole_sound", *(["root_outside"] if problems[0].frames != 1 else [])]
    return Comparison(problems, source, measures, contenders)


def _prepared(paths: Sequence[Path], model: Model) -> dict[str, Floats]:
    names = distinct((safe_name(path.stem) for path in paths), taken=SET_FILES)
    return dict(zip(names, (prepare_target(path, model).samples for path in paths), strict=True))


def _recordings_section(model: Model) -> str:
    return "Section 7.6.2.2" if model.steady else "Section 7.7.2"
