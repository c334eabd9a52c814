"""Synthesis frame by frame, for searches and files of static, dynamic and shaped models.

Eq. 1.1 of Mitchell (2010) gives any sample directly, so a search renders only the frames that it
measures. Samples are float32. Phases are counted in turns, and reduced in float64 so that late
frames are as exact as early ones.

Every model reaches the kernel as `Voices`, whose envelopes are all breakpoints.
"""

import math
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from matcher.sound.spectra import FRAME
from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.fft import ROW, complex_row, magnitude, smooth, transform
from matcher.synth.compiled.vectors import (
    LANES,
    Floats,
    Vector,
    at,
    load,
    nearest,
    scratch,
    splat,
    store,
    table,
    total,
)
from matcher.synth.models import CARRIER, MODULATOR

STEPS = FRAME // LANES
TURN = 2 * math.pi

frame_row = scratch(FRAME + LANES)
# A prepared element: two envelopes, the carrier's phases, and the modulator's sines and cosines.
_AMPLITUDE, _INDEX, _PHASES, _SINES, _COSINES, _END = accumulate(
    [0] + [FRAME + LANES] * 2 + [STEPS + LANES] * 3
)
element_row = scratch(_END)
ramp = table(np.arange(FRAME))


class Voices(NamedTuple):
    """A batch of patches. The first three axes are patch, element and oscillator."""

    frequencies: np.ndarray
    """In turns a sample."""
    times: np.ndarray
    """Of each breakpoint, in samples, rising from 0 to the sound's length."""
    levels: np.ndarray
    """At each breakpoint: the carrier's amplitude, or the modulator's index."""


def _sine_coefficients() -> tuple[float, ...]:
    """An odd polynomial of degree 11 that is within 2e-7 of a sine over one turn."""
    turns = np.cos(np.linspace(0, np.pi, 200)) / 2
    powers = turns[:, None] ** np.arange(1, 12, 2)
    return tuple(np.linalg.lstsq(powers, np.sin(TURN * turns))[0].astype(np.float32).tolist())


_C1, _C3, _C5, _C7, _C9, _C11 = _sine_coefficients()


@routine
def sine(turns: Vector) -> Vector:
    x = turns - nearest(turns)
    y = x * x
    return x * (_C1 + y * (_C3 + y * (_C5 + y * (_C7 + y * (_C9 + y * _C11)))))


@routine
def _fill_phases(frequency: float, start: int, out: Floats) -> None:
    """The phase at the start of each vector of a frame, then each lane's lead over the first."""
    for step in range(STEPS):
        turns = frequency * (start + step * LANES)
        out[step] = turns - np.rint(turns)
    for lane in range(LANES):
        turns = frequency * lane
        out[STEPS + lane] = turns - np.rint(turns)


@routine
def fill_envelope(voices: Voices, p: int, e: int, o: int, start: int, out: Floats) -> None:
    """A frame of an envelope. Each segment writes over what the one before it overran."""
    times, levels, counts = voices.times, voices.levels, ramp()
    for k in range(times.shape[3] - 1):
        begin, end = times[p, e, o, k] - start, times[p, e, o, k + 1] - start
        if end <= 0 or begin >= FRAME or end <= begin:
            continue
        first, stop = max(math.ceil(begin), 0), min(math.ceil(end), FRAME)
        slope = (levels[p, e, o, k + 1] - levels[p, e, o, k]) / (end - begin)
        level = levels[p, e, o, k] + slope * (first - begin)
        for n in range(0, stop - first, LANES):
            store(out, first + n, load(counts, n) * slope + level)


@routine
def prepare(voices: Voices, p: int, e: int, start: int, out: Floats) -> None:
    """Work out all that `play` needs for one frame of an element."""
    _fill_phases(voices.frequencies[p, e, MODULATOR], start, at(out, _SINES))
    _fill_phases(voices.frequencies[p, e, CARRIER], start, at(out, _PHASES))
    fill_envelope(voices, p, e, CARRIER, start, at(out, _AMPLITUDE))
    for i in range(0, STEPS + LANES, LANES):
        turns = load(out, _SINES + i)
        store(out, _SINES + i, sine(turns))
        store(out, _COSINES + i, sine(turns + 0.25))
    fill_envelope(voices, p, e, MODULATOR, start, at(out, _INDEX))


@routine
def play(element: Floats, step: int) -> tuple[Vector, Vector, Vector, Vector, Vector]:
    """One vector of a prepared element: amplitude, index, phase, modulator, its cosine."""
    amplitude = load(element, _AMPLITUDE + step * LANES)
    index = load(element, _INDEX + step * LANES)
    # The angle-sum rule gives the modulator for two products, where a sine would take seven.
    sin, cos = element[_SINES + step], element[_COSINES + step]
    lane_sin, lane_cos = load(element, _SINES + STEPS), load(element, _COSINES + STEPS)
    sin, cos = lane_cos * sin + lane_sin * cos, lane_cos * cos - lane_sin * sin
    carrier = load(element, _PHASES + STEPS) + element[_PHASES + step]
    return amplitude, index, carrier + index * sin * (1 / TURN), sin, cos


@routine
def synthesise(voices: Voices, p: int, start: int, out: Floats) -> None:
    """The frame of patch `p` that begins at sample `start`, undefined past the sound's end."""
    element = element_row()
    for e in range(voices.frequencies.shape[1]):
        prepare(voices, p, e, start, element)
        for step in range(STEPS):
            amplitude, _, phase, _, _ = play(element, step)
            others = load(out, step * LANES) if e else splat(0)
            store(out, step * LANES, others + amplitude * sine(phase))


@routine
def analyse(voices: Voices, p: int, start: int, weights: np.ndarray, out: Floats) -> None:
    """One frame's smoothed magnitudes."""
    samples, spectrum = frame_row(), complex_row()
    synthesise(voices, p, start, samples)
    transform(samples, spectrum)
    for k in range(0, ROW, LANES):
        store(out, k, magnitude(spectrum, k))
    smooth(out, weights)


@kernel
def fill_samples(voices: Voices, out: np.ndarray) -> None:
    """The first patch's sound, in a whole number of frames."""
    for start in range(0, len(out), FRAME):
        synthesise(voices, np.intp(0), start, at(out, start))


@kernel
def fill_spectra(voices: Voices, starts: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Smoothed spectra, by patch and frame."""
    for p in range(len(out)):
        for f in range(len(starts)):
            analyse(voices, p, starts[f], weights, at(out, (p * len(starts) + f) * ROW))


@routine
def mean_error(
    voices: Voices,
    p: int,
    starts: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    scales: np.ndarray,
) -> float:
    """The relative spectral error of patch `p`, given the target's spectra and their scales."""
    smoothed, error = frame_row(), 0.0
    for f in range(len(starts)):
        analyse(voices, p, starts[f], weights, smoothed)
        squares = splat(0)
        for k in range(0, ROW, LANES):
            residual = load(target, f * ROW + k) - load(smoothed, k)
            squares += residual * residual
        error += math.sqrt(total(squares)) / scales[f]
    return error / len(starts)


@kernel
def fill_errors(
    voices: Voices,
    starts: np.ndarray,
    weights: np.ndarray,
    target: np.ndarray,
    scales: np.ndarray,
    out: np.ndarray,
) -> None:
    for p in range(len(out)):
        out[p] = mean_error(voices, p, starts, weights, target, scales)
