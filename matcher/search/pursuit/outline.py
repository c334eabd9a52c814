"""What pursuit learns of a target before it renders anything: bands, partials and noise."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import signal, sparse

from matcher.search.metric_objective import MetricObjective
from matcher.sound import RATE
from matcher.sound.metrics import FLOOR
from matcher.sound.pitch import vertex
from matcher.sound.pitch_curve import clock_of
from matcher.sound.spectrograms import FFT_SIZE, MEL_BANDS, mel_filters, spectrogram
from matcher.synth.compiled.sidebands import GRID, SPREAD, Outline
from matcher.synth.compiled.vectors import LANES, aligned_copy
from matcher.synth.models import NOISE_BANDS, NOISE_LAYERS
from matcher.synth.noise import band_centres

BETWEEN = 0.3  # the quantile of neighbouring bins that lies between partials
BINS_APART = 9  # from one harmonic to the next, so that some bins lie between their lobes
PROMINENCE = 30.0  # of a partial's power over what lies around it: 15 dB
FAINTEST = 1e-6  # of the strongest partial's power
STIFFNESS = {"static": 1.0, "dynamic": 0.02, "shaped": 0.002, "natural": 0.002}
"""The less an envelope can bend, the more an index is held to its neighbours in time."""
RATES = (0.5, 0.25, 0.04, 0.02)  # Adam's: of log amplitude, index, and the two phases in turns
STAND_INS = {"blended_distance": (1, 5), "relative_spectral_error": (0.02, 5)}
"""The weights of log-mel distance and relative spectral error that stand in for a metric here."""
LOGARITHMIC = (1, 0.3)  # for the other metrics, which compare logarithms


class Survey(NamedTuple):
    """The target with its pitch curve undone, in 16 stretches, relative to the space's gain."""

    outline: Outline
    times: np.ndarray
    """The middle of each stretch, as a fraction of the length."""
    room: np.ndarray
    """By frequency of the grid and stretch, the squared amplitude that a partial there may have."""


