"""Any metric of a DX7 voice, as Dexed's engine plays it, as a function on the unit cube."""

import numpy as np

from matcher.search.metric_objective import MetricObjective
from matcher.sound.pitch import key_of, strongest_frequency
from matcher.synth.dx7.engine import dexed
from matcher.synth.dx7.space import VoiceSpace
from matcher.synth.patch import Patch


class VoiceObjective(MetricObjective):
    """Voices are played on the key nearest to the target's pitch."""

    def _make_space(self, fundamental: float | None) -> None:
        dexed()  # says so now if it is missing
        self.key = np.clip(
            key_of(fundamental or self.pitch or strongest_frequency(self.flat)), 0, 127
        )
        level = float(np.sqrt(np.mean(self.target**2)))
        self.voices = VoiceSpace(len(self.target), round(self.key), level)

    def sound(self, point: np.ndarray) -> np.ndarray:
        return self.voices.sound(point)

    def patch(self, point: np.ndarray) -> Patch:
        return self.voices.patch(point)
