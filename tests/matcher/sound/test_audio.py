import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from matcher import MatcherError, read_sound

TIME = np.arange(48_000) / 48_000
STEREO = np.c_[0.4 * np.sin(2 * np.pi * 440 * TIME), 0.1 * np.sin(2 * np.pi * 1000 * TIME)]
NOISE = 0.1 * np.random.default_rng(0).standard_normal(48_000)


def saved(kind, samples=STEREO, subtype=None):
    file = io.BytesIO()
    soundfile.write(file, samples, 48_000, subtype, format=kind)
    return bytearray(file.getvalue())


def recorded(path, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        track = container.add_stream(codec, rate=48_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(STEREO.T.astype("f4", order="C"), "fltp", "stereo")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux([*track.encode(frame), *track.encode(None)])
    return path


@pytest.mark.parametrize(
    ("name", "codec"), [("a.m4a", "aac"), ("a.m4a", "alac"), ("a.webm", "libopus")]
)
def test_a_phones_recording_keeps_its_channels_level_and_timing(tmp_path, name, codec):
    samples, rate = read_sound(recorded(tmp_path / name, codec))
    assert (rate, len(samples)) == (48_000, pytest.approx(48_000, abs=1024))
    assert (samples[:48_000] - STEREO).std(axis=0).max() < 0.05


def test_a_flac_with_no_length_in_its_header_is_read_whole():
    flac = saved("FLAC")
    flac[22:26] = bytes(4)
    assert read_sound(io.BytesIO(flac))[0] == pytest.approx(STEREO, abs=2**-15)


@pytest.mark.parametrize("kind", ["WAV", "WAVEX", "RF64", "W64", "AIFF", "AU"])
def test_a_file_that_was_cut_short_is_refused(kind):
    whole = saved(kind)
    with pytest.raises(MatcherError, match="a: cut short: it holds 20% of the length"):
        read_sound(io.BytesIO(whole[: len(whole) // 5]), name="a")


@pytest.mark.parametrize(("name", "codec"), [("a.m4a", "aac"), ("a.webm", "libopus")])
def test_a_phones_recording_that_was_cut_short_is_refused(tmp_path, name, codec):
    options = {"movflags": "faststart"} if codec == "aac" else {}
    whole = recorded(tmp_path / name, codec, **options).read_bytes()
    with pytest.raises(MatcherError, match=r"cut short|damaged"):
        read_sound(io.BytesIO(whole[: len(whole) // 2]))


@pytest.mark.parametrize(("kind", "subtype"), [("MP3", None), ("OGG", "VORBIS"), ("OGG", "OPUS")])
def test_a_compressed_file_is_refused_if_cut_short_but_not_for_a_tag(kind, subtype):
    whole = saved(kind, np.tile(NOISE, 3), subtype)
    assert len(read_sound(io.BytesIO(whole + b"TAG" + b"\xe9" * 125))[0]) == 3 * 48_000
    with pytest.raises(MatcherError, match="a: cut short"):
        read_sound(io.BytesIO(whole[: len(whole) * 3 // 4]), name="a")


@pytest.mark.parametrize("order", [1, -1], ids=["dense first", "sparse first"])
def test_an_mp3_of_varying_bit_rate_that_states_no_length_is_read_whole(order):
    mp3 = saved("MP3", np.r_[NOISE, 0.001 * STEREO[:, 0]][::order])
    bare = mp3[mp3.index(mp3[:2], mp3.index(b"Xing")) :]
    assert len(read_sound(io.BytesIO(bare))[0]) == pytest.approx(2 * 48_000, abs=2400)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF000, 192_002])
def test_a_wav_from_a_pipe_or_a_careless_editor_is_whole(size):
    wav = saved("WAV")
    wav[4:8] = wav[40:44] = size.to_bytes(4, "little")
    assert len(read_sound(io.BytesIO(wav))[0]) == 48_000


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recorded(tmp_path / "other.m4a", "aac")
    Path("list.m4a").write_text("ffconcat version 1.0\nfile other.m4a\n")
    with pytest.raises(MatcherError, match="damaged"):
        read_sound("list.m4a")


def test_files_of_real_recorders_and_editors_are_read(shared):
    refused = []
    for path in shared.glob("audio-forms/*.*"):
        try:
            read_sound(path)
        except MatcherError:
            refused.append(path.name)
    assert sorted(refused) == ["SOURCES.md", "aac.m4a"]  # whose header has no sound after it
