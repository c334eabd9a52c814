"""The spectra and spectrograms of the audition page, drawn without a plotting library.

They hold no text: the page lays its own axes over them, at the places that `AXIS` fixes.
"""

import io

import numpy as np
from PIL import Image

from matcher.sound import RATE
from matcher.sound.spectrograms import FFT_SIZE, spectrogram

AXIS = (40.0, 20_000.0)  # Hz, logarithmic
RANGE = 80.0  # dB below the target's greatest magnitude
WIDTH, HEIGHT = 480, 200
RAMP = [
    (13, 16, 28),
    (52, 28, 104),
    (150, 44, 120),
    (236, 104, 72),
    (252, 200, 96),
    (255, 252, 224),
]
TARGET_COLOUR, SOUND_COLOUR = "#7f9cc9", "#ffb454"


def draw(stem: str, sound: np.ndarray, target: np.ndarray | None = None) -> dict[str, bytes]:
    """A sound's spectrogram (PNG) and mean spectrum (SVG), by file name, on its target's scale."""
    own = _magnitudes(sound)
    wanted = own if target is None else _magnitudes(target)
    return {
        f"{stem}.png": _spectrogram(own, wanted.max()),
        f"{stem}.svg": _spectrum(own, None if target is None else wanted),
    }


def _magnitudes(sound: np.ndarray) -> np.ndarray:
    """Without the frames that overhang the ends, where an abrupt edge would smear the picture."""
    frames = spectrogram(sound)
    return frames[2:-2] if len(frames) > 8 else frames


def _heights(magnitudes: np.ndarray, top: float, count: int) -> np.ndarray:
    """Levels from 0 to 1, in `count` logarithmic bands along the last axis."""
    edges = np.geomspace(*AXIS, count + 1) * FFT_SIZE / RATE
    centres = np.sqrt(edges[:-1] * edges[1:])
    below, part = centres.astype(int), centres % 1
    between = magnitudes[..., below] * (1 - part) + magnitudes[..., below + 1] * part
    strongest = np.maximum.reduceat(magnitudes, np.rint(edges).astype(int), axis=-1)[..., :-1]
    bands = np.where(np.diff(edges) < 1, between, strongest)  # narrow bands lie between bins
    return np.clip(1 + 20 * np.log10(bands / (top or 1) + 1e-9) / RANGE, 0, 1)


def _spectrogram(magnitudes: np.ndarray, top: float) -> bytes:
    columns = np.linspace(0, len(magnitudes), min(WIDTH, len(magnitudes)), endpoint=False)
    heights = _heights(np.maximum.reduceat(magnitudes, columns.astype(int)), top, HEIGHT)
    image = Image.fromarray(np.rint(63 * heights.T[::-1]).astype(np.uint8))
    places = np.linspace(0, 63, len(RAMP))
    palette = [np.interp(np.arange(64), places, channel) for channel in np.transpose(RAMP)]
    image.putpalette(np.transpose(palette).astype(np.uint8).tobytes())
    file = io.BytesIO()
    image.save(file, "PNG")
    return file.getvalue()


def _spectrum(own: np.ndarray, wanted: np.ndarray | None) -> bytes:
    behind = own if wanted is None else wanted
    spectra = [np.sqrt(np.square(each).mean(axis=0)) for each in (own, behind)]
    top = 2 * spectra[1].max()
    rows = ((HEIGHT * (1 - _heights(each, top, WIDTH))).tolist() for each in spectra)
    sound, target = (" ".join(f"{x},{y:.1f}" for x, y in enumerate(row)) for row in rows)
    area = f'<path d="M0,{HEIGHT} {target} V{HEIGHT}" fill="{TARGET_COLOUR}" opacity=".6"/>'
    line = (
        f'<path d="M{sound}" fill="none" stroke="{SOUND_COLOUR}" stroke-width="1.25" '
        'stroke-linejoin="round" vector-effect="non-scaling-stroke"/>'
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH - 1} {HEIGHT - 1}" '
        f'preserveAspectRatio="none">{area}{"" if wanted is None else line}</svg>'
    ).encode()
