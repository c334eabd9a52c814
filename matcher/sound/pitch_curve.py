"""How a sound's pitch moves, and the sound as it would be if its pitch held still.

A curve is in cents, at evenly spaced times from the first sample to the last. Several ways of
following the pitch are tried. The curve that is kept is the one that, undone, leaves the sharpest
partials, so a noisy track can never spoil a steady note.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from matcher.sound import RATE
from matcher.sound.pitch import OVERSAMPLING, aperiodicities, estimate_pitch, vertex

VIBRATO = 2 ** (3 / 12)  # the widest swing either way of a note that has a pitch
SPEECH = (66.0, 1500.0)  # hertz, within which any other pitch is sought
CELLS = 48  # an octave
SLACK = 4  # cells by which the path may lag a dip, as it does where a pure tone makes it shallow
VOICED = 0.4  # the most of a frame's power that may fail to repeat
DRUM = 400.0  # hertz, below which a drum's one strong partial lies
WIDEST = 3600  # cents either way


def find_curve(sound: np.ndarray, points: int) -> np.ndarray:
    """The pitch curve, about the pitch at which the sound is loudest; zeros if none helps."""
    centres = np.linspace(0, len(sound) - 1, points).astype(int)
    powers = ndimage.uniform_filter1d(sound**2, max(1024, len(sound) // points))[centres]
    powers = np.abs(powers / powers.max())
    # The freer a way of following, the more it must sharpen the partials to be believed.
    tracks = [(1.06, _track(sound, centres, powers, *SPEECH)), (1.1, _drum(sound, centres))]
    if pitch := estimate_pitch(sound):
        tracks.append((1.005, _track(sound, centres, powers, pitch / VIBRATO, pitch * VIBRATO)))
    curves = [(1.0, np.zeros(points))]
    for handicap, cents in tracks:
        if cents is not None:
            middle = np.quantile(cents, 0.5, weights=np.sqrt(powers), method="inverted_cdf")
            curves.append((handicap, np.clip(cents - middle, -WIDEST, WIDEST)))
    return min(curves, key=lambda each: each[0] * _blur(flatten(sound, each[1])))[1]


def clock_of(cents: np.ndarray, samples: int) -> np.ndarray:
    """For each sample, how many have passed in the flattened sound."""
    speed = np.interp(np.arange(samples), np.linspace(0, samples, len(cents)), 2 ** (cents / 1200))
    return np.cumsum(speed) - speed


def flatten(sound: np.ndarray, cents: np.ndarray) -> np.ndarray:
    """The sound resampled so as to undo a pitch curve."""
    if not cents.any():
        return sound
    clock = clock_of(cents, len(sound))
    places = np.interp(np.arange(clock[-1] + 1), clock, np.arange(len(sound)))
    return ndimage.map_coordinates(sound, [places], order=5)


def _blur(sound: np.ndarray) -> float:
    """How widely the whole sound's spectrum is spread: least for a few sharp partials."""
    size = fft.next_fast_len(2 * len(sound), real=True)
    magnitudes = np.abs(fft.rfft(sound.astype(np.float32), size))
    return float(magnitudes.mean() / np.sqrt(np.square(magnitudes).mean()))


def _track(
    sound: np.ndarray, centres: np.ndarray, powers: np.ndarray, lowest: float, highest: float
) -> np.ndarray | None:
    """The pitch at which each frame best repeats, along a path that seldom leaps."""
    length = max(1024, int(3.1 * RATE / lowest))
    padded = np.pad(sound, (length // 2, length))
    misses = aperiodicities(sliding_window_view(padded, length)[centres])
    cells = round(CELLS * np.log2(highest / lowest))
    edges = (OVERSAMPLING * RATE / np.geomspace(highest, lowest, cells + 1)).astype(int)
    costs = np.minimum.reduceat(misses[:, : edges[-1] + 1], edges[:-1], axis=1).clip(0, VOICED)
    costs += 0.04 * np.arange(cells) / CELLS  # every multiple of a period repeats as well
    leaps = 1.5 / CELLS * np.abs(np.arange(cells)[:, None] - np.arange(cells))
    path = cheapest_path(costs * powers[:, None] ** 0.25, leaps)
    cents, trust = np.zeros((2, len(centres)))
    for f, cell in enumerate(path):
        first, last = edges[max(cell - SLACK, 0)], edges[min(cell + 1 + SLACK, cells)]
        lag = first + misses[f, first : last + 1].argmin()
        a, b, c = misses[f, lag - 1 : lag + 2]
        if a > b < c and b < VOICED and powers[f] > 1e-5:
            cents[f] = -1200 * np.log2(vertex(misses[f], lag))
            trust[f] = (VOICED - b) / (abs(b) + 0.01)
    return _smoothed(cents, trust, 1.0) if powers @ (trust > 0) > 0.3 * powers.sum() else None


def cheapest_path(costs: np.ndarray, moves: np.ndarray) -> list[int]:
    """Viterbi's method: a column for each row of `costs`, where `moves[to, from]` costs too."""
    cheapest, origins = costs[0], []
    for row in costs[1:]:
        totals = cheapest + moves
        origins.append(totals.argmin(axis=1))
        cheapest = totals.min(axis=1) + row
    path = [int(cheapest.argmin())]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return path[::-1]


def _drum(sound: np.ndarray, centres: np.ndarray) -> np.ndarray | None:
    """The instantaneous frequency of the low end, which may fall too fast for frames to follow."""
    size = fft.next_fast_len(2 * len(sound))
    spectrum, hertz = fft.rfft(sound, size), fft.rfftfreq(size, 1 / RATE)
    low = spectrum * np.clip(hertz / 20, 0, 1) * np.clip(2 - hertz / DRUM, 0, 1)
    if np.linalg.norm(low) ** 2 <= 0.6 * np.linalg.norm(spectrum) ** 2:
        return None
    analytic = fft.ifft(low, size)[: len(sound)]
    width = max(len(sound) // len(centres), RATE // 200)
    turns = ndimage.uniform_filter1d(analytic[1:] * analytic[:-1].conj(), width)[centres - 1]
    turns[0] = turns[1]
    pitch, level = np.angle(turns) * RATE / (2 * np.pi), np.sqrt(np.abs(turns / abs(turns).max()))
    trust = level * (level > 0.01) * (pitch > 20)
    return _smoothed(1200 * np.log2(pitch.clip(20)), trust, 0.3) if trust.any() else None


def _smoothed(values: np.ndarray, trust: np.ndarray, stiffness: float) -> np.ndarray:
    """Whittaker's smoother, which also bridges the values that have no trust."""
    steps = np.diff(np.eye(len(values)), axis=0)
    return np.linalg.solve(np.diag(trust) + stiffness * steps.T @ steps, trust * values)
