"""Fitting elements to a target's bands without rendering them.

A steady element is a set of sidebands: at fc + k fm stands its amplitude times the Bessel function
J_k of its index. Sidebands at one frequency add as phasors, and make a partial; partials add as
powers in each band. Each lane is one stretch of the target, so a step of Adam on a whole sound
takes a few microseconds, and thousands of choices of frequencies can be tried.
"""

from typing import NamedTuple

import numpy as np

from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.kernel import TURN, sine
from matcher.synth.compiled.vectors import (
    LANES,
    Floats,
    add,
    at,
    load,
    maximum,
    minimum,
    scratch,
    shuffler,
    splat,
    sqrt,
    store,
    total,
)
from matcher.synth.models import MAX_ELEMENTS

ORDERS = 18  # on either side: at an index of 12, the next is 64 dB down
SIDEBANDS = 2 * ORDERS + 1
GRID = 2.0  # hertz within which sidebands are one partial
SPREAD = 8  # bands that one partial reaches
MOST_BANDS = 128
AMPLITUDE, INDEX, CARRIER_PHASE, MODULATOR_PHASE, ROWS = range(5)
"""An element's rows, of a vector each. Its phases are in turns, and the same in every lane."""

_SCALE = 160 / np.log(10)  # decibels in half the natural logarithm of an eighth root of power
_ELEMENTS = MAX_ELEMENTS + 1  # a move may add one before it drops one
_MOST = _ELEMENTS * SIDEBANDS
_by_order = scratch(_ELEMENTS * (SIDEBANDS + 2) * LANES)
_by_sideband = scratch(2 * _MOST * LANES)
_by_band = scratch(MOST_BANDS * LANES)
_by_row = scratch(3 * _ELEMENTS * ROWS * LANES)
_before = shuffler(np.maximum(np.arange(LANES) - 1, 0))
_after = shuffler(np.minimum(np.arange(LANES) + 1, LANES - 1))


class Outline(NamedTuple):
    """A target, and how it is weighed. Powers are by band and lane."""

    wanted: np.ndarray
    """The square roots of its powers."""
    eighth_roots: np.ndarray
    floor: np.ndarray
    """The power that is there without any element."""
    firsts: np.ndarray
    """For each frequency of the grid, the first band that a partial there reaches."""
    responses: np.ndarray
    """The power that it gives to that band and the next few, at an amplitude of 1."""
    by_decibel: np.ndarray
    """For each lane, the cost of a decibel in one band."""
    by_amplitude: np.ndarray
    """For each lane, the cost of the norm of the differences in amplitude."""
    stiffness: float
    """The cost of a squared change of index from one lane to the next."""
    rates: np.ndarray
    """Adam's learning rate for each row."""


@routine
def _fill_bessels(index: Floats, out: Floats) -> None:
    """J_k for k from -ORDERS - 1 to ORDERS + 1, around `out`, by their continued fraction."""
    x, ratio = load(index, 0), splat(0)
    for k in range(ORDERS + 3, 0, -1):
        ratio = x / (2 * k - x * ratio + 1e-12)
        store(out, min(k, ORDERS + 1) * LANES, ratio)
    term, evens = splat(1), splat(0.5)
    for k in range(1, ORDERS + 2):
        term = term * load(out, k * LANES)
        store(out, k * LANES, term)
        evens += term * (1 - k % 2)
    scale = 0.5 / evens  # J_0 and twice the other even orders sum to 1
    store(out, 0, scale)
    for k in range(1, ORDERS + 2):
        term = load(out, k * LANES) * scale
        store(out, k * LANES, term)
        store(out, -k * LANES, term * (1 - 2 * (k % 2)))


