"""Sounds to test with, and the error measure written out again with nothing from matcher."""

import wave

import numpy as np
import soundfile

QUICK = {"models": "static-1", "algorithms": "ces", "evaluations": 2000, "seconds": 0.3}


def note(pitch=440.0, seconds=0.5, rate=44100, level=0.4):
    """A decaying harmonic note."""
    t = np.arange(round(seconds * rate)) / rate
    partials = sum(np.sin(2 * np.pi * n * pitch * t) / n**2 for n in range(1, 5))
    return level * partials * np.exp(-2 * t / seconds) * np.minimum(1, 200 * np.minimum(t, t[::-1]))


def save(path, samples, rate=44100, subtype=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype=subtype)
    return path


def heard(path):
    """The samples of a file that must be mono, 16-bit and 44.1 kHz."""
    with wave.open(str(path)) as file:
        assert (file.getnchannels(), file.getsampwidth(), file.getframerate()) == (1, 2, 44100)
        return np.frombuffer(file.readframes(file.getnframes()), "<i2") / 32768


def error(target, sound):
    """Equations 6.3 and 6.4 of Mitchell (2010), on all frames with a window of five."""
    weights = [0.2, 0.4, 0.6, 0.8, 2, 0.8, 0.6, 0.4, 0.2]

    def spectra(x):
        frames = [x[i : i + 1024] * np.hamming(1024) for i in range(0, len(x) - 1023, 512)]
        return np.array([np.convolve(abs(np.fft.rfft(f)), weights, "same") for f in frames])

    wanted, got = spectra(target), spectra(sound)
    norms = np.linalg.norm(wanted, axis=1)
    return np.mean(np.linalg.norm(wanted - got, axis=1) / np.maximum(norms, 0.01 * norms.max()))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}
