"""How a patch's smoothed spectra change with its oscillators, computed exactly and compiled.

Within a frame, an oscillator can change in two ways: its level (amplitude or index) and its
frequency. Each derivative of the samples goes through the same transform as the samples. Its part
in phase with the spectrum is the derivative of the magnitudes, and smoothing is linear.

Here and in the other kernels, `by_x` is a derivative by x.
"""

import numpy as np

from matcher.sound.spectra import FRAME
from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.decoding import decode
from matcher.synth.compiled.fft import ROW, complex_row, magnitude, smooth, transform
from matcher.synth.compiled.kernel import (
    STEPS,
    TURN,
    Voices,
    element_row,
    frame_row,
    play,
    prepare,
    ramp,
    sine,
)
from matcher.synth.compiled.vectors import LANES, Floats, at, load, scratch, splat, store, total
from matcher.synth.models import FREQUENCY, MAX_ELEMENTS

COLUMN = 2 * ROW
REACH = 0.28 * FRAME  # a flat window this far either way has the spread of a Hamming window's power
NUDGE = 1e-5  # an envelope is linear in each parameter but for its corners, so any small step does

_columns = scratch((4 * MAX_ELEMENTS + 1) * COLUMN)


@routine
def _differentiate(
    voices: Voices,
    e: int,
    start: int,
    sound: Floats,
    levels: Floats,
    frequencies: Floats,
    tuning: bool,
) -> None:
    """Add an element to `sound`, and transform its derivatives, the carrier's first."""
    element = element_row()
    by_amplitude, by_index = frame_row(), frame_row()
    by_carrier, by_modulator = frame_row(), frame_row()
    prepare(voices, np.intp(0), e, start, element)
    for step in range(STEPS):
        n = step * LANES
        amplitude, index, phase, sin, cos = play(element, step)
        wave, by_phase = sine(phase), amplitude * sine(phase + 0.25)
        store(sound, n, load(sound, n) + amplitude * wave)
        store(by_amplitude, n, wave)
        store(by_index, n, by_phase * sin)
        if tuning:
            by_frequency = by_phase * (load(ramp(), n) + start) * TURN
            store(by_carrier, n, by_frequency)
            store(by_modulator, n, by_frequency * index * cos)
    transform(by_amplitude, levels)
    transform(by_index, at(levels, COLUMN))
    if tuning:
        transform(by_carrier, frequencies)
        transform(by_modulator, at(frequencies, COLUMN))


@routine
def _project(sound: Floats, columns: Floats, count: int) -> None:
    """Keep what is in phase with the sound of each column, and put its magnitudes after them."""
    spectrum = complex_row()
    transform(sound, spectrum)
    for k in range(0, ROW, LANES):
        size = magnitude(spectrum, k)
        store(columns, count * COLUMN + k, size)
        inverse = 1 / (size + 1e-20)
        re, im = load(spectrum, k) * inverse, load(spectrum, ROW + k) * inverse
        for here in range(k, count * COLUMN, COLUMN):
            store(columns, here, load(columns, here) * re + load(columns, here + ROW) * im)


@routine
def _dot(a: Floats, b: Floats) -> float:
    x = y = z = splat(0)
    for k in range(0, ROW, 3 * LANES):
        x += load(a, k) * load(b, k)
        y += load(a, k + LANES) * load(b, k + LANES)
        z += load(a, k + 2 * LANES) * load(b, k + 2 * LANES)
    return total(x + y + z)


@routine
def fill_products(
    voices: Voices, start: int, weights: np.ndarray, target: Floats, out: np.ndarray
) -> None:
    """For one frame of the first patch, the dot products between these columns of spectra.

    First comes the derivative by each oscillator's level; then, if `out` has room for them, by each
    oscillator's frequency; and last the residual, target less patch.
    """
    elements, count = voices.frequencies.shape[1], len(out) - 1
    columns, sound = _columns(), frame_row()
    for n in range(0, FRAME, LANES):
        store(sound, n, splat(0))
    for e in range(elements):
        levels = at(columns, 2 * e * COLUMN)
        frequencies = at(levels, 2 * elements * COLUMN)
        _differentiate(voices, e, start, sound, levels, frequencies, count > 2 * elements)
    _project(sound, columns, count)
    for i in range(count + 1):
        smooth(at(columns, i * COLUMN), weights)
    residual = at(columns, count * COLUMN)
    for k in range(0, ROW, LANES):
        store(residual, k, load(target, k) - load(residual, k))
    for i in range(count + 1):
        for j in range(i + 1):
            out[i, j] = out[j, i] = _dot(at(columns, i * COLUMN), at(columns, j * COLUMN))


@kernel
def fill_frame_levels(
    times: np.ndarray, levels: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """An envelope's mean over the middle of each frame. The frames are in order."""
    first = 0
    for f in range(len(starts)):
        left, right = starts[f] + FRAME / 2 - REACH, starts[f] + FRAME / 2 + REACH
        while times[first + 1] < left:
            first += 1
        area, k = 0.0, first
        while times[k] < right:
            begin, end = max(times[k], left), min(times[k + 1], right)
            if end > begin:
                along = ((begin + end) / 2 - times[k]) / (times[k + 1] - times[k])
                area += (end - begin) * (levels[k] + along * (levels[k + 1] - levels[k]))
            k += 1
        out[f] = area / (2 * REACH)


@kernel
def fill_level_derivatives(
    oscillator: np.ndarray, o: int, knots: np.ndarray, starts: np.ndarray, out: np.ndarray
) -> None:
    """How an oscillator's depth and each parameter of its envelope move its level in each frame.

    Row 0 of `out`, which stands for the frequency, is left holding the levels themselves.
    """
    times, levels = np.empty(len(knots)), np.empty(len(knots))
    for w in range(len(oscillator)):
        value = oscillator[w]
        nudge = NUDGE if value < 0.5 else -NUDGE
        oscillator[w] += nudge
        decode(oscillator, o, knots, times, levels)
        oscillator[w] = value
        fill_frame_levels(times, levels, starts, out[w])
        if w != FREQUENCY:
            for f in range(len(starts)):
                out[w, f] = (out[w, f] - out[FREQUENCY, f]) / nudge
