"""From patches to sounds."""

import numpy as np

from matcher.sound.kernel import Voices, fill_samples
from matcher.sound.models import FUNDAMENTAL, RATE, Model
from matcher.sound.patch import Adsr, Breakpoints, Element, Patch
from matcher.sound.space import Space, adsr_breakpoints
from matcher.sound.spectra import FRAME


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
    frequencies = np.array([[(each.carrier, each.modulator) for each in patch.elements]])
    envelopes = [envelope for each in patch.elements for envelope in _envelopes(each)]
    count = max(envelope.shape[1] for envelope in envelopes)
    padded = [np.pad(each, ((0, 0), (0, count - each.shape[1])), "edge") for each in envelopes]
    times, levels = np.stack(padded, axis=1).reshape(2, *frequencies.shape, count)
    return Voices(frequencies * (patch.fundamental / RATE), times * patch.samples, levels)


def _envelopes(element: Element) -> tuple[np.ndarray, np.ndarray]:
    return (
        _breakpoints(element.amplitude_envelope) * [[1], [element.amplitude]],
        _breakpoints(element.index_envelope) * [[1], [element.index]],
    )


def _breakpoints(envelope: Adsr | Breakpoints | None) -> np.ndarray:
    """A row of times and a row of levels."""
    if envelope is None:
        return np.array([[0.0, 1.0], [1.0, 1.0]])
    if isinstance(envelope, Adsr):
        return np.array(adsr_breakpoints(np.array(list(envelope.model_dump().values()))))
    return np.array([envelope.times, envelope.levels])
