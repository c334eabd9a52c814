"""The pitch of a note, by the YIN method of de Cheveigné and Kawahara (2002)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from matcher.sound import RATE

LONGEST_PERIOD = 1700  # just under 26 Hz, below a piano's lowest note
FRAMES = 24
OVERSAMPLING = 4  # periods of a few dozen samples need finer steps than a sample
PERIODIC = 0.15  # the most of a frame's power that may fail to repeat
STEADY = 50  # cents from the median, within which most frames must lie
MISSING = 1e-3  # of the power: with less in its first two harmonics, a pitch is only implied
MISTUNED = 3  # cents of scatter about the harmonics; a tempered third has 7, and a fifth 1


def key_of(hertz: float) -> float:
    """The MIDI number of a frequency, with its fraction."""
    return 69 + 12 * float(np.log2(hertz / 440))


def frequency_of(key: float) -> float:
    return 440 * 2 ** ((key - 69) / 12)


def estimate_pitch(sound: np.ndarray) -> float | None:
    """The sound's fundamental frequency in hertz, or None if it does not hold one pitch."""
    length = min(3 * LONGEST_PERIOD, len(sound))
    starts = np.unique(np.linspace(0, len(sound) - length, FRAMES).astype(int))
    frames = sliding_window_view(sound, length)[starts]
    powers = frames.var(axis=1)
    frames = frames[powers > 1e-3 * powers.max()]
    periods = np.array([_period(differences) for differences in aperiodicities(frames)])
    if np.isnan(periods).all():
        return None
    agreeing = (
        np.abs(1200 * np.log2(periods / np.nanquantile(periods, 0.5, method="lower"))) < STEADY
    )
    return float(RATE / np.median(periods[agreeing])) if agreeing.mean() > 0.5 else None


def harmonic_pitch(sound: np.ndarray) -> float | None:
    """The pitch, if the partials are its harmonics.

    A chord nearly repeats at a pitch below all its notes, but tempered intervals miss the harmonics
    of that pitch. A string's partials miss them too, but only by a smooth stretch.
    """
    if not (pitch := estimate_pitch(sound)):
        return None
    powers = np.abs(np.fft.rfft(sound * np.hanning(len(sound)))) ** 2
    multiples = np.fft.rfftfreq(len(sound), 1 / RATE) / pitch
    nearest = np.rint(multiples).astype(int)
    shares = np.bincount(nearest, powers) / powers.sum()
    if shares[1:3].sum() > MISSING:
        return pitch
    harmonics = 1 + np.flatnonzero(shares[1:] > MISSING)
    centres = np.bincount(nearest, powers * multiples)[harmonics] / powers.sum() / shares[harmonics]
    weights = np.sqrt(shares[harmonics])
    stretches = np.vander(harmonics**2.0, 2) * weights[:, None]
    _, scatter, *_ = np.linalg.lstsq(stretches, 1200 * np.log2(centres / harmonics) * weights)
    return pitch if scatter.sum() < MISTUNED**2 else None


def strongest_frequency(sound: np.ndarray) -> float:
    """The frequency of the greatest peak that can be heard: the nearest thing to a pitch."""
    hertz = np.fft.rfftfreq(len(sound), 1 / RATE)
    return float(hertz[np.argmax(np.abs(np.fft.rfft(sound)) * (hertz > 20))].clip(20, 20_000))


def aperiodicities(frames: np.ndarray) -> np.ndarray:
    """For each frame and lag, the share of the power that does not repeat after that lag."""
    from scipy import fft

    length = frames.shape[1]
    size, lags = fft.next_fast_len(length + length // 3 + 1, real=True), length // 3 * OVERSAMPLING
    window = np.hanning(length)

    def autocorrelation(signal: np.ndarray) -> np.ndarray:
        powers = np.abs(fft.rfft(signal.astype(np.float32), size)) ** 2
        products = fft.irfft(powers, size * OVERSAMPLING)[..., :lags].astype(float)
        return products / (products[..., :1] + 1e-300)

    centred = frames - frames.mean(axis=1, keepdims=True)
    return 1 - autocorrelation(centred * window) / autocorrelation(window)


def vertex(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Where peaks or dips lie between samples, by a parabola through each and its neighbours."""
    a, b, c = values[places - 1], values[places], values[places + 1]
    return places + (a - c) / (2 * (a - 2 * b + c) + 1e-300)


def _period(differences: np.ndarray) -> float:
    """The first dip that is nearly as deep as any, in samples; NaN if none is deep enough."""
    running = np.cumsum(differences)[1:] / np.arange(1, len(differences))
    curve = differences[1:] / np.maximum(running, 1e-12)
    before, here, after = curve[:-2], curve[1:-1], curve[2:]
    dips = np.flatnonzero((here < before) & (here <= after) & (here < PERIODIC))
    if not dips.size:
        return np.nan
    a, b, c = before[dips], here[dips], after[dips]
    depths = np.maximum(b - (a - c) ** 2 / (8 * (a - 2 * b + c)), 0)
    lag = dips[np.argmax(depths < 2 * depths.min() + 0.01)] + 2
    return np.clip(vertex(differences, lag), lag - 1, lag + 1) / OVERSAMPLING
