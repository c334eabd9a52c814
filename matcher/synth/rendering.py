"""From patches to sounds."""

import numpy as np

from matcher.sound import RATE
from matcher.sound.spectra import FRAME
from matcher.synth.compiled.kernel import Voices, fill_samples
from matcher.synth.models import FUNDAMENTAL, Model
from matcher.synth.patch import Patch
from matcher.synth.space import Space


def render(patch: Patch) -> np.ndarray:
    """The patch's sound: mono, at 44.1 kHz, with its gain applied."""
    samples = np.empty(-(-patch.samples // FRAME) * FRAME, dtype=np.float32)
    fill_samples(_voices(patch), samples)
    return samples[: patch.samples].astype(np.float64) * patch.gain


def random_patch(
    model: Model | str,
    rng: np.random.Generator,
    *,
    samples: int = 3 * RATE,
    fundamental: float = FUNDAMENTAL,
) -> Patch:
    """A contrived target: every parameter drawn uniformly from its range."""
    model = Model.parse(model)
    return Space(model, samples, fundamental).patch(rng.random(model.dimensions))


def _voices(patch: Patch) -> Voices:
    space = Space(Model.parse(patch.model), patch.samples)
    envelopes = [
        space.breakpoints(envelope) * [[1], [depth]]
        for each in patch.elements
        for envelope, depth in (
            (each.amplitude_envelope, each.amplitude),
            (each.index_envelope, each.index),
        )
    ]
    count = max(envelope.shape[1] for envelope in envelopes)
    padded = [np.pad(each, ((0, 0), (0, count - each.shape[1])), "edge") for each in envelopes]
    ratios = np.array([[(each.carrier, each.modulator) for each in patch.elements]])
    times, levels = np.stack(padded, axis=1).reshape(2, *ratios.shape, count)
    return Voices(ratios * (patch.fundamental / RATE), times, levels)
