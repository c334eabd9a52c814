"""A smooth stand-in for the DX7's six operators, and least squares on it.

A search needs derivatives, and many more trials than Dexed's engine has time for. The stand-in has
the engine's phases, feedback and envelope shapes, but continuous levels and times. It renders only
the frames that are measured, each at its centre's levels. Nobody ever hears it.

A point is a row of `STAGES` for each operator, then the `HOLD`, `FEEDBACK` and `GAIN`. All are
base-2 logarithms, apart from the hold, so that a unit is about as audible in each.
"""

import math
from typing import NamedTuple

import numpy as np

from matcher.sound import RATE
from matcher.sound.spectra import FRAME, HOP
from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.fft import ROW, complex_row, magnitude, smooth, transform
from matcher.synth.compiled.kernel import TURN, ramp, sine
from matcher.synth.compiled.levenberg_marquardt import solve
from matcher.synth.compiled.vectors import LANES, at, load, splat, sqrt, store, total
from matcher.synth.dx7.units import JUMP, SPEEDS, UNITY
from matcher.synth.dx7.voice import OPERATORS

LEVELS, DURATIONS, RELEASE, STAGES = slice(0, 3), slice(3, 6), 6, 7
"""Where an operator's three levels, their three durations, and its speed of release lie."""
HOLD, FEEDBACK, GAIN, SIZE = range(OPERATORS * STAGES, OPERATORS * STAGES + 4)
HOLD_UNIT = 0.1  # seconds
SLOWEST = float(SPEEDS[0])

_SIGNALS = OPERATORS + 2  # the sound's derivatives by each level, by feedback and by gain
_SETTLING = 32  # samples that the feedback loop runs before its frame
_NUDGE = 0.01
_LN2 = math.log(2)


class Circuit(NamedTuple):
    """What least squares cannot move."""

    frequencies: np.ndarray
    """In turns a sample, by operator and frame."""
    phases: np.ndarray
    """Likewise, in turns at the frame's first sample."""
    modulates: np.ndarray
    """[i, j] is true if operator j modulates operator i, which needs j > i."""
    carriers: np.ndarray
    looped: int
    """The operator that feeds back on itself."""


class Frames(NamedTuple):
    starts: np.ndarray
    weights: np.ndarray
    wanted: np.ndarray
    scales: np.ndarray
    floor: float
    """If not zero, spectra are compared as sqrt(spectrum + floor) - sqrt(floor)."""


@kernel
def rise_time(level: float) -> float:
    """How long a rise from nothing takes at unit speed. It slows down at each whole level."""
    whole, time = int(level), 0.0
    for below in range(whole):
        time += 1 / (16 - below)
    return time + (level - whole) / (16 - whole)


@routine
def _risen(time: float) -> float:
    whole = 0
    while time > 1 / (16 - whole) and whole < 15:
        time -= 1 / (16 - whole)
        whole += 1
    return whole + time * (16 - whole)


@kernel
def fill_levels(point: np.ndarray, operator: int, times: np.ndarray, out: np.ndarray) -> None:
    """An operator's level at rising times."""
    first, hold = operator * STAGES, point[HOLD] * HOLD_UNIT
    speed = 2 ** point[first + RELEASE]
    stage, begin, end, start, goal, rising = 0, 0.0, 0.0, 0.0, 0.0, False
    for f, time in enumerate(times):
        held = min(time, hold)
        while held >= end:
            start = goal = point[first + stage - 1] if stage else 0.0
            begin, duration = end, np.inf
            if stage < 3:
                goal, duration = point[first + stage], 2 ** point[first + 3 + stage]
            rising = goal > start
            if rising:
                start, goal = rise_time(min(max(start, JUMP), goal)), rise_time(goal)
                duration = min(duration, (goal - start) / SLOWEST + 0.001)
            stage, end = stage + 1, begin + duration
        level = start + (goal - start) * (held - begin) / (end - begin)
        out[f] = max((_risen(level) if rising else level) - speed * (time - held), 0.0)


@kernel
def _fill_loop(
    circuit: Circuit, first: int, depths: np.ndarray, lanes: np.ndarray, out: np.ndarray
) -> None:
    """The looped operator's wave in up to 16 frames, and the wave with a little more feedback.

    Each sample needs the one before, so the frames run side by side.
    """
    lanes[:3] = 0
    for f in range(len(depths)):
        frequency = circuit.frequencies[circuit.looped, first + f]
        lanes[0, f] = (circuit.phases[circuit.looped, first + f] - _SETTLING * frequency) % 1
        lanes[1, f], lanes[2, f] = depths[f] / 2, frequency
    phase, depth, step = load(lanes, 0), load(lanes, LANES), load(lanes, 2 * LANES)
    deeper = depth * 2**_NUDGE
    a = b = c = d = splat(0)
    for n in range(FRAME + _SETTLING):
        here = phase + step * n
        a, b = sine(here + depth * (a + b)), a
        c, d = sine(here + deeper * (c + d)), c
        store(lanes, 2 * n * LANES, a)
        store(lanes, (2 * n + 1) * LANES, c)
    for f in range(len(depths)):
        for n in range(FRAME):
            out[f, 0, n] = lanes[2 * (n + _SETTLING), f]
            out[f, 1, n] = lanes[2 * (n + _SETTLING) + 1, f]


