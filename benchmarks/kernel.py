"""The kernel beside vectorised float32 NumPy, on one core: `python -m benchmarks.kernel`.

Both evaluate random patches against a contrived target on the thesis's frames: one for a static
model and ten for a dynamic one. Times are the least CPU time of several runs. Takes about 20 s.
"""

from collections.abc import Callable
from functools import partial
from time import process_time

import numpy as np
from scipy import fft, ndimage

from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.spectra import BINS, FRAME
from matcher.synth.compiled.compiling import kernel
from matcher.synth.compiled.fft import complex_row, transform
from matcher.synth.compiled.vectors import at
from matcher.synth.envelopes import ADSR_LIMITS
from matcher.synth.models import MAX_INDEX, Model
from matcher.synth.rendering import random_patch, render

MODELS = [Model(kind, count) for kind in ("static", "dynamic") for count in (1, 2, 3)]
PATCHES = 512


def thesis_frames(model: Model) -> int:
    return 1 if model.kind == "static" else 10


def least_seconds(work: Callable[[], object], runs: int = 5) -> float:
    times = []
    for _ in range(runs):
        start = process_time()
        work()
        times.append(process_time() - start)
    return min(times)


def numpy_errors(objective: Objective, points: np.ndarray) -> np.ndarray:
    """The objective in whole-array float32 operations, with SciPy's FFT and convolution."""
    samples = (objective.starts[:, None] + np.arange(FRAME)).astype(np.float32)
    along = samples / np.float32(objective.space.samples)
    radians = samples * np.float32(2 * np.pi * objective.space.highest / RATE)
    sound = np.zeros((len(points), *samples.shape), np.float32)
    elements = objective.space.unfold(points.astype(np.float32)).transpose(1, 2, 3, 0)
    for carrier, modulator in elements[..., None, None]:
        swing = MAX_INDEX * _level(modulator, along) * np.sin(modulator[0] * radians)
        sound += _level(carrier, along) * np.sin(carrier[0] * radians + swing)
    magnitudes = np.abs(fft.rfft(sound * np.hamming(FRAME).astype(np.float32)))
    weights = np.r_[objective.weights[:0:-1], objective.weights]
    spectra = ndimage.convolve1d(magnitudes, weights, mode="constant")
    distances = np.linalg.norm(spectra - objective.wanted[:, :BINS], axis=-1)
    return (distances / objective.scales).mean(axis=1)


def _level(oscillator: np.ndarray, along: np.ndarray) -> np.ndarray:
    _, depth, *adsr = oscillator
    if not adsr:
        return depth
    attack, decay, sustain, release = map(np.multiply, adsr, ADSR_LIMITS.values())
    falling = np.maximum(1 - (along - attack) * ((1 - sustain) / decay), sustain)
    return depth * np.minimum(along / attack, falling) * np.minimum((1 - along) / release, 1)


@kernel
def _transform_often(frame: np.ndarray, count: int) -> float:
    spectrum = complex_row()
    for _ in range(count):
        transform(at(frame, 0), spectrum)
        frame[0] = spectrum[1] * 1e-9  # or the compiler would do it only once
    return spectrum[0]


def row(model: Model, rng: np.random.Generator) -> str:
    objective = Objective(render(random_patch(model, rng)), model, frames=thesis_frames(model))
    points = rng.random((PATCHES, model.dimensions))
    np.testing.assert_allclose(numpy_errors(objective, points[:8]), objective(points[:8]), 0.01)

    def in_batches(size: int) -> None:
        for start in range(0, PATCHES, size):
            numpy_errors(objective, points[start : start + size])

    plain = min(least_seconds(partial(in_batches, size), runs=3) for size in (4, 16, 64))
    ours = least_seconds(partial(objective, points), runs=20)
    frame, count = rng.random(FRAME, np.float32), PATCHES * len(objective.starts)
    share = least_seconds(partial(_transform_often, frame, count), runs=20) / ours
    each = 1e6 / PATCHES
    cells = f"{ours * each:.1f} | {plain * each:.0f} | {plain / ours:.0f} | {share:.0%}"
    return f"| `{model}` | {cells} |"


def main() -> None:
    rng = np.random.default_rng(2010)
    print("| Model | Kernel, µs | NumPy, µs | Ratio | Kernel's time in the FFT |")
    print("|---|---|---|---|---|")
    for model in MODELS:
        print(row(model, rng), flush=True)


if __name__ == "__main__":
    main()
