"""Audio files in and out. Samples are floats, full scale is 1, and channels are columns."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np
import soundfile
import soxr

from matcher.common.errors import SoundError
from matcher.common.files import SOUND_SUFFIXES, whole_file
from matcher.sound import RATE
from matcher.sound.spectra import FRAME

if TYPE_CHECKING:
    from av.container import InputContainer

MAX_SECONDS = 180
MAX_SAMPLES = MAX_SECONDS * 96_000 * 2  # over all channels
RATES = range(4_000, 384_001)
SILENCE = 10 ** (-80 / 20)
CANCELLED = 0.1  # of the channels' peak
EMPTY = 1e-4  # of the loudest channel's power
UNKNOWN_LENGTH = 2**63 - 1
STREAMED_SIZE = 0x7F00_0000  # a program that writes to a pipe states 2 or 4 GB, not knowing better
WHOLE = 0.99  # of the stated length; some editors' headers are a few bytes out
CODEC_DELAY = 0.2  # seconds
# Only containers of sound: given a playlist, FFmpeg would open the files and addresses in it.
FFMPEG_OPTIONS = {
    "format_whitelist": "mov,aac,mp3,flac,caf,matroska,asf",
    "protocol_whitelist": "none",
}
_LOGGED_SIZE = re.compile(
    r"^ *(?:RIFF|riff|Riff size|FORM|data|SSND|Data Size) *: (\d+)(?: \(should be (\d+)\))?$", re.M
)
# A recorder may leave the last page unmarked, and a tagger may add junk. A cut does both.
_CUT_OGG = ("lacks an end-of-stream bit", "Junk after the last page")

Source = str | PathLike[str] | IO[bytes]


def read_sound(source: Source, *, name: str | None = None) -> tuple[np.ndarray, int]:
    """The samples, shaped (frames, channels), and sample rate of a path or binary file.

    `name` stands for the file in messages.
    """
    name = name or name_of(source)
    with open_sound(source, name) as file:
        samples = file.read(file.frames, always_2d=True)
        is_cut = all(sign in file.extra_info for sign in _CUT_OGG)
    if not peak(samples) < 2**32:
        raise SoundError(f"{name}: damaged: some samples are infinite or not numbers")
    if is_cut and peak(samples) >= SILENCE:  # a silent one is refused as silent
        raise SoundError(f"{name}: cut short: its end is missing; copy or export it again")
    return samples, file.samplerate


def read_mono(source: Source) -> np.ndarray:
    """A file's sound as metrics take it: mono, at 44.1 kHz."""
    return as_mono(*read_sound(source))


@contextmanager
def open_sound(source: Source, name: str) -> Iterator[soundfile.SoundFile]:
    """Open a whole sound that is within the limits. Any failure names the file."""
    try:
        with (
            Path(source).open("rb")
            if isinstance(source, str | PathLike)
            else nullcontext(source) as stream,
            _natively(stream, name) or _transcoded(stream, name) as file,
        ):
            _check_limits(file.frames, file.samplerate, file.channels, name)
            _check_whole(*_data_sizes(file), name)
            yield file
    except OSError as error:
        raise SoundError(f"{name}: cannot be read: {error.strerror}") from None
    except soundfile.SoundFileError:
        raise _unreadable(name) from None


def _natively(stream: IO[bytes], name: str) -> soundfile.SoundFile | None:
    """The file, if libsndfile can read all of it.

    It cannot read AAC and its kin, or FLAC with no length in its header. It guesses the length of
    an MP3 that states none, and stops there.
    """
    try:
        file = soundfile.SoundFile(_Nameless(stream), "r")
    except soundfile.SoundFileError:
        return None
    seconds = _mp3_seconds(stream, name) if file.format == "MP3" else 0.0
    if (seconds - CODEC_DELAY) * file.samplerate <= file.frames < UNKNOWN_LENGTH:
        return file
    file.close()
    return None


def _mp3_seconds(stream: IO[bytes], name: str) -> float:
    """What the file really holds, counted without decoding it."""
    place, stated, found = stream.tell(), 0.0, 0.0
    with suppress(SoundError), _container(stream, name) as container:  # libsndfile may read it yet
        track = container.streams.audio[0]
        ticks = sum(packet.duration or 0 for packet in container.demux(track))
        stated, found = _stated_seconds(container), float(ticks * (track.time_base or 0))
    _check_whole(stated, found, name)
    stream.seek(place)
    return found


def _transcoded(stream: IO[bytes], name: str) -> soundfile.SoundFile:
    """The sound as FFmpeg decodes it."""
    from av import AudioResampler

    blocks, frames, to_floats = [], 0, AudioResampler("flt")
    with _container(stream, name) as container:
        for decoded in container.decode(container.streams.audio[0]):
            for block in to_floats.resample(decoded):
                rate, channels = block.sample_rate, block.layout.nb_channels
                frames += block.samples
                _check_limits(frames, rate, channels, name)
                blocks.append(block.to_ndarray().reshape(-1, channels))
        stated = _stated_seconds(container)
    if not blocks:
        raise _unreadable(name)
    if stated - frames / rate > CODEC_DELAY:
        _check_whole(stated, frames / rate, name)
    wav = io.BytesIO()
    soundfile.write(wav, np.concatenate(blocks), rate, "FLOAT", format="WAV")
    return soundfile.SoundFile(io.BytesIO(wav.getvalue()))


@contextmanager
def _container(stream: IO[bytes], name: str) -> Iterator["InputContainer"]:
    import av

    stream.seek(0)
    try:
        with av.open(stream, "r", options=FFMPEG_OPTIONS) as container:
            yield container
    except (av.FFmpegError, OSError, IndexError, ValueError):
        raise _unreadable(name) from None