@routine
def _fill_signals(
    circuit: Circuit,
    f: int,
    amplitudes: np.ndarray,
    loop: np.ndarray,
    waves: np.ndarray,
    signals: np.ndarray,
    differentiate: bool,
) -> None:
    """A frame of sound as the last of `signals`, and before it the derivatives by each level."""
    sound, counts = at(signals, (_SIGNALS - 1) * FRAME), ramp()
    for n in range(0, FRAME, LANES):
        store(sound, n, splat(0))
    for i in range(OPERATORS - 1, -1, -1):
        wave, slope = at(waves, 2 * i * FRAME), at(waves, (2 * i + 1) * FRAME)
        frequency, amplitude = circuit.frequencies[i, f], amplitudes[i]
        lead = circuit.phases[i, f] % 1
        for n in range(0, FRAME, LANES):
            store(slope, n, load(counts, n) * frequency + lead)
        for j in range(i + 1, OPERATORS):
            if circuit.modulates[i, j]:
                for n in range(0, FRAME, LANES):
                    store(slope, n, load(slope, n) + load(waves, 2 * j * FRAME + n))
        for n in range(0, FRAME, LANES):
            store(
                wave,
                n,
                amplitude * (load(loop, n) if i == circuit.looped else sine(load(slope, n))),
            )
        if circuit.carriers[i]:
            for n in range(0, FRAME, LANES):
                store(sound, n, load(sound, n) + load(wave, n))
    if not differentiate:
        return
    # From the carriers upwards, `slope` turns from a phase into the sound's derivative by it.
    for j in range(OPERATORS):
        wave, slope = at(waves, 2 * j * FRAME), at(waves, (2 * j + 1) * FRAME)
        signal = at(signals, j * FRAME)
        for n in range(0, FRAME, LANES):
            store(signal, n, splat(circuit.carriers[j]))
        for i in range(j):
            if circuit.modulates[i, j]:
                for n in range(0, FRAME, LANES):
                    store(signal, n, load(signal, n) + load(waves, (2 * i + 1) * FRAME + n))
        for n in range(0, FRAME, LANES):
            reach = load(signal, n)
            derivative = reach * load(wave, n)
            if j == circuit.looped:
                change = (load(loop, FRAME + n) - load(loop, n)) * (amplitudes[j] / _NUDGE / _LN2)
                store(signals, OPERATORS * FRAME + n, reach * change)
                derivative += reach * change
            else:
                store(slope, n, reach * sine(load(slope, n) + 0.25) * (TURN * amplitudes[j]))
            store(signal, n, derivative)


@routine
def _fill_rows(
    signals: np.ndarray, gain: float, weights: np.ndarray, rows: np.ndarray, differentiate: bool
) -> None:
    """The smoothed spectrum of the sound, in the last row but one, and its derivatives above."""
    sound, change, last = complex_row(), complex_row(), _SIGNALS - 1
    transform(at(signals, last * FRAME), sound)
    for k in range(0, ROW, LANES):
        size = magnitude(sound, k) + 1e-12
        store(rows, last * ROW + k, size * gain)
        store(sound, k, load(sound, k) / size)
        store(sound, ROW + k, load(sound, ROW + k) / size)
    smooth(at(rows, last * ROW), weights)
    for s in range(last if differentiate else 0):
        transform(at(signals, s * FRAME), change)
        for k in range(0, ROW, LANES):
            along = load(sound, k) * load(change, k) + load(sound, ROW + k) * load(change, ROW + k)
            store(rows, s * ROW + k, along * gain)
        smooth(at(rows, s * ROW), weights)


@routine
def _fill_residual(target: Frames, f: int, rows: np.ndarray, differentiate: bool) -> None:
    """The last row: the target less the spectrum. Any compression also scales the derivatives."""
    for k in range(0, ROW, LANES):
        spectrum = load(rows, (_SIGNALS - 1) * ROW + k)
        if target.floor:
            root = sqrt(spectrum + target.floor)
            spectrum, slope = root - math.sqrt(target.floor), 0.5 / root
            for s in range(_SIGNALS if differentiate else 0):
                store(rows, s * ROW + k, load(rows, s * ROW + k) * slope)
        store(rows, _SIGNALS * ROW + k, load(target.wanted, f * ROW + k) - spectrum)


@routine
def _dot(rows: np.ndarray, a: int, b: int) -> float:
    sums = splat(0)
    for k in range(0, ROW, LANES):
        sums += load(rows, a * ROW + k) * load(rows, b * ROW + k)
    return total(sums)


@kernel
def _fill_chain(point: np.ndarray, times: np.ndarray, levels: np.ndarray, out: np.ndarray) -> None:
    """How each operator's level in each frame changes with its own stages, and with the hold."""
    moved = point.copy()
    for i in range(OPERATORS):
        for stage in range(STAGES + 1):
            p = i * STAGES + stage if stage < STAGES else HOLD
            moved[p] += _NUDGE
            fill_levels(moved, i, times, out[i, stage])
            moved[p] = point[p]
            for f in range(len(times)):
                out[i, stage, f] = (out[i, stage, f] - levels[i, f]) / _NUDGE


