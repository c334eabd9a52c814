"""The compiled route from a frame's samples to its smoothed magnitude spectrum.

One frame's transform stays in the processor's first cache, which makes it several times quicker
than handing batches of frames to a general FFT.
"""

import numpy as np

from matcher.sound.simd import (
    LANES,
    Floats,
    Vector,
    at,
    load,
    routine,
    scratch,
    shuffler,
    splat,
    sqrt,
    store,
    table,
)
from matcher.sound.spectra import FRAME, MAX_WINDOW

HALF = FRAME // 2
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


def _stockham_pass(run: int) -> Floats:
    """One radix-2 pass of a 512-point Stockham FFT, whose outputs alternate in runs of `run`."""
    pairs = HALF // 2
    angles = -2 * np.pi * (np.arange(pairs) // run * run) / HALF
    cosines, sines = table(np.cos(angles)), table(np.sin(angles))
    # Runs shorter than a vector are woven within the registers; longer ones, by their addresses.
    woven = np.arange(2 * LANES).reshape(2, -1, min(run, LANES)).swapaxes(0, 1).reshape(2, LANES)
    first, second = shuffler(woven[0]), shuffler(woven[1])
    span = max(run, LANES)

    @routine
    def butterflies(source: Floats, out: Floats) -> None:
        cosine, sine = cosines(), sines()
        for i in range(0, pairs, LANES):
            a_re, b_re = load(source, i), load(source, i + pairs)
            a_im, b_im = load(source, ROW + i), load(source, ROW + i + pairs)
            c, s = load(cosine, i & -span), load(sine, i & -span)
            sum_re, sum_im, re, im = a_re + b_re, a_im + b_im, a_re - b_re, a_im - b_im
            re, im = re * c - im * s, re * s + im * c
            j = i + (i & -span)
            store(out, j, first(sum_re, re))
            store(out, j + span, second(sum_re, re))
            store(out, ROW + j, first(sum_im, im))
            store(out, ROW + j + span, second(sum_im, im))

    return butterflies


_pass1, _pass2, _pass4, _pass8 = (_stockham_pass(run) for run in (1, 2, 4, 8))
_cosines = table(np.cos(2 * np.pi * np.arange(HALF) / HALF))
_sines = table(-np.sin(2 * np.pi * np.arange(HALF) / HALF))


@routine
def _wide_pass(source: Floats, out: Floats, run: int) -> None:
    cosine, sine = _cosines(), _sines()
    for i in range(0, HALF // 2, LANES):
        a_re, b_re = load(source, i), load(source, i + HALF // 2)
        a_im, b_im = load(source, ROW + i), load(source, ROW + i + HALF // 2)
        c, s = cosine[i & -run], sine[i & -run]
        re, im = a_re - b_re, a_im - b_im
        j = i + (i & -run)
        store(out, j, a_re + b_re)
        store(out, j + run, re * c - im * s)
        store(out, ROW + j, a_im + b_im)
        store(out, ROW + j + run, re * s + im * c)


@routine
def _untangle(packed: Floats, out: Floats) -> None:
    """A real frame's spectrum, from that of its even samples plus i times its odd samples."""
    cosine, sine = _bin_cosines(), _bin_sines()
    packed[HALF], packed[ROW + HALF] = packed[0], packed[ROW]
    for k in range(0, HALF, LANES):
        re, im = load(packed, k), load(packed, ROW + k)
        far_re, far_im = (
            load(packed, HALF - LANES + 1 - k),
            load(packed, ROW + HALF - LANES + 1 - k),
        )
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
    _pass2(other, out)
    _pass4(out, other)
    _pass8(other, out)
    _wide_pass(out, other, 16)
    _wide_pass(other, out, 32)
    _wide_pass(out, other, 64)
    _wide_pass(other, out, 128)
    _wide_pass(out, other, 256)
    _untangle(other, out)


@routine
def magnitude(spectrum: Floats, k: int) -> Vector:
    re, im = load(spectrum, k), load(spectrum, ROW + k)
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
