import numpy as np
import pytest

from matcher.sound import RATE
from matcher.sound.clicks import HOP, SIZE, TOLERANCE, click_measure, leaps

T = np.arange(RATE) / RATE
NOTE = np.exp(-2 * T) * sum(np.sin(2 * np.pi * 220 * n * T) / n for n in range(1, 9))


def test_a_step_in_level_is_a_click_and_a_swell_is_not():
    stepped = NOTE * np.where(T < 0.5005, 1, 0.3)
    swelled = NOTE * np.interp(T, [0.45, 0.55], [1, 0.3])
    assert click_measure(NOTE) < 0.2
    assert click_measure(swelled) < 0.2
    assert click_measure(stepped) > 2 * TOLERANCE
    assert (leaps(stepped).argmax() * HOP + SIZE / 2) / RATE == pytest.approx(0.5, abs=0.005)


def test_neither_level_nor_a_sharp_attack_after_silence_counts():
    struck = np.r_[np.zeros(RATE // 4), 3.0, NOTE]
    assert click_measure(struck) < 0.2
    stepped = NOTE * np.where(T < 0.5005, 1, 0.3)
    assert click_measure(1e-4 * stepped) == pytest.approx(click_measure(stepped), abs=1e-3)


@pytest.mark.parametrize("sound", [np.zeros(RATE), np.ones(10), np.eye(1, SIZE)[0]])
def test_silent_and_tiny_sounds_have_no_clicks(sound):
    assert click_measure(sound) == 0
