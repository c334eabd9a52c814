"""Any patch as a Csound instrument, which plays as `playing.play` does, with a score for itself."""

import json
import textwrap
from collections.abc import Iterable
from pathlib import Path
from string import Template

from matcher.common.errors import SettingError
from matcher.sound import RATE
from matcher.synth import noise
from matcher.synth.patch import Patch
from matcher.synth.playing import Course, as_natural, sounding_pitch
from matcher.synth.rendering import render

MOST_VALUES = 1900  # Csound takes fewer than 2,000 arguments


def to_csound(patch: Patch) -> str:
    """The text of a .csd file."""
    sound, seconds = render(patch), patch.samples / RATE
    title = json.dumps(patch.name or patch.model).replace("<", "(")  # one line, and never a tag
    course, pitch, patch = (
        Course.of(sound, seconds),
        sounding_pitch(patch, sound),
        as_natural(patch),
    )
    curve = patch.pitch_curve
    data = [
        _array("giTimes", [*(patch.times or []), 1e6]),
        _array("giCents", [*curve.cents, curve.cents[-1]] if curve else [0, 0]),
    ]
    voices = []
    for n, each in enumerate(patch.elements, 1):
        assert isinstance(each.amplitude_envelope, list)
        assert isinstance(each.index_envelope, list)
        data += [
            _array(f"giAmplitude{n}", _held(each.amplitude_envelope)),
            _array(f"giIndex{n}", _held(each.index_envelope)),
        ]
        carrier, modulator = (phase % 1 for phase in each.phases or (0, 0))
        voices += [
            f"aIndex = {each.index:.7g} * Envelope:a(giIndex{n}, aPlace, aEnding)",
            f"aWave Element aHertz, {each.carrier:.10g}, {each.modulator:.10g}, aIndex, "
            f"{carrier:.7g}, {modulator:.7g}",
            f"aSum += {each.amplitude:.7g} * Envelope:a(giAmplitude{n}, aPlace, aEnding) * aWave\n",
        ]
    if patch.noise:
        data.append(_fill("noise.csd", state=noise.first_state(patch.noise.seed), **_NOISE))
        for n, layer in enumerate(patch.noise.layers, 1):
            data += [
                _array(f"giGains{n}", layer.gains),
                _array(f"giLevels{n}", _held(layer.envelope)),
                f"giNoise{n} Equalised giGains{n}",
            ]
            envelope = f"Envelope:a(giLevels{n}, aPlace, aEnding)"
            voices.append(f"aSum += {envelope} * table3:a(aLoop, giNoise{n}, 1, 0, 1)")
    return _fill(
        "instrument.csd",
        title=title,
        data="\n".join(data),
        voices=textwrap.indent("\n".join(voices), "  "),
        fundamental=patch.fundamental,
        pitch=pitch,
        gain=patch.gain,
        step=curve.step if curve else 1.0,
        loop=noise.LOOP,
        repeat=course.release - course.span,
        release=course.release,
        decay=course.decay,
        seconds=seconds,
    )


_NOISE = {
    "loop": noise.LOOP,
    "multiplier": noise.MULTIPLIER,
    "modulus": noise.MODULUS,
    "sizes": ", ".join(map(str, noise.EVENING)),
    "overlap": noise.OVERLAP,
}


def _fill(name: str, **values: object) -> str:
    text = (Path(__file__).parent / name).read_text(encoding="utf-8")
    return Template(text).substitute(
        {
            key: f"{value:.12g}" if isinstance(value, float) else value
            for key, value in values.items()
        }
    )


def _held(levels: list[float]) -> list[float]:
    return [*levels, levels[-1]]


def _array(name: str, values: Iterable[float]) -> str:
    numbers = [f"{value:.12g}" for value in values]
    if len(numbers) > MOST_VALUES:
        raise SettingError(
            f"the patch has a list of {len(numbers):,} values, and Csound takes {MOST_VALUES:,}"
        )
    line = f"{name}[] fillarray {', '.join(numbers)}"
    return textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)
