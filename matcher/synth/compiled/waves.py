"""Whole sounds with a pitch curve and noise, and how a measure of them changes with each input.

The pitch curve is a clock that runs faster or slower, at one speed for each vector of samples.
Every oscillator reads that clock, so their phases stay locked. Each `add_` kernel has a `pull_`
kernel, its pullback in reverse-mode differentiation, which takes a derivative by the samples back
to its inputs. Arrays hold whole frames.
"""

import math
from typing import NamedTuple

import numpy as np

from matcher.sound.spectra import FRAME
from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.kernel import STEPS, TURN, Voices, fill_envelope, frame_row, ramp, sine
from matcher.synth.compiled.vectors import (
    LANES,
    Floats,
    Vector,
    add,
    at,
    load,
    maximum,
    minimum,
    splat,
    store,
    total,
)
from matcher.synth.models import CARRIER, MODULATOR


class Timing(NamedTuple):
    phases: np.ndarray
    """By element and oscillator, in turns, at the first sample."""
    clock: np.ndarray
    """At the start of each vector, in samples."""
    speed: np.ndarray


@routine
def _turns(voices: Voices, timing: Timing, e: int, o: int, step: int) -> Vector:
    frequency = voices.frequencies[0, e, o]
    turns = frequency * timing.clock[step] + timing.phases[e, o]
    return load(ramp(), 0) * (frequency * timing.speed[step]) + (turns - np.rint(turns))


@routine
def _fill_level(voices: Voices, e: int, o: int, start: int, out: Floats) -> None:
    """A frame of an envelope, finite even past the sound's end."""
    if start + FRAME > voices.times[0, e, o, -1]:
        for n in range(0, FRAME, LANES):
            store(out, n, splat(0))
    fill_envelope(voices, np.intp(0), e, o, start, out)


@routine
def _pull_level(voices: Voices, e: int, o: int, start: int, by: Floats, out: Voices) -> None:
    """From a frame of derivatives by an envelope's value, to those by its breakpoints."""
    times, levels = voices.times, voices.levels
    for k in range(times.shape[3] - 1):
        begin, end = times[0, e, o, k] - start, times[0, e, o, k + 1] - start
        if end <= 0 or begin >= FRAME or end <= begin:
            continue
        first, stop = max(math.ceil(begin), 0), min(math.ceil(end), FRAME)
        sums = moments = splat(0)
        for n in range(0, stop - first, LANES):
            counts = load(ramp(), n)
            inside = maximum(minimum((stop - first) - counts, splat(1)), splat(0))
            sums += load(by, first + n) * inside
            moments += load(by, first + n) * inside * counts
        late = (total(moments) + (first - begin) * total(sums)) / (end - begin)
        early = total(sums) - late
        slope = (levels[0, e, o, k + 1] - levels[0, e, o, k]) / (end - begin)
        out.levels[0, e, o, k] += early
        out.levels[0, e, o, k + 1] += late
        out.times[0, e, o, k] -= slope * early
        out.times[0, e, o, k + 1] -= slope * late


@kernel
def add_elements(voices: Voices, timing: Timing, out: np.ndarray) -> None:
    amplitude, index = frame_row(), frame_row()
    carrier, modulator = np.intp(CARRIER), np.intp(MODULATOR)  # as literals they compile twice
    for start in range(0, len(out), FRAME):
        for e in range(voices.frequencies.shape[1]):
            _fill_level(voices, e, carrier, start, amplitude)
            _fill_level(voices, e, modulator, start, index)
            for i in range(STEPS):
                n, step = i * LANES, start // LANES + i
                swing = load(index, n) * sine(_turns(voices, timing, e, modulator, step))
                phase = _turns(voices, timing, e, carrier, step) + swing * (1 / TURN)
                add(out, start + n, load(amplitude, n) * sine(phase))


@kernel
def pull_elements(
    voices: Voices,
    timing: Timing,
    by_sample: np.ndarray,
    out: Voices,
    by_phase: np.ndarray,
    by_clock: np.ndarray,
) -> None:
    """Add the derivatives by the voices, by their phases, and by the clock at each sample."""
    amplitude, index = frame_row(), frame_row()
    carrier, modulator = np.intp(CARRIER), np.intp(MODULATOR)
    store(amplitude, FRAME, splat(0))
    store(index, FRAME, splat(0))
    for start in range(0, len(by_sample), FRAME):
        for e in range(voices.frequencies.shape[1]):
            _fill_level(voices, e, carrier, start, amplitude)
            _fill_level(voices, e, modulator, start, index)
            fc, fm = voices.frequencies[0, e, carrier], voices.frequencies[0, e, modulator]
            carriers = modulators = timed_carriers = timed_modulators = splat(0)
            for i in range(STEPS):
                n, step = i * LANES, start // LANES + i
                turns = _turns(voices, timing, e, modulator, step)
                sin, depth, pull = sine(turns), load(index, n), load(by_sample, start + n)
                phase = _turns(voices, timing, e, carrier, step) + depth * sin * (1 / TURN)
                by_swing = pull * load(amplitude, n) * sine(phase + 0.25)
                by_carrier = by_swing * TURN
                by_modulator = by_swing * depth * sine(turns + 0.25) * TURN
                store(amplitude, n, pull * sine(phase))
                store(index, n, by_swing * sin)
                add(by_clock, start + n, by_carrier * fc + by_modulator * fm)
                clock = load(ramp(), 0) * timing.speed[step] + timing.clock[step]
                carriers += by_carrier
                modulators += by_modulator
                timed_carriers += by_carrier * clock
                timed_modulators += by_modulator * clock
            by_phase[e, carrier] += total(carriers)
            by_phase[e, modulator] += total(modulators)
            out.frequencies[0, e, carrier] += total(timed_carriers)
            out.frequencies[0, e, modulator] += total(timed_modulators)
            _pull_level(voices, e, carrier, start, amplitude, out)
            _pull_level(voices, e, modulator, start, index, out)


@routine
def _looped(bands: np.ndarray, band: int, start: int) -> Floats:
    return at(bands, band * bands.shape[1] + start % bands.shape[1])


@kernel
def add_noise(voices: Voices, bands: np.ndarray, out: np.ndarray) -> None:
    """Add loops of noise, each under the envelope of one element's only oscillator."""
    level = frame_row()
    for band in range(len(bands)):
        for start in range(0, len(out), FRAME):
            _fill_level(voices, band, np.intp(0), start, level)
            noise = _looped(bands, band, start)
            for n in range(0, FRAME, LANES):
                add(out, start + n, load(level, n) * load(noise, n))


@kernel
def pull_noise(voices: Voices, bands: np.ndarray, by_sample: np.ndarray, out: Voices) -> None:
    by_level = frame_row()
    store(by_level, FRAME, splat(0))
    for band in range(len(bands)):
        for start in range(0, len(by_sample), FRAME):
            noise = _looped(bands, band, start)
            for n in range(0, FRAME, LANES):
                store(by_level, n, load(by_sample, start + n) * load(noise, n))
            _pull_level(voices, band, np.intp(0), start, by_level, out)