def _unreadable(name: str) -> SoundError:
    return SoundError(
        f"{name}: damaged, or not in a format that can be read (WAV, AIFF, FLAC, Ogg, MP3 or M4A); "
        "convert it with an audio editor, or with: ffmpeg -i INPUT OUTPUT.wav"
    )


def _data_sizes(file: soundfile.SoundFile) -> tuple[int, int]:
    """The bytes stated and found. libsndfile shortens a cut file, and says so only in its log."""
    sizes = _LOGGED_SIZE.findall(file.extra_info) or [("0", "")]
    stated, found = sizes[0 if file.format == "W64" else -1]  # of W64, it checks only the whole
    return (int(stated), int(found)) if found and int(stated) < STREAMED_SIZE else (0, 0)


def _stated_seconds(container: "InputContainer") -> float:
    """0 if the file does not say."""
    track = container.streams.audio[0]
    # With no encoder's header, which also gives the start, a bare stream's length is a guess.
    if container.format.name in ("mp3", "aac") and not track.start_time:
        return 0.0
    if track.duration or len(container.streams) > 1:
        return float((track.duration or 0) * (track.time_base or 0))
    return (container.duration or 0) / 1e6  # WebM states only its longest stream's


def _check_whole(stated: float, found: float, name: str) -> None:
    if found < WHOLE * stated:
        raise SoundError(
            f"{name}: cut short: it holds {found / stated:.0%} of the length in its header; "
            "copy or export it again"
        )


def is_sound(path: Path) -> bool:
    """Whether a file found in a folder is meant as a sound, readable or not."""
    return (
        path.suffix.lower() in SOUND_SUFFIXES and not path.name.startswith(".") and path.is_file()
    )


def name_of(source: Source) -> str:
    return str(source if isinstance(source, str | PathLike) else getattr(source, "name", "sound"))


def _check_limits(frames: int, rate: int, channels: int, name: str) -> None:
    if rate not in RATES:
        raise SoundError(f"{name}: its sample rate, {rate} Hz, is outside 4 to 384 kHz")
    limit = min(MAX_SECONDS * rate, MAX_SAMPLES // channels)
    if frames > limit:
        raise SoundError(
            f"{name}: too long; the limit at this sample rate and channel count is "
            f"{limit / rate:.0f} s"
        )


def check_length(frames: int, rate: int, name: str) -> None:
    if frames * RATE < FRAME * rate:
        raise SoundError(
            f"{name}: too short: {1000 * frames / rate:.1f} ms of sound, and one frame of "
            f"analysis takes {1000 * FRAME / RATE:.1f} ms"
        )


def check_audible(samples: np.ndarray, rate: int, name: str) -> None:
    """Refuse a sound that is shorter than a frame, or silent apart from a DC offset."""
    check_length(len(samples), rate, name)
    if max(map(np.ptp, np.atleast_2d(samples.T))) / 2 < SILENCE:  # far faster than by `axis`
        raise SoundError(f"{name}: silent: its peaks are below -80 dBFS")


class _Nameless:
    """A file that soundfile must judge by its content, and that cannot raise inside C."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.read, self.tell = stream, stream.read, stream.tell

    def seek(self, offset: int, whence: int = 0) -> int:
        try:
            return self._stream.seek(offset, whence)
        except (OSError, ValueError, OverflowError):  # a damaged header points outside the file
            return self.tell()


def write_sound(target: Source, samples: np.ndarray, rate: int = RATE, bits: int = 16) -> None:
    """Write 16- or 24-bit PCM WAV with no metadata, rounding to the nearest step."""
    wav = io.BytesIO()  # libsndfile cannot pass on a full disk's error
    steps = (quantise(samples, bits) * 2**31).astype(np.int32)
    soundfile.write(wav, steps, rate, subtype=f"PCM_{bits}", format="WAV")
    if isinstance(target, str | PathLike):
        with whole_file(target) as partial:
            partial.write_bytes(wav.getvalue())
    else:
        target.write(wav.getvalue())


def quantise(samples: np.ndarray, bits: int = 16) -> np.ndarray:
    """The samples exactly as they will be read back from a written file."""
    scale = 2 ** (bits - 1)
    return np.clip(np.rint(np.asarray(samples, float) * scale), -scale, scale - 1) / scale


def resample(samples: np.ndarray, rate: int, new_rate: int) -> np.ndarray:
    return samples if rate == new_rate else soxr.resample(samples, rate, new_rate, quality="VHQ")


def as_mono(samples: np.ndarray, rate: int) -> np.ndarray:
    """One channel at 44.1 kHz, as metrics expect: the channels' mean, unless that cancels."""
    if samples.ndim > 1:
        mean = samples.mean(axis=1)
        cancels = peak(mean) < CANCELLED * peak(samples)
        samples = mix(samples, mixing_weights(samples)) if cancels else mean
    return resample(np.asarray(samples, float), rate, RATE)


def mixing_weights(samples: np.ndarray) -> np.ndarray:
    """Average the channels, leaving out empty ones and inverting those in opposite phase."""
    centred = samples - samples.mean(axis=0)
    power = np.einsum("ij,ij->j", centred, centred)
    loudest = power.argmax()
    weights = np.where(np.einsum("i,ij->j", centred[:, loudest], centred) < 0, -1.0, 1.0)
    weights[power < EMPTY * power[loudest]] = 0
    weights *= weights[weights.nonzero()[0][0]]  # the first channel keeps its polarity
    return weights / np.count_nonzero(weights)


def mix(samples: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.einsum("ij,j->i", samples, weights)  # BLAS's rounding can vary with its threads


def peak(samples: np.ndarray) -> float:
    return float(np.abs(samples).max(initial=0))
