"""What the target's partials and level suggest for a voice."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import ndimage

from matcher.search.dx7.drafts import RATIOS
from matcher.search.dx7.expression import Tuning
from matcher.search.objective import Objective
from matcher.search.pursuit.partials import find_partials, sideband_pairs
from matcher.sound import RATE
from matcher.sound.spectra import HOP

LOUD = 13.5  # a carrier's level at the target's peak, which leaves it room to rise
LINE_SIZE = 2**19
LINE_STEP = RATE / LINE_SIZE  # hertz: half a step of detune at middle C


@dataclass(frozen=True)
class Hints:
    """Frequencies are multiples of the target's pitch."""

    harmonics: np.ndarray
    """Each as often as it is strong."""
    strays: np.ndarray
    """Partials between the harmonics, likewise."""
    pairs: np.ndarray
    """Carriers and modulators whose sidebands are there."""
    times: np.ndarray
    contour: np.ndarray
    """The target's level at those times."""
    seconds: float
    tuning: Tuning
    lines: np.ndarray
    """The whole sound's spectrum, in steps of `LINE_STEP`, with each peak sharpened."""

    @classmethod
    def of(cls, frames: Objective, flat: np.ndarray, tuning: Tuning) -> Self:
        pitch, partials = tuning.pitch(), find_partials(flat)
        ratios = np.r_[1, *(each.frequencies / pitch for each in partials[:1])]
        powers = np.r_[0.001, *(each.powers for each in partials[:1])]
        counts = np.ceil(30 * powers**0.3).astype(int)
        whole = ratios.round()
        is_harmonic = (np.abs(ratios - whole) < 0.02 * ratios.clip(1, 4)) & (whole >= 1)
        is_stray = ~is_harmonic & (powers > 0.001) & (ratios > 0.4)
        pairs, evidence = sideband_pairs(partials, RATIOS[-1] * pitch)
        levels = np.log2(np.linalg.norm(frames.wanted, axis=1) + 1e-9)
        return cls(
            np.repeat(whole, counts * is_harmonic),
            np.repeat(ratios, counts * is_stray),
            pairs[evidence >= 1][:16] / pitch,
            (frames.starts + HOP) / RATE,
            LOUD + np.maximum(levels - levels.max(), -8),
            len(frames.target) / RATE,
            tuning,
            _lines(flat),
        )

    def support(self, partials: np.ndarray) -> np.ndarray:
        """How well sets of partials, in hertz along the first axis, lie on the target's own."""
        places = (np.abs(partials) / LINE_STEP + 0.5).astype(int)
        return self.lines.take(places, mode="clip").sum(axis=0) + 1e-9


def _lines(flat: np.ndarray) -> np.ndarray:
    """The sound's level is evened out first, since a decay blurs its partials."""
    flat = flat[:LINE_SIZE]
    level = np.sqrt(np.abs(ndimage.uniform_filter1d(flat**2, RATE // 2)))
    evened = flat / (level + 0.03 * level.max()) * np.sin(np.linspace(0, np.pi, len(flat))) ** 0.5
    magnitudes = np.abs(np.fft.rfft(evened, LINE_SIZE))
    peaks = ndimage.maximum_filter1d(magnitudes, round(60 / LINE_STEP)) + 1e-9
    return (magnitudes / peaks) ** 2 * (peaks / peaks.max()) ** 0.4
