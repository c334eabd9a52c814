"""The render stage: a whole sound from plain arrays, and derivatives taken back through it."""

from typing import NamedTuple, Self

import numpy as np
import soxr

from matcher.sound import RATE
from matcher.sound.spectra import FRAME
from matcher.synth.compiled.kernel import Voices
from matcher.synth.compiled.vectors import LANES, aligned
from matcher.synth.compiled.waves import Timing, add_elements, add_noise, pull_elements, pull_noise
from matcher.synth.models import CARRIER, MODULATOR
from matcher.synth.noise import noise_bands

CEILING = RATE - 20_000  # hertz above which a sideband folds back into hearing
FAINT = 0.002  # of its element's amplitude: a sideband that may fold back unheard
MOST_OVERSAMPLING = 16
_CENT = np.log(2) / 1200
_ORDERS = np.arange(1, 2000)
# J_n(I) is under (I / 2)^n / n!, so at these indices order n is still faint.
_INDICES = 2 * np.exp((np.log(FAINT) + np.cumsum(np.log(_ORDERS))) / _ORDERS)


def index_limits(frequencies: np.ndarray, ceiling: float = CEILING) -> np.ndarray:
    """For each (fc, fm) in hertz, the greatest index whose sidebands past `ceiling` are faint."""
    room = (ceiling - frequencies[..., CARRIER]) / np.maximum(frequencies[..., MODULATOR], 1e-9)
    return np.interp(room, _ORDERS, _INDICES, left=0)


class Wave(NamedTuple):
    """A sound's parameters, or the derivatives of some measure by each of them."""

    frequencies: np.ndarray
    """In hertz. This and the next three are by element and oscillator."""
    phases: np.ndarray
    """In turns."""
    times: np.ndarray
    """Of each breakpoint, in samples, rising from 0 to the sound's length or beyond."""
    levels: np.ndarray
    cents: np.ndarray = np.zeros(1)
    step: float = 1.0
    """Samples from one of `cents` to the next."""
    noise: np.ndarray = np.zeros((0, 0))
    """Amplitudes by band and breakpoint, at the first oscillator's times."""
    seed: int = 0

    def render(self, samples: int) -> np.ndarray:
        """The sound in float32, oversampled if its sidebands would otherwise fold back."""
        sound = self._elements(samples, factor := self._oversampling())
        if factor > 1:
            fast, sound = sound[: factor * samples], _frames(samples)
            sound[:samples] = soxr.resample(fast, factor, 1)[:samples]
        return self._with_noise(sound)[:samples]

    def render_plainly(self, samples: int) -> np.ndarray:
        """The sound as `pull` knows it: never oversampled."""
        return self._with_noise(self._elements(samples, 1))[:samples]

    def pull(self, by_sample: np.ndarray) -> Self:
        """From a measure's derivatives by the samples, those by these parameters."""
        padded = _frames(len(by_sample))
        padded[: len(by_sample)] = by_sample
        voices, timing = self._voices(1), self._timing(len(padded), 1)
        by, by_phase = Voices(*map(np.zeros_like, voices)), np.zeros_like(self.phases)
        by_clock = aligned(len(padded))
        pull_elements(voices, timing, padded, by, by_phase, by_clock)
        by_noise = Voices(*map(np.zeros_like, self._noise()))
        if len(self.noise):
            pull_noise(self._noise(), noise_bands(self.seed, len(self.noise)), padded, by_noise)
        return self._replace(
            frequencies=by.frequencies[0] / RATE,
            phases=by_phase,
            times=by.times[0],
            levels=by.levels[0],
            cents=self._pull_cents(by_clock.reshape(-1, LANES), timing.speed),
            noise=by_noise.levels[0, :, 0],
        )

    def _oversampling(self) -> int:
        highest = self.frequencies * np.exp(_CENT * self.cents.max())
        indices = self.levels[:, MODULATOR].max(axis=1) * 0.99  # patches hold rounded numbers
        for factor in range(1, MOST_OVERSAMPLING):
            if (indices < index_limits(highest, CEILING + (factor - 1) * RATE) + 1e-9).all():
                return factor
        return MOST_OVERSAMPLING

    def _elements(self, samples: int, factor: int) -> np.ndarray:
        sound = _frames(factor * samples)
        add_elements(self._voices(factor), self._timing(len(sound), factor), sound)
        return sound

    def _with_noise(self, sound: np.ndarray) -> np.ndarray:
        if len(self.noise):
            add_noise(self._noise(), noise_bands(self.seed, len(self.noise)), sound)
        return sound

    def _voices(self, factor: int) -> Voices:
        arrays = self.frequencies / (factor * RATE), self.times * float(factor), self.levels
        return Voices(*(np.array([each], float, order="C") for each in arrays))

    def _noise(self) -> Voices:
        levels = np.array(self.noise[None, :, None], order="C")
        times = np.resize(self.times[0, 0], levels.shape)
        return Voices(np.zeros(levels.shape[:3]), times, levels)

    def _places(self, samples: int, factor: int) -> np.ndarray:
        """Where the middle of each vector of samples lies along `cents`."""
        return np.arange(LANES / 2, samples, LANES) / (factor * self.step)

    def _timing(self, samples: int, factor: int) -> Timing:
        cents = np.interp(self._places(samples, factor), np.arange(len(self.cents)), self.cents)
        speed = np.exp(_CENT * cents)
        return Timing(np.array(self.phases, float), LANES * (np.cumsum(speed) - speed), speed)

    def _pull_cents(self, by_clock: np.ndarray, speed: np.ndarray) -> np.ndarray:
        """A vector's speed moves the clock within it, and in all that follow."""
        whole, within = (by_clock @ np.vander(np.arange(LANES, dtype="f"), 2, True)).T.astype(float)
        by_cents = (LANES * (whole.sum() - np.cumsum(whole)) + within) * speed * _CENT
        count = len(self.cents)
        before, along = np.divmod(np.minimum(self._places(by_clock.size, 1), count - 1), 1)
        early = np.bincount(before.astype(int), by_cents * (1 - along), count)
        return early + np.bincount(before.astype(int) + 1, by_cents * along, count + 1)[:count]


def _frames(samples: int) -> np.ndarray:
    return aligned(-(-samples // FRAME) * FRAME)
