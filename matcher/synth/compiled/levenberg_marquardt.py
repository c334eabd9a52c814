"""The Levenberg-Marquardt method from one patch, compiled from end to end.

Unknowns are numbered from an oscillator's last parameter to its first, with the oscillators side by
side. A shaped envelope's breakpoints touch only their neighbours in time, so in that order the
normal equations are a band with a border, and Cholesky's method can pass over their zeros.
"""

import math
from typing import NamedTuple

import numpy as np

from matcher.synth.compiled.compiling import kernel, routine
from matcher.synth.compiled.decoding import decode_voices
from matcher.synth.compiled.fft import ROW
from matcher.synth.compiled.jacobian import fill_level_derivatives, fill_products
from matcher.synth.compiled.kernel import mean_error
from matcher.synth.compiled.vectors import at
from matcher.synth.models import FREQUENCY

FIRST_DAMPING = 0.02  # proposals start near a minimum, so the first step is almost Gauss-Newton's
STIFFNESS = 0.01  # damps the parameters that the frames barely see, which would otherwise leap
RETRIES = 5  # each damps eight times harder, and by the last a step is too short to matter
SETTLED = 0.002  # two steps running that gain less than this share of the error end the work


class LeastSquares(NamedTuple):
    """An objective, as compiled code takes it."""

    starts: np.ndarray
    weights: np.ndarray
    wanted: np.ndarray
    scales: np.ndarray
    knots: np.ndarray
    top: float


@kernel
def levenberg_marquardt(
    problem: LeastSquares,
    point: np.ndarray,
    error: float,
    bounds: np.ndarray,
    tuning: bool,
    steps: int,
) -> tuple[float, int]:
    """Move a batch of one unfolded point downhill in place, for at most `steps` steps.

    `bounds` is (lower or upper, oscillator, parameter), and frequencies move only if `tuning`.
    Gives the new error, and how many times each frame was transformed.
    """
    size, columns = point.size, point.shape[1] * (4 if tuning else 2)
    trial = np.empty(point.shape)
    here, there = point.reshape(bounds.shape[1:]), trial.reshape(bounds.shape[1:])
    normal, factor = np.empty((size + 1, size + 1)), np.empty((size + 1, size + 1))
    step = np.empty(size)
    damping, stalls, cost = FIRST_DAMPING, 0, 0
    for _ in range(steps):
        _linearise(problem, point, columns, normal)
        _hold_at_bounds(normal, here, bounds)
        cost += columns + 1
        gain = 0.0
        for _ in range(RETRIES):
            solve(normal, damping, factor, step)
            _take_step(here, step, bounds, there)
            voices = decode_voices(trial, problem.knots, problem.top)
            outcome = mean_error(
                voices, np.intp(0), problem.starts, problem.weights, problem.wanted, problem.scales
            )
            cost += 1
            if outcome < error:
                _take_step(here, step, bounds, here)
                gain, error, damping = error - outcome, outcome, max(damping / 4, 1e-6)
                break
            damping *= 8
        stalls = stalls + 1 if gain < SETTLED * error else 0
        if gain == 0 or stalls == 2:
            break
    return error, cost


@kernel
def _linearise(problem: LeastSquares, point: np.ndarray, columns: int, normal: np.ndarray) -> None:
    """The lower triangle of the normal equations, with their right-hand side as a last row."""
    oscillators, frames = 2 * point.shape[1], len(problem.starts)
    derivatives = np.empty((oscillators, point.shape[3], frames))
    for o in range(oscillators):
        oscillator = point[0, o // 2, o % 2]
        fill_level_derivatives(oscillator, o % 2, problem.knots, problem.starts, derivatives[o])
        for f in range(frames):
            derivatives[o, FREQUENCY, f] = problem.top if columns > oscillators else 0.0
    voices = decode_voices(point, problem.knots, problem.top)
    products = np.empty((columns + 1, columns + 1))
    normal.fill(0)
    for f in range(frames):
        wanted = at(problem.wanted, f * ROW)
        fill_products(voices, problem.starts[f], problem.weights, wanted, products)
        # The error is a mean of norms. Dividing by the norm makes least squares minimise that.
        scale = problem.scales[f]
        weight = 1 / (frames * scale * (math.sqrt(products[-1, -1]) + 1e-4 * scale))
        _add_frame(products, derivatives, f, weight, normal)


@kernel
def _add_frame(
    products: np.ndarray, derivatives: np.ndarray, f: int, weight: float, normal: np.ndarray
) -> None:
    """The chain rule, over only those unknowns that this frame hears."""
    oscillators, width = derivatives.shape[:2]
    # For each, its row of the normal equations and its column of the products.
    heard, values, count = np.empty((2, len(normal)), np.uintp), np.empty(len(normal)), 0
    for w in range(width - 1, -1, -1):
        for o in range(oscillators):
            if derivatives[o, w, f] != 0:
                heard[0, count] = (width - 1 - w) * oscillators + o
                heard[1, count] = oscillators + o if w == FREQUENCY else o
                values[count] = derivatives[o, w, f]
                count += 1
    heard[0, count], heard[1, count], values[count] = len(normal) - 1, len(products) - 1, 1.0
    for a in range(count + 1):
        row, column, value = heard[0, a], heard[1, a], values[a] * weight
        for b in range(a + 1):
            normal[row, heard[0, b]] += value * values[b] * products[column, heard[1, b]]


@routine
def _hold_at_bounds(normal: np.ndarray, here: np.ndarray, bounds: np.ndarray) -> None:
    """Make immovable each unknown that is at a bound and would be pushed past it."""
    oscillators, width = here.shape
    for i in range(here.size):
        o, w = i % oscillators, width - 1 - i // oscillators
        if here[o, w] == bounds[int(normal[-1, i] > 0), o, w]:
            normal[i, i] = np.inf


@kernel
def solve(normal: np.ndarray, damping: float, factor: np.ndarray, step: np.ndarray) -> None:
    """Cholesky's method, starting each row at its first entry that is not zero."""
    size = len(step)
    first = np.empty(size + 1, np.uintp)
    for i in range(size + 1):
        start = 0
        while start < i < size and normal[i, start] == 0:
            start += 1
        first[i] = start
        for j in range(start, min(i + 1, size)):
            entry = normal[i, j]
            for k in range(max(first[i], first[j]), np.uintp(j)):
                entry -= factor[i, k] * factor[j, k]
            if j < i:
                factor[i, j] = entry * factor[j, j]
            else:  # the diagonal holds reciprocals
                entry += damping * (normal[i, i] + STIFFNESS)
                factor[i, i] = 1 / math.sqrt(entry) if entry > 0 else 0.0
    for i in range(size - 1, -1, -1):
        step[i] = factor[size, i] * factor[i, i]
        for k in range(first[i], np.uintp(i)):
            factor[size, k] -= factor[i, k] * step[i]


@routine
def _take_step(here: np.ndarray, step: np.ndarray, bounds: np.ndarray, there: np.ndarray) -> None:
    oscillators, width = here.shape
    for i in range(here.size):
        o, w = i % oscillators, width - 1 - i // oscillators
        there[o, w] = min(max(here[o, w] + step[i], bounds[0, o, w]), bounds[1, o, w])
