"""The compiled route from a frame's samples to its smoothed magnitude spectrum.

One frame's transform stays in the processor's first cache, which makes it several times quicker
than handing batches of frames to a general FFT.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from matcher.sound.spectra import FRAME, MAX_WINDOW
from matcher.synth.compiled.compiling import routine
from matcher.synth.compiled.vectors import (
    LANES,
    Floats,
    Vector,
    at,
    load,
    scratch,
    shuffler,
    splat,
    sqrt,
    store,
    table,
)

HALF = FRAME // 2
QUARTER = HALF // 4
ROW = HALF + LANES
"""A spectrum's 513 bins, padded with zeros to whole vectors."""

complex_row = scratch(2 * ROW)
"""Room for a complex spectrum: a row of real parts, then a row of imaginary parts."""
_padded_row = scratch(ROW + 2 * MAX_WINDOW)

_LANE = np.arange(LANES)
_evens, _odds = shuffler(2 * _LANE), shuffler(2 * _LANE + 1)
_reverse = shuffler(_LANE[::-1])
_hamming = table(np.hamming(FRAME) / 2)  # the half that _untangle would otherwise apply
_bin_cosines = table(np.cos(np.pi * np.arange(HALF) / HALF))
_bin_sines = table(np.sin(np.pi * np.arange(HALF) / HALF))


@routine
def _bin(spectrum: Floats, k: int) -> tuple[Vector, Vector]:
    return load(spectrum, k), load(spectrum, ROW + k)


def _twiddles(run: int) -> Any:
    """The cosines and sines by which a radix-4 pass turns its second, third and fourth outputs."""
    angles = -2 * np.pi / HALF * np.outer([1, 2, 3], np.arange(QUARTER) // run * run)
    return table(np.stack([np.cos(angles), np.sin(angles)], axis=1))


@routine
def _turn(re: Vector, im: Vector, twiddles: Floats, i: int) -> tuple[Vector, Vector]:
    cos, sin = load(twiddles, i), load(twiddles, i + QUARTER)
    return re * cos - im * sin, re * sin + im * cos


def _weaver(run: int) -> Callable[..., None]:
    """A routine that stores four vectors so that they take turns, `run` lanes at a time."""
    # Runs shorter than a vector are woven within the registers; longer ones, by their addresses.
    woven = np.arange(2 * LANES).reshape(2, -1, min(run, LANES)).swapaxes(0, 1).reshape(2, LANES)
    low, high, span = shuffler(woven[0]), shuffler(woven[1]), max(run, LANES)

    @routine
    def weave(out: Floats, i: int, a: Vector, b: Vector, c: Vector, d: Vector) -> None:
        first = i + 3 * (i & -span)
        store(out, first, low(low(a, c), low(b, d)))
        store(out, first + span, high(low(a, c), low(b, d)))
        store(out, first + 2 * span, low(high(a, c), high(b, d)))
        store(out, first + 3 * span, high(high(a, c), high(b, d)))

    return weave


def _stockham_pass(run: int) -> Callable[..., None]:
    """One radix-4 pass of a 512-point Stockham FFT, whose outputs take turns in runs of `run`."""
    twiddles, weave, span = _twiddles(run), _weaver(run), max(run, LANES)

    @routine
    def butterflies(source: Floats, out: Floats) -> None:
        for i in range(0, QUARTER, LANES):
            (a, ai), (b, bi) = _bin(source, i), _bin(source, i + QUARTER)
            (c, ci), (d, di) = _bin(source, i + 2 * QUARTER), _bin(source, i + 3 * QUARTER)
            a, ai, c, ci = a + c, ai + ci, a - c, ai - ci
            b, bi, d, di = b + d, bi + di, b - d, bi - di
            turns, j = twiddles(), i & -span
            x, xi = _turn(c + di, ci - d, turns, j)
            y, yi = _turn(a - b, ai - bi, turns, j + 2 * QUARTER)
            z, zi = _turn(c - di, ci + d, turns, j + 4 * QUARTER)
            weave(out, i, a + b, x, y, z)
            weave(at(out, ROW), i, ai + bi, xi, yi, zi)

    return butterflies


_pass1, _pass4, _pass16, _pass64 = (_stockham_pass(run) for run in (1, 4, 16, 64))


@routine
def _last_pass(source: Floats, out: Floats) -> None:
    """The radix-2 pass that is left over, which turns nothing."""
    for part in (0, ROW):
        for i in range(part, part + 2 * QUARTER, LANES):
            a, b = load(source, i), load(source, i + 2 * QUARTER)
            store(out, i, a + b)
            store(out, i + 2 * QUARTER, a - b)


@routine
def _untangle(packed: Floats, out: Floats) -> None:
    """A real frame's spectrum, from that of its even samples plus i times its odd samples."""
    cosine, sine = _bin_cosines(), _bin_sines()
    packed[HALF], packed[ROW + HALF] = packed[0], packed[ROW]
    for k in range(0, HALF, LANES):
        re, im = _bin(packed, k)
        far_re, far_im = _bin(packed, HALF - LANES + 1 - k)
        far_re, far_im = _reverse(far_re, far_re), _reverse(far_im, far_im)
        odd_re, odd_im = im + far_im, far_re - re
        c, s = load(cosine, k), load(sine, k)
        store(out, k, re + far_re + c * odd_re + s * odd_im)
        store(out, ROW + k, im - far_im + c * odd_im - s * odd_re)
    store(out, HALF, splat(0))
    store(out, ROW + HALF, splat(0))
    out[HALF] = 2 * (packed[0] - packed[ROW])


@routine
def transform(samples: Floats, out: Floats) -> None:
    """The complex spectrum of a frame under the Hamming window."""
    window, other = _hamming(), complex_row()
    for i in range(0, HALF, LANES):
        a = load(samples, 2 * i) * load(window, 2 * i)
        b = load(samples, 2 * i + LANES) * load(window, 2 * i + LANES)
        store(out, i, _evens(a, b))
        store(out, ROW + i, _odds(a, b))
    _pass1(out, other)
    _pass4(other, out)
    _pass16(out, other)
    _pass64(other, out)
    _last_pass(out, other)
    _untangle(other, out)


@routine
def magnitude(spectrum: Floats, k: int) -> Vector:
    re, im = _bin(spectrum, k)
    return sqrt(re * re + im * im)


@routine
def smooth(row: Floats, weights: np.ndarray) -> None:
    """Convolve a row, in place, with symmetric weights given from the centre outwards."""
    padded = at(_padded_row(), MAX_WINDOW)
    for k in range(0, MAX_WINDOW, LANES):
        store(padded, k - MAX_WINDOW, splat(0))
        store(padded, k + ROW, splat(0))
    for k in range(0, ROW, LANES):
        store(padded, k, load(row, k))
    for k in range(0, ROW, 3 * LANES):
        here = at(padded, k)
        a = load(here, 0) * weights[0]
        b = load(here, LANES) * weights[0]
        c = load(here, 2 * LANES) * weights[0]
        for v in range(1, len(weights)):
            a += (load(here, -v) + load(here, v)) * weights[v]
            b += (load(here, LANES - v) + load(here, LANES + v)) * weights[v]
            c += (load(here, 2 * LANES - v) + load(here, 2 * LANES + v)) * weights[v]
        store(row, k, a)
        store(row, k + LANES, b)
        store(row, k + 2 * LANES, c)
    last = row[HALF]
    store(row, HALF, splat(0))
    row[HALF] = last