@kernel
def _add_frame(
    rows: np.ndarray, chain: np.ndarray, f: int, weight: float, normal: np.ndarray
) -> None:
    """Add a frame to the lower triangle of the normal equations, by the chain rule."""
    products = np.empty((_SIGNALS + 1, _SIGNALS + 1))
    for a in range(_SIGNALS + 1):
        for b in range(a + 1):
            products[a, b] = products[b, a] = weight * _dot(rows, a, b)
    heard, values, count = np.empty((2, SIZE + 9), np.intp), np.empty(SIZE + 9), 0
    for i in range(OPERATORS):
        for stage in range(STAGES + 1):
            if chain[i, stage, f] != 0:
                heard[0, count] = i * STAGES + stage if stage < STAGES else HOLD
                heard[1, count], values[count] = i, chain[i, stage, f] * _LN2
                count += 1
    for extra in range(3):  # feedback, gain, and the residual for the right-hand side
        heard[0, count], heard[1, count] = FEEDBACK + extra, OPERATORS + extra
        values[count] = _LN2 if extra < 2 else 1.0
        count += 1
    for a in range(count):
        for b in range(count):
            if heard[0, b] <= heard[0, a]:
                product = values[a] * values[b] * products[heard[1, a], heard[1, b]]
                normal[heard[0, a], heard[0, b]] += product


@kernel
def measure(target: Frames, circuit: Circuit, point: np.ndarray, normal: np.ndarray) -> float:
    """The relative spectral error of a point. Fills the normal equations, if given room."""
    frames, differentiate = len(target.starts), normal.size > 0
    times = (target.starts + HOP) / RATE
    levels, chain = np.empty((OPERATORS, frames)), np.empty((OPERATORS, STAGES + 1, frames))
    for i in range(OPERATORS):
        fill_levels(point, i, times, levels[i])
    if differentiate:
        normal.fill(0)
        _fill_chain(point, times, levels, chain)
    lanes = np.empty((2 * (FRAME + _SETTLING), LANES), np.float32)
    loops = np.empty((LANES, 2, FRAME), np.float32)
    waves = np.empty((OPERATORS, 2, FRAME), np.float32)
    signals = np.empty((_SIGNALS, FRAME), np.float32)
    rows = np.empty((_SIGNALS + 1, ROW), np.float32)
    amplitudes, depths, error = np.empty(OPERATORS), np.empty(LANES), 0.0
    for f in range(frames):
        if f % LANES == 0:
            count = min(LANES, frames - f)
            for lane in range(count):
                depths[lane] = 2 ** (levels[circuit.looped, f + lane] - UNITY + point[FEEDBACK])
            _fill_loop(circuit, f, depths[:count], lanes, loops)
        for i in range(OPERATORS):
            amplitudes[i] = 2 ** (levels[i, f] - UNITY)
        loop = loops[f % LANES]
        _fill_signals(circuit, f, amplitudes, loop, waves, signals, differentiate)
        _fill_rows(signals, 2 ** point[GAIN], target.weights, rows, differentiate)
        _fill_residual(target, f, rows, differentiate)
        norm, scale = math.sqrt(_dot(rows, _SIGNALS, _SIGNALS)), target.scales[f]
        error += norm / scale / frames
        if differentiate:  # dividing by the norm makes least squares minimise a mean of norms
            _add_frame(rows, chain, f, 1 / (frames * scale * (norm + 1e-3 * scale)), normal)
    return error


@kernel
def refine(
    target: Frames,
    circuit: Circuit,
    point: np.ndarray,
    bounds: np.ndarray,
    steps: int,
    rival: float,
) -> tuple[float, int]:
    """Move a point downhill in place by Levenberg-Marquardt. Gives its error and the renders made.

    It gives up once a few steps like the next would not bring it below `rival`.
    """
    normal, tried = np.empty((SIZE + 1, SIZE + 1)), np.empty((SIZE + 1, SIZE + 1))
    factor, step, trial = np.empty((SIZE + 1, SIZE + 1)), np.empty(SIZE), np.empty(SIZE)
    error, damping = measure(target, circuit, point, normal), 0.1
    for taken in range(1, steps + 1):
        for p in range(SIZE):
            if point[p] == bounds[int(normal[-1, p] > 0), p]:
                normal[p, p] = np.inf
        solve(normal, damping, factor, step)
        promised = 0.0
        for p in range(SIZE):
            trial[p] = min(max(point[p] + min(max(step[p], -2), 2), bounds[0, p]), bounds[1, p])
            promised += normal[-1, p] * step[p] / 2
        if promised < 0.001 * error or error - 3 * promised > rival:
            return error, taken
        outcome = measure(target, circuit, trial, tried)
        if outcome < error:
            for p in range(SIZE):
                point[p] = trial[p]
            error, damping, normal, tried = outcome, damping / 3, tried, normal
        else:
            damping *= 6
    return error, steps + 1
