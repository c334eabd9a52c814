"""Any patch as a Csound instrument, with a score that plays the patch as it is."""

import json
import textwrap
from collections.abc import Iterable
from pathlib import Path
from string import Template

import numpy as np

from matcher.common.errors import SettingError
from matcher.sound import RATE
from matcher.sound.pitch import frequency_of
from matcher.synth import noise
from matcher.synth.dx7 import units
from matcher.synth.dx7.engine import fed_back, wiring
from matcher.synth.dx7.voice import CENTRED, Operator
from matcher.synth.patch import Patch
from matcher.synth.playing import Course, as_natural, sounding_pitch
from matcher.synth.rendering import render

MOST_VALUES = 1900  # Csound takes fewer than 2,000 arguments
LFO_WAVES = [
    "kLfo = 1 - 4 * abs(kPhase - 0.5) ; triangle",
    "kLfo = 1 - 2 * frac(kPhase + 0.5) ; falling saw",
    "kLfo = 2 * frac(kPhase + 0.5) - 1 ; rising saw",
    "kLfo = kPhase < 0.5 ? 1 : -1 ; square",
    "kLfo = sin(8 * taninv(1) * kPhase) ; sine",
    "kDrawn init 0 ; sample and hold\n"
    "  kDrawn = trigger(kPhase, 0.5, 1) == 1 ? (179 * kDrawn + 17) % 256 : kDrawn\n"
    "  kLfo = ((kDrawn + 128) % 256 + 1) / 128 - 1",
]
LONGEST_TAIL = 10  # seconds: a DX7 voice may never end, and its notes would pile up


def to_csound(patch: Patch) -> str:
    """The text of a .csd file."""
    sound, seconds = render(patch), patch.samples / RATE
    pitch = sounding_pitch(patch, sound)
    if patch.hold is None:
        course = Course.of(sound, seconds)
        instrument, block = _elements(as_natural(patch), pitch, course), 16
        note = f"{course.release:.12g} {pitch:.12g} 100"
    else:
        instrument, block, hold = _voice(patch, pitch), units.BLOCK, min(patch.hold, seconds)
        note = f"{max(hold, 0.002):g} {pitch:.12g} 100 {max(seconds - hold, 0.001):g}"
    return _fill(
        "file.csd",
        title=json.dumps(patch.name or patch.model).replace("<", "("),  # one line, and never a tag
        block=block,
        instrument=instrument,
        note=note,
        seconds=seconds,
    )


def _voice(patch: Patch, pitch: float) -> str:
    """The one voice of a dx7 patch, with its settings turned into octaves, seconds and hertz."""
    voice = patch.voice
    assert voice and patch.note is not None
    if any(each.left_depth or each.right_depth or each.rate_scaling for each in voice.operators):
        raise SettingError("the voice has keyboard scaling, so it can be exported only to syx")
    modulates, carriers, looped = wiring(voice.algorithm)
    data = [
        _array("giBends", units.BENDS[list(voice.pitch_levels)]),
        _array("giBendSpeeds", units.BEND_SPEEDS[list(voice.pitch_rates)]),
    ]
    amplitudes, operators, tail = [], [], 0.0
    for n, each in enumerate(voice.operators, 1):
        levels, speeds = units.levels_of(each), units.speeds_of(each)
        data += [_array(f"giLevels{n}", levels), _array(f"giSpeeds{n}", speeds)]
        share = units.TREMOLO_SHARES[each.tremolo_sensitivity]
        dip = f"0.01185 * exp({4.48 * share:.4g} * kTremolo)" if share else "0"
        amplitudes.append(f"  aAmp{n} Amplitude giLevels{n}, giSpeeds{n}, {dip}")
        inputs = "aFeedback" if n - 1 == looped else _sum(modulates[n - 1])
        operators.append(f"  a{n} = Operator({_hertz(each)}, aAmp{n}, {inputs})")
        if carriers[n - 1]:
            tail = max(tail, levels.max() / speeds[3] if levels[3] < 1 else np.inf)
    wait, fade = units.lfo_onset(voice.lfo_delay)
    return _fill(
        "voice.csd",
        pitch=pitch,
        key=frequency_of(patch.note + voice.transposition),
        gain=patch.gain,
        tail=min(tail, LONGEST_TAIL),
        data="\n".join(data),
        jump=units.JUMP,
        unity=units.UNITY,
        algorithm=voice.algorithm + 1,
        feedback=2.0 ** units.feedbacks(voice.algorithm)[voice.feedback],
        operators="\n".join(reversed(operators)),
        fed_back=fed_back(voice.algorithm) + 1,
        carriers=_sum(carriers),
        lfo=LFO_WAVES[voice.lfo_wave],
        lfo_hertz=units.LFO_HERTZ[voice.lfo_speed],
        lfo_phase=voice.lfo_sync / 2 + units.LFO_HERTZ[voice.lfo_speed] * units.BLOCK / RATE,
        wait=wait,
        fade=fade,
        vibrato=units.LFO_DEPTHS[voice.vibrato] * units.VIBRATO_OCTAVES[voice.vibrato_sensitivity],
        tremolo=units.LFO_DEPTHS[voice.tremolo],
        amplitudes="\n".join(amplitudes),
    )


def _hertz(operator: Operator) -> str:
    detune = operator.detune - CENTRED
    if operator.fixed:
        hertz = units.FIXED_GRID[operator.coarse, operator.fine]
        return f"{hertz * 2 ** (0.0008021 * max(detune, 0)):.7g}"
    ratio = units.RATIO_GRID[operator.coarse, operator.fine]
    return f"kHertz * {ratio:g}" + (f" * iDetune ^ ({detune})" if detune else "")


def _sum(operators: np.ndarray) -> str:
    return " + ".join(f"a{i + 1}" for i in np.flatnonzero(operators)) or "aNone"


def _elements(patch: Patch, pitch: float, course: Course) -> str:
    """A natural patch, which plays as `playing.play` has it."""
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
        "elements.csd",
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
        seconds=course.end,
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
