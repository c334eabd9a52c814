"""The noises of the headphone check."""

from collections.abc import Iterator

import numpy as np

RATE = 22_050  # keeps the check light on a slow connection; the tone is far below its limit
BAND = (564, 636)  # Hz
GAP = 0.5  # seconds between intervals
RAMP = 0.02
NOISES = 19  # an example, then six for each place of the tone


def noises() -> Iterator[tuple[int, np.ndarray]]:
    """Stereo runs of three one-second noises, each with the interval that holds the tone."""
    rng = np.random.default_rng(0)
    gap = np.zeros((round(GAP * RATE), 2))
    for number in range(NOISES):
        tone = (number + 1) % 3 + 1
        first, second, third = (_interval(rng, tone == place) for place in (1, 2, 3))
        yield tone, np.concatenate([first, gap, second, gap, third])


def _interval(rng: np.random.Generator, has_tone: bool) -> np.ndarray:
    left = rng.normal(scale=0.1, size=RATE)
    spectrum = np.fft.rfft(left)  # one second long, so its bins are hertz
    if has_tone:
        spectrum[BAND[0] : BAND[1] + 1] *= -1
    seconds = np.arange(RATE) / RATE
    edges = np.sin(np.pi / 2 * np.minimum(np.minimum(seconds, 1 - seconds) / RAMP, 1)) ** 2
    return np.column_stack([left, np.fft.irfft(spectrum, RATE)]) * edges[:, None]
