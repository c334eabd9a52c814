"""From a whole sound to bands of its spectrogram, and from derivatives by those back to the sound.

Frames of any power of two are transformed 32 at a time: one in each lane of the real parts, and
one in each lane of the imaginary parts. A row of `work` holds one sample, or one bin, of them all.
"""

from typing import NamedTuple

import numpy as np

from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.vectors import (
    LANES,
    Floats,
    add,
    at,
    load,
    scratch,
    shuffler,
    splat,
    sqrt,
    store,
)

BLOCK = 2 * LANES

_tile = scratch(LANES * LANES)
_zipped = np.arange(BLOCK).reshape(2, LANES).T.reshape(2, LANES)
_low, _high = shuffler(_zipped[0]), shuffler(_zipped[1])


class Plan(NamedTuple):
    starts: np.ndarray
    """Of the frames, in whole blocks."""
    window: np.ndarray
    twiddles: np.ndarray
    """Rows of the cosine and sine of half a turn backwards."""
    rows: np.ndarray
    """Where each bin lies after the transform, which leaves them in bit-reversed order."""
    squared: bool
    """Whether bands sum powers, and not magnitudes."""
    # The filters, as a sparse matrix in compressed rows.
    ends: np.ndarray
    bins: np.ndarray
    weights: np.ndarray


@routine
def _transpose(tile: Floats) -> None:
    other = _tile()
    for _ in range(4):
        for i in range(LANES // 2):
            a, b = load(tile, i * LANES), load(tile, (i + LANES // 2) * LANES)
            store(other, 2 * i * LANES, _low(a, b))
            store(other, (2 * i + 1) * LANES, _high(a, b))
        tile, other = other, tile


@routine
def _transform(work: np.ndarray, twiddles: np.ndarray) -> None:
    """A radix-2 FFT in place, by decimation in frequency."""
    span = len(twiddles)
    while span:
        stride = len(twiddles) // span
        for first in range(0, 2 * len(twiddles), 2 * span):
            for j in range(span):
                cos, sin = twiddles[np.uintp(j * stride), 0], twiddles[np.uintp(j * stride), 1]
                a, b = at(work, (first + j) * BLOCK), at(work, (first + j + span) * BLOCK)
                re, im = load(a, 0) - load(b, 0), load(a, LANES) - load(b, LANES)
                add(a, 0, load(b, 0))
                add(a, LANES, load(b, LANES))
                store(b, 0, re * cos - im * sin)
                store(b, LANES, re * sin + im * cos)
        span //= 2


@kernel
def fill_bands(
    sound: np.ndarray, plan: Plan, work: np.ndarray, jacobian: np.ndarray, out: np.ndarray
) -> None:
    """The bands, by band and frame.

    `jacobian` keeps, by block and bin, each magnitude's derivative by its real and imaginary parts.
    """
    size, tile = len(plan.window), _tile()
    sizes = at(work, size * BLOCK)
    for block in range(len(jacobian)):
        for n in range(0, size, LANES):
            window = load(plan.window, n) * 0.5  # parting the two frames doubles them
            for part in range(0, BLOCK, LANES):
                for i in range(LANES):
                    start = plan.starts[block * BLOCK + part + i]
                    store(tile, i * LANES, load(sound, start + n) * window)
                _transpose(tile)
                for i in range(LANES):
                    store(work, (n + i) * BLOCK + part, load(tile, i * LANES))
        _transform(work, plan.twiddles)
        for k in range(size // 2 + 1):
            near, far = at(work, plan.rows[k] * BLOCK), at(work, plan.rows[-k] * BLOCK)
            a, b, c, d = load(near, 0), load(near, LANES), load(far, 0), load(far, LANES)
            entry = at(jacobian, (block * jacobian.shape[1] + k) * 2 * BLOCK)
            for part, re, im in ((0, a + c, b - d), (LANES, b + d, c - a)):
                value, scale = re * re + im * im, splat(2)
                if not plan.squared:
                    value = sqrt(value)
                    scale = 1 / (value + 1e-20)
                store(sizes, k * BLOCK + part, value)
                store(entry, part, re * scale)
                store(entry, BLOCK + part, im * scale)
        for band in range(len(out)):
            a = b = splat(0)
            for i in range(plan.ends[band], plan.ends[band + 1]):
                a += load(sizes, plan.bins[i] * BLOCK) * plan.weights[i]
                b += load(sizes, plan.bins[i] * BLOCK + LANES) * plan.weights[i]
            store(out, band * out.shape[1] + block * BLOCK, a)
            store(out, band * out.shape[1] + block * BLOCK + LANES, b)


@kernel
def pull_bands(
    by_band: np.ndarray, plan: Plan, work: np.ndarray, jacobian: np.ndarray, by_sample: np.ndarray
) -> None:
    """Add to `by_sample` what follows from derivatives by the bands that `fill_bands` gave."""
    size, tile = len(plan.window), _tile()
    by_size = at(work, size * BLOCK)
    for block in range(len(jacobian)):
        for n in range(0, work.size, LANES):
            store(work, n, splat(0))
        for band in range(len(by_band)):
            here = at(by_band, band * by_band.shape[1] + block * BLOCK)
            for i in range(plan.ends[band], plan.ends[band + 1]):
                add(by_size, plan.bins[i] * BLOCK, load(here, 0) * plan.weights[i])
                add(by_size, plan.bins[i] * BLOCK + LANES, load(here, LANES) * plan.weights[i])
        # Each frame's spectrum goes in conjugated, so that the forward transform inverts it.
        for k in range(size // 2 + 1):
            entry = at(jacobian, (block * jacobian.shape[1] + k) * 2 * BLOCK)
            first, second = load(by_size, k * BLOCK), load(by_size, k * BLOCK + LANES)
            a, b = first * load(entry, 0), first * load(entry, BLOCK)
            c, d = second * load(entry, LANES), second * load(entry, BLOCK + LANES)
            near, far = at(work, k * BLOCK), at(work, (-k & size - 1) * BLOCK)
            add(near, 0, a + d)
            add(near, LANES, c - b)
            add(far, 0, a - d)
            add(far, LANES, c + b)
        _transform(work, plan.twiddles)
        for n in range(0, size, LANES):
            window = load(plan.window, n) * 0.5
            for part in range(0, BLOCK, LANES):
                for i in range(LANES):
                    store(tile, i * LANES, load(work, plan.rows[n + i] * BLOCK + part))
                _transpose(tile)
                for i in range(LANES):
                    start = plan.starts[block * BLOCK + part + i]
                    add(by_sample, start + n, load(tile, i * LANES) * window)
