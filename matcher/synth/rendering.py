"""From patches to sounds."""

import numpy as np

from matcher.sound import RATE
from matcher.sound.pitch import key_of
from matcher.sound.spectra import FRAME
from matcher.synth.compiled.kernel import Voices, fill_samples
from matcher.synth.dx7.engine import play_voice
from matcher.synth.dx7.space import VoiceSpace
from matcher.synth.envelopes import NATURAL_BREAKPOINTS
from matcher.synth.models import CURVE_POINTS, FUNDAMENTAL, Model
from matcher.synth.natural import NaturalSpace
from matcher.synth.patch import Patch
from matcher.synth.space import Space
from matcher.synth.waves import Wave


def render(patch: Patch) -> np.ndarray:
    """The patch's sound: mono, at 44.1 kHz, with its gain applied."""
    model = Model.parse(patch.model)
    play = _render_voice if model.dx7 else _render_natural if model.natural else _render_by_frames
    return play(patch).astype(np.float64) * patch.gain


def random_patch(
    model: Model | str,
    rng: np.random.Generator,
    *,
    samples: int = 3 * RATE,
    fundamental: float = FUNDAMENTAL,
) -> Patch:
    """A contrived target: every parameter drawn uniformly from its range.

    A natural one would then be mere noise, so it has the elements of a random dynamic patch.
    """
    model = Model.parse(model)
    if model.dx7:
        voices = VoiceSpace(samples, round(np.clip(key_of(fundamental), 0, 127)), level=0.05)
        return voices.patch(rng.random(model.dimensions))
    if not model.natural:
        return Space(model, samples, fundamental).patch(rng.random(model.dimensions))
    dynamic = Space(Model("dynamic", model.elements), samples, fundamental)
    wave, _ = dynamic.wave(rng.random(dynamic.model.dimensions))
    times = np.linspace(0, 1, NATURAL_BREAKPOINTS)
    rows = zip(wave.times.reshape(-1, 5) / samples, wave.levels.reshape(-1, 5), strict=True)
    levels = np.reshape([np.interp(times, *row) for row in rows], (model.elements, 2, -1))
    space = NaturalSpace(model, samples, fundamental, times, np.zeros(CURVE_POINTS))
    return space.patch(space.point(wave.frequencies, wave.phases, times, levels))


def _render_by_frames(patch: Patch) -> np.ndarray:
    """By the kernel that searches use on single frames. As in the thesis, it may alias."""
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
    samples = np.empty(-(-patch.samples // FRAME) * FRAME, dtype=np.float32)
    fill_samples(Voices(ratios * (patch.fundamental / RATE), times, levels), samples)
    return samples[: patch.samples]


def _render_natural(patch: Patch) -> np.ndarray:
    def held(levels: np.ndarray) -> np.ndarray:
        return np.concatenate([levels, levels[..., -1:]], axis=-1)

    elements, times = patch.elements, RATE * np.array(patch.times)
    depths = np.array([(each.amplitude, each.index) for each in elements])[..., None]
    levels = held(depths * [(each.amplitude_envelope, each.index_envelope) for each in elements])
    wave = Wave(
        patch.fundamental * np.array([(each.carrier, each.modulator) for each in elements]),
        np.array([each.phases or (0, 0) for each in elements]) % 1,
        np.broadcast_to(np.r_[times, max(times[-1], patch.samples)], levels.shape),
        levels,
    )
    if curve := patch.pitch_curve:
        wave = wave._replace(cents=np.array(curve.cents), step=curve.step * RATE)
    if noise := patch.noise:
        gains = 10 ** (np.array([layer.gains for layer in noise.layers]) / 20)
        amplitudes = gains.T @ [layer.envelope for layer in noise.layers]
        wave = wave._replace(noise=held(amplitudes), seed=noise.seed)
    return wave.render(patch.samples)


def _render_voice(patch: Patch) -> np.ndarray:
    assert patch.voice and patch.note is not None and patch.hold is not None
    return play_voice(patch.voice, patch.note, patch.hold, patch.samples)