@routine
def _weigh(outline: Outline, powers: Floats) -> float:
    """The cost of these powers, which are replaced by its derivatives."""
    size, roots = outline.wanted.size, _by_band()
    squares, decibels = splat(1e-30), splat(0)
    for b in range(0, size, LANES):
        root = sqrt(load(powers, b))
        store(roots, b, root)
        squares += (root - load(outline.wanted, b)) * (root - load(outline.wanted, b))
    norm = sqrt(squares)
    linear = load(outline.by_amplitude, 0) / norm
    for b in range(0, size, LANES):
        root, wanted = load(roots, b), load(outline.wanted, b)
        # This is tanh(dB / _SCALE), which is near enough to decibels and needs no logarithm.
        ours, theirs = sqrt(sqrt(root)), load(outline.eighth_roots, b)
        apart = (ours - theirs) / (ours + theirs)
        size_of = sqrt(apart * apart + 5e-5)  # its absolute value, rounded off at 0
        decibels += size_of
        logarithmic = load(outline.by_decibel, 0) * (_SCALE / 16) * apart * (1 - apart * apart)
        by_log_power = logarithmic / size_of + linear * (root - wanted) * root * 0.5
        store(powers, b, by_log_power / (root * root))
    return total(decibels * load(outline.by_decibel, 0) * _SCALE + linear * squares)


@routine
def _cost(
    outline: Outline,
    rows: Floats,
    elements: int,
    partials: np.ndarray,
    signs: np.ndarray,
    places: np.ndarray,
    count: int,
    gradient: Floats,
) -> float:
    """One patch's cost, with its derivatives by each row left in `gradient`.

    Sideband `s` adds to partial `partials[s]`, with `signs[s]` -1 if it is reflected about 0 Hz.
    Each of the `count` partials stands at one of the `places` on the grid.
    """
    bessels, phasors, sums, powers = _by_order(), _by_sideband(), _by_sideband(), _by_band()
    # Forwards: from elements to sidebands, partials, bands and the cost.
    for i in range(0, 2 * count * LANES, LANES):
        store(sums, i, splat(0))
    for e in range(elements):
        row, bessel = at(rows, e * ROWS * LANES), at(bessels, (e * (SIDEBANDS + 2) + 1) * LANES)
        _fill_bessels(at(row, INDEX * LANES), at(bessel, ORDERS * LANES))
        turn = load(row, MODULATOR_PHASE * LANES)
        lowest = load(row, CARRIER_PHASE * LANES) - turn * ORDERS
        re, im, cos, sin = sine(lowest + 0.25), sine(lowest), sine(turn + 0.25), sine(turn)
        for k in range(SIDEBANDS):
            s, size = e * SIDEBANDS + k, load(row, AMPLITUDE) * load(bessel, k * LANES)
            store(phasors, 2 * s * LANES, re)
            store(phasors, (2 * s + 1) * LANES, im)
            add(sums, 2 * partials[s] * LANES, size * re * signs[s])
            add(sums, (2 * partials[s] + 1) * LANES, size * im)
            re, im = re * cos - im * sin, re * sin + im * cos
    for b in range(0, outline.floor.size, LANES):
        store(powers, b, load(outline.floor, b))
    for p in range(count):
        re, im = load(sums, 2 * p * LANES), load(sums, (2 * p + 1) * LANES)
        bands, response = outline.firsts[places[p]], at(outline.responses, places[p] * SPREAD)
        for j in range(SPREAD):
            add(powers, (bands + j) * LANES, (re * re + im * im) * response[j])
    cost = _weigh(outline, powers)
    # Backwards: `powers` and then `sums` are overwritten by the cost's derivatives by them.
    for p in range(count):
        bands, response = outline.firsts[places[p]], at(outline.responses, places[p] * SPREAD)
        pull = splat(0)
        for j in range(SPREAD):
            pull += load(powers, (bands + j) * LANES) * response[j]
        store(sums, 2 * p * LANES, load(sums, 2 * p * LANES) * pull * 2)
        store(sums, (2 * p + 1) * LANES, load(sums, (2 * p + 1) * LANES) * pull * 2)
    for e in range(elements):
        row, bessel = at(rows, e * ROWS * LANES), at(bessels, (e * (SIDEBANDS + 2) + 1) * LANES)
        by_amplitude = by_index = by_carrier = by_modulator = splat(0)
        for k in range(SIDEBANDS):
            s, j = e * SIDEBANDS + k, load(bessel, k * LANES)
            re, im = load(phasors, 2 * s * LANES), load(phasors, (2 * s + 1) * LANES)
            by_re = load(sums, 2 * partials[s] * LANES) * signs[s]
            by_im = load(sums, (2 * partials[s] + 1) * LANES)
            along, across = by_re * re + by_im * im, (by_im * re - by_re * im) * j
            by_amplitude += along * j
            by_index += along * (load(bessel, (k - 1) * LANES) - load(bessel, (k + 1) * LANES))
            by_carrier += across
            by_modulator += across * (k - ORDERS)
        amplitude, index = load(row, AMPLITUDE), load(row, INDEX * LANES)
        by = at(gradient, e * ROWS * LANES)
        rise, fall = index - _before(index, index), index - _after(index, index)
        cost += outline.stiffness * total(rise * rise)
        by_index = by_index * amplitude * 0.5 + (rise + fall) * (2 * outline.stiffness)
        store(by, AMPLITUDE, by_amplitude * amplitude)  # by its logarithm
        store(by, INDEX * LANES, by_index)
        store(by, CARRIER_PHASE * LANES, splat(TURN * total(by_carrier * amplitude)))
        store(by, MODULATOR_PHASE * LANES, splat(TURN * total(by_modulator * amplitude)))
    return cost


