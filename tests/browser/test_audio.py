"""The Web Audio module, judged by the samples that it renders."""

import numpy as np
import pytest

from tests.support import new_study

RATE, FADE = 48_000, 240
RISE = 0.5 - 0.5 * np.cos(np.pi * np.arange(FADE) / FADE)
RENDER = """async ([module, script]) => {
  const { Player } = await import(module);
  const context = new OfflineAudioContext(1, 48000, 48000);
  const sound = (seconds, value) => {
    const buffer = context.createBuffer(1, seconds * 48000, 48000);
    buffer.getChannelData(0).forEach((_, i, all) => (all[i] = value(i / 48000)));
    return buffer;
  };
  const sounds = {
    up: sound(0.5, () => 1),
    down: sound(0.5, () => -1),
    clock: sound(0.5, (t) => t),
    short: sound(0.1, () => 1),
  };
  const player = new Player(context);
  for (const [name, options] of script) {
    if (name === "stop") player.stop(options.when);
    else if (name === "volume") player.setVolume(options);
    else player.play(sounds[name], options);
  }
  return Array.from((await context.startRendering()).getChannelData(0));
}"""


@pytest.fixture
def render(app, site, tab, tmp_path):
    tab.goto(site.url + new_study(app, tmp_path).path)
    module = tab.evaluate("new URL('audio.js', document.styleSheets[0].href).href")
    return lambda *script: np.array(tab.evaluate(RENDER, [module, script]))


def faded(seconds):
    return np.concatenate([RISE, np.ones(round(seconds * RATE) - 2 * FADE), RISE[::-1]])


def timeline(*pieces):
    """Pieces in a row, a number standing for that many seconds of silence, filled up to 1 s."""
    parts = [np.zeros(round(p * RATE)) if np.isscalar(p) else p for p in pieces]
    return np.concatenate([*parts, np.zeros(RATE)])[:RATE]


def assert_sounds_like(rendered, expected):
    np.testing.assert_allclose(rendered, expected, atol=0.008)  # one sample of a fade's slope


def test_a_sound_fades_at_both_ends_and_does_not_start_again(render):
    assert_sounds_like(render(["up", {"when": 0.1}]), timeline(0.1, faded(0.5)))
    quieter = render(["volume", -20], ["up", {"when": 0.1}])
    assert_sounds_like(10 * quieter, timeline(0.1, faded(0.5)))


def test_switching_fades_out_and_then_in_and_restarts(render):
    switched = render(["up", {"when": 0.1}], ["down", {"when": 0.3}], ["stop", {"when": 0.6}])
    assert_sounds_like(switched, timeline(0.1, faded(0.205), -faded(0.3)))

    again = render(["clock", {"when": 0}], ["clock", {"when": 0.3}])
    assert again[round(0.405 * RATE)] == pytest.approx(0.1, abs=1e-4)


def test_keeping_the_position_goes_on_from_the_same_moment(render):
    kept = render(["up", {"when": 0.1}], ["clock", {"when": 0.3, "keepPosition": True}])
    rest = faded(0.295) * np.arange(round(0.205 * RATE), RATE // 2) / RATE
    assert_sounds_like(kept, timeline(0.1, faded(0.205), rest))
    assert kept[round(0.5 * RATE)] == pytest.approx(0.4, abs=1e-4)

    padded = {"when": 0.3, "keepPosition": True, "duration": 0.5}
    never_into_silence = render(["up", {"when": 0}], ["short", padded])
    assert_sounds_like(never_into_silence, timeline(faded(0.305), faded(0.1)))

    past_its_end = render(["up", {"when": 0}], ["short", {"when": 0.3, "keepPosition": True}])
    assert_sounds_like(past_its_end, timeline(faded(0.305), faded(0.1)))


def test_loops_fade_at_every_seam_and_keep_their_level(render):
    assert_sounds_like(render(["short", {"when": 0, "loop": True}]), np.tile(faded(0.1), 10))

    region = render(["clock", {"when": 0, "loop": True, "region": [0.2, 0.4]}])
    assert_sounds_like(region, np.tile(faded(0.2) * (0.2 + np.arange(9600) / RATE), 5))


def test_switching_during_a_fade_makes_no_click(render):
    times = [0.1, 0.102, 0.103, 0.11, 0.606]
    names = ["up", "down", "up", "down", "up"]
    rendered = render(*([name, {"when": when}] for name, when in zip(names, times, strict=True)))
    assert np.abs(np.diff(rendered)).max() < 0.011
    assert rendered[round(0.3 * RATE)] == -1
