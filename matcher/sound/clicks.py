"""Clicks, measured as leaps of the spectrum's floor.

A click spreads energy over every frequency for a moment, which lifts the mean of a frame's log
magnitudes above that of its neighbours. Sounds are mono at 44.1 kHz, and their level is ignored.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.sound import RATE

SIZE, HOP = 512, 128
FLOOR = 10 ** (-70 / 20)  # of the greatest magnitude
NEIGHBOURS = round(0.09 * RATE / HOP)  # 90 ms of frames, an odd number
ONSET = 0.01  # of the peak
ATTACK = 0.05  # seconds from the onset, in which a leap is the note's own
TOLERANCE = 1.5  # dB by which a clean sound's measure may pass its target's
ALLOWED = 1.0  # dB of those that a search may use, leaving room for 16-bit rounding


def leaps(sound: np.ndarray) -> np.ndarray:
    """By how many decibels each frame's floor passes the running median of its neighbours'.

    Frame `n` starts at sample `n * HOP`. Frames that start before the attack ends give 0.
    """
    from scipy import fft

    if len(sound) < SIZE or not sound.any():
        return np.zeros(1)
    frames = sliding_window_view((sound / np.abs(sound).max()).astype(np.float32), SIZE)[::HOP]
    magnitudes = np.abs(fft.rfft(frames * np.hanning(SIZE + 1)[:-1].astype(np.float32)))
    return leaps_in(magnitudes, attack_end(sound))


def leaps_in(magnitudes: np.ndarray, first: int) -> np.ndarray:
    """The same from a spectrogram, one row a frame. Frames before `first` give 0."""
    from scipy import ndimage

    lowest = max(FLOOR * magnitudes.max(), 1e-12)
    floors = 20 * np.log10(np.maximum(magnitudes, lowest)).mean(axis=1, dtype=float)
    result = floors - ndimage.median_filter(floors, NEIGHBOURS, mode="nearest")
    result[:first] = 0
    return result


def attack_end(sound: np.ndarray) -> int:
    """The first frame after the attack."""
    level = np.abs(sound)
    return round((np.argmax(level >= ONSET * level.max()) + ATTACK * RATE) / HOP)


def click_measure(sound: np.ndarray) -> float:
    """The greatest leap after the attack, in decibels. Compare it with the target's."""
    return max(0.0, float(leaps(sound).max()))