def survey_target(objective: MetricObjective) -> Survey:
    name = objective.metric.variant_of or objective.metric.name
    by_decibel, by_amplitude = STAND_INS.get(name, LOGARITHMIC)
    flat, samples = objective.flat / objective.space.gain, len(objective.target)
    knots = objective.space.times
    # The stretches lie halfway between even spacing and that of the breakpoints.
    progress = (knots + np.linspace(0, 1, len(knots))) / 2
    edges = np.interp(np.linspace(0, 1, LANES + 1), progress, knots)
    flat_edges = np.interp(edges * samples, np.arange(samples), clock_of(objective.cents, samples))
    filters, firsts, responses, scales = _bands()
    powers = np.square(spectrogram(flat))
    wanted = filters @ (powers.T @ _stretches(len(powers), FFT_SIZE // 4, flat_edges))
    floor = FLOOR**2 * scales * (wanted / scales).max() + np.zeros(LANES)
    noise = np.zeros_like(wanted)
    if objective.model.natural:
        hertz = np.fft.rfftfreq(FFT_SIZE, 1 / RATE)
        densities = _noise_densities(flat, flat_edges, objective.pitch)
        densities = np.array([np.interp(hertz, band_centres(NOISE_BANDS), d) for d in densities.T])
        noise = np.minimum(filters @ densities.T * (3 / 8 * FFT_SIZE), wanted)
    sizes, shares = np.sqrt(wanted.sum(axis=0)), np.diff(edges)
    outline = Outline(
        aligned_copy(np.sqrt(wanted + floor)),
        aligned_copy((wanted + floor) ** 0.125),
        aligned_copy(noise + floor),
        firsts,
        responses,
        aligned_copy(by_decibel * shares / MEL_BANDS),
        aligned_copy(by_amplitude * shares / np.maximum(sizes, 0.01 * sizes.max())),
        STIFFNESS[objective.model.kind],
        np.array(RATES),
    )
    strongest = responses.argmax(axis=1)
    room = (wanted + floor)[firsts + strongest] / (responses.max(axis=1, keepdims=True) + 1.0)
    return Survey(outline, (edges[1:] + edges[:-1]) / 2, room)


def find_peaks(sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The frequencies of the strongest peaks, and each one's power over what lies around it."""
    size = min(len(sound), 16384)
    padded = np.pad(sound, size // 4)  # or the window would hide the attack
    hertz, powers = signal.welch(padded, RATE, nperseg=size, noverlap=size * 3 // 4, nfft=32768)
    reach = 6 * 32768 // size
    peaks, _ = signal.find_peaks(powers, FAINTEST * powers.max(), distance=reach // 2)
    peaks = peaks[np.argsort(-powers[peaks])[:300]]
    around = powers.take(peaks[:, None] + np.arange(-4 * reach, 4 * reach), mode="clip")
    exact = vertex(np.log(powers + 1e-300), peaks) * hertz[1]
    return exact, powers[peaks] / (np.quantile(around, BETWEEN, axis=1) + 1e-300)


def fit_noise(objective: MetricObjective) -> tuple[np.ndarray, np.ndarray]:
    """Gains and envelopes, by layer, of the noise that lies between the target's partials."""
    knots = objective.space.times * len(objective.target)
    edges = np.r_[0, (knots[1:] + knots[:-1]) / 2, knots[-1]]
    sound = objective.target / objective.space.gain
    wanted = np.sqrt(_noise_densities(sound, edges, objective.pitch))
    wanted += 1e-5 * wanted.max() + 1e-12
    # Each layer starts as one stretch of the sound. The updates are those of Fevotte, Bertin and
    # Durrieu (2009) for the Itakura-Saito divergence, which counts faint bands as much as loud.
    places = np.linspace(0, NOISE_LAYERS - 1, len(knots))
    envelopes = np.exp(-2 * np.abs(places - np.arange(NOISE_LAYERS)[:, None]))
    gains = np.exp(envelopes @ np.log(wanted.T) / envelopes.sum(axis=1, keepdims=True))
    for _ in range(40):
        got = gains.T @ envelopes
        envelopes *= gains @ (wanted / got**2) / (gains @ (1 / got))
        got = gains.T @ envelopes
        gains *= envelopes @ (wanted / got**2).T / (envelopes @ (1 / got).T)
    # A layer that has died away has no derivative, so keep each just within reach.
    return gains, np.maximum(envelopes, 0.05 * (wanted / gains[..., None]).min(axis=1))


def _stretches(frames: int, hop: int, edges: np.ndarray) -> np.ndarray:
    """By frame and stretch, weights that average the frames which each stretch overlaps."""
    starts = (np.arange(frames)[:, None] - 0.5) * hop
    overlaps = np.minimum(starts + hop, edges[1:]) - np.maximum(starts, edges[:-1])
    nearest = overlaps == overlaps.max(axis=0)
    weights = np.maximum(overlaps, 0) + nearest
    return weights / weights.sum(axis=0)


def _noise_densities(sound: np.ndarray, edges: np.ndarray, pitch: float | None) -> np.ndarray:
    """By band of the noise and stretch, the power of white noise that would be as loud there."""
    size = max(FFT_SIZE, 2 ** math.ceil(math.log2(BINS_APART * RATE / (pitch or RATE))))
    powers = np.square(spectrogram(sound, size))
    centres = band_centres(NOISE_BANDS) * size / RATE
    reaches = np.maximum(np.gradient(centres), 8)
    levels = [
        np.quantile(powers[:, max(int(centre - reach), 0) : int(centre + reach)], BETWEEN, axis=1)
        for centre, reach in zip(centres, reaches, strict=True)
    ]
    # The power in one bin of noise is exponential, and the Hann window keeps 3/8 of it.
    scale = -np.log(1 - BETWEEN) * 3 / 8 * size
    return np.array(levels) @ _stretches(len(powers), size // 4, edges) / scale


@cache
def _bands() -> tuple[sparse.csr_array, np.ndarray, np.ndarray, np.ndarray]:
    """Mel filters that peak at 1; the response of their bands to a partial; and their scales."""
    scales = 1 / mel_filters().max(axis=1).toarray()[:, None]
    filters = sparse.csr_array(mel_filters().multiply(scales))
    places = np.arange(0, RATE / 2 + GRID, GRID) * FFT_SIZE / RATE
    bins = np.rint(places).astype(int)[:, None] + np.arange(-6, 7)
    away = bins - places[:, None]
    hann = FFT_SIZE / 4 * (np.sinc(away) + (np.sinc(away - 1) + np.sinc(away + 1)) / 2)
    where = np.abs(bins).clip(max=FFT_SIZE // 2).ravel(), np.indices(bins.shape)[0].ravel()
    responses = (filters @ sparse.csr_array((np.square(hann).ravel(), where))).toarray().T
    firsts = (responses.argmax(axis=1) - SPREAD // 2).clip(0, MEL_BANDS - SPREAD)
    responses = np.take_along_axis(responses, firsts[:, None] + np.arange(SPREAD), axis=1)
    responses[0] *= 2  # at 0 Hz the two images of a partial add as amplitudes
    return filters, firsts, aligned_copy(responses), scales
