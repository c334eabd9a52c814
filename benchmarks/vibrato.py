"""For `benchmarks.hearing`: notes with vibrato, and how well a match follows their pitch.

Pitch is tracked by librosa's YIN, which no search uses.

Whether a note has vibrato is settled by the target alone, and by one figure: the part of its pitch
track from 4 to 8 Hz has an RMS of at least 5 cents, about the least that listeners hear. No frame
is left out for anything that the match does.
"""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self

import librosa
import numpy as np
import soundfile

import matcher
from matcher.sound import RATE

SOUNDFONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")
SOLOISTS = ("Violin ", "Viola ", "Cello ", "English Horn ", "Flute ")
HOP = 256
RATES = (4, 8)  # hertz
AUDIBLE = 5  # cents
SHORTEST = 0.5  # seconds: two cycles of the slowest vibrato
REACH = 2 ** (2 / 12)  # either way, within which a track cannot leap to another harmonic


class Note(NamedTuple):
    """A sound that holds one pitch, and its track in cents over the frames in which it does."""

    pitch: float
    frames: np.ndarray
    cents: np.ndarray

    @classmethod
    def of(cls, target: np.ndarray) -> Self | None:
        levels = librosa.feature.rms(y=target, hop_length=HOP)[0]
        loud = levels > 0.2 * levels.max()
        hertz = librosa.yin(target, fmin=55, fmax=2500, sr=RATE, hop_length=HOP)
        pitch = float(np.median(hertz[loud]))
        frames = loud & (np.abs(np.log(hertz / pitch)) < np.log(REACH))
        if frames.sum() < max(0.9 * loud.sum(), SHORTEST * RATE / HOP):
            return None
        return cls(pitch, frames, track(target, pitch)[frames])

    @property
    def vibrato(self) -> float:
        """The RMS, in cents, of what the track does at the rates of a vibrato."""
        spectrum = np.fft.rfft(self.cents - self.cents.mean(), norm="forward")
        rates = np.fft.rfftfreq(len(self.cents), HOP / RATE)
        return float(np.sqrt(2) * np.linalg.norm(spectrum[np.digitize(rates, RATES) == 1]))

    def correlation(self, sound: np.ndarray) -> float:
        return np.corrcoef(self.cents, track(sound, self.pitch)[self.frames])[0, 1]


def track(sound: np.ndarray, pitch: float) -> np.ndarray:
    hertz = librosa.yin(sound, fmin=pitch / REACH, fmax=pitch * REACH, sr=RATE, hop_length=HOP)
    return 1200 * np.log2(hertz / pitch)


def soloists() -> Iterator[tuple[str, np.ndarray]]:
    """As targets, the left channels of the SoundFont's solo recordings that last over a second."""
    if not SOUNDFONT.exists():
        print(f"Skipped the solo notes: {SOUNDFONT} is absent.")
        return
    data = SOUNDFONT.read_bytes()
    samples = np.frombuffer(data, "<i2", offset=data.index(b"smpl") + 8)
    headers = np.frombuffer(data, "S20, <u4, <u4, V8, <u4, V6", offset=data.rindex(b"shdr") + 8)
    for label, start, end, _, rate, _ in sorted(headers.tolist()):
        name = label.decode()
        if name.startswith(SOLOISTS) and name.endswith("(L)") and end - start > rate:
            soundfile.write(file := io.BytesIO(), samples[start:end], rate, format="WAV")
            file.seek(0)
            yield name[:-3], matcher.prepare_target(file, seconds=2, name=name).samples