@kernel
def fit_sidebands(
    outline: Outline,
    frequencies: np.ndarray,
    limits: np.ndarray,
    rows: np.ndarray,
    steps: int,
    scale: float,
    costs: np.ndarray,
) -> None:
    """Move each patch's rows downhill in place, by Adam with steps that dwindle to nothing.

    `frequencies` are in hertz by patch, element and oscillator, and `limits` are of the indices.
    """
    elements, grid = frequencies.shape[1], len(outline.firsts)
    partials, places = np.empty(_MOST, np.intp), np.empty(_MOST, np.intp)
    signs, known = np.empty(_MOST, np.float32), np.zeros(grid, np.intp)
    size, gradient = elements * ROWS * LANES, _by_row()
    means, squares = at(gradient, size), at(gradient, 2 * size)
    for patch in range(len(rows)):
        count, here = 0, at(rows, patch * size)
        for s in range(elements * SIDEBANDS):
            e, k = s // SIDEBANDS, s % SIDEBANDS - ORDERS
            hertz = frequencies[patch, e, 0] + k * frequencies[patch, e, 1]
            place = min(int(abs(hertz) / GRID + 0.4999), grid - 1)
            if known[place] >= count or places[known[place]] != place:
                known[place], places[count] = count, place
                count += 1
            partials[s], signs[s] = known[place], (1 if hertz > 0 else -1) if place else 0
        for i in range(0, 2 * size, LANES):
            store(means, i, splat(0))
        for step in range(steps + 1):
            costs[patch] = _cost(outline, here, elements, partials, signs, places, count, gradient)
            rate = scale * (1 - step / max(steps, 1)) / np.sqrt(min(1 + step, 10) / 10) * 0.5
            for r in range(elements * ROWS):
                i, by = r * LANES, load(gradient, r * LANES)
                mean = load(means, i) * 0.8 + by * 0.2
                square = load(squares, i) * 0.95 + by * by * 0.05 + 1e-18
                store(means, i, mean)
                store(squares, i, square)
                move, value = mean / sqrt(square) * (rate * outline.rates[r % ROWS]), load(here, i)
                if r % ROWS == AMPLITUDE:  # the ratio is near exp(-move)
                    value = minimum(maximum(value * (2 - move) / (2 + move), splat(1e-5)), splat(1))
                elif r % ROWS == INDEX:
                    limit = splat(limits[patch, r // ROWS])
                    value = minimum(maximum(value - move, splat(0.01)), limit)
                else:
                    value = value - move
                store(here, i, value)
