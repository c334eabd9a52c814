"""What a browser is sent: the stored samples, in a size that tells nothing."""

import io

import numpy as np
import pytest
import soundfile

from evalapp.storage.folder import data_folder
from evalapp.studies import sounds
from evalapp.studies.catalogue import contents
from tests.support import Participant, make_set, new_study, part


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("media_type", ["audio/flac", "audio/wav"])
def test_a_pages_sounds_have_one_size_and_lose_nothing(
    app, tmp_path, monkeypatch, subtype, media_type
):
    monkeypatch.setattr(sounds, "_LONGEST_BLOCK", 10_000)  # as with 16 MB of padding
    folder, random = make_set(tmp_path / "set", trials=1, stimuli=2), np.random.default_rng(0)
    soundfile.write(folder / "tone1/1.wav", 0.02 * random.normal(size=32_393), 44_100, subtype)
    study = new_study(app, tmp_path)
    with app.app_context():
        materials = contents(study).materials
        files, sizes = materials.parts["ranking"].trials[0].files, set()
        for file in files:
            sent = sounds.deliver(file, files, compressed=media_type == "audio/flac")
            content = b"".join(sent.chunks)
            sizes |= {sent.size, len(content)}
            assert sent.media_type == media_type
            stored = soundfile.read(data_folder().sounds / file)[0]
            assert np.array_equal(soundfile.read(io.BytesIO(content))[0], stored)
    assert len(sizes) == 1
    if media_type == "audio/flac":
        assert materials.heaviest_page == pytest.approx(3 * sent.size, abs=12)


def test_a_page_goes_as_wav_if_any_of_its_sounds_has_no_flac_file(app, tmp_path):
    study = new_study(app, tmp_path)
    with app.app_context():
        files = contents(study).materials.parts["ranking"].trials[0].files
        (data_folder().sounds / sounds.flac_name(files[1])).unlink()
        assert sounds.deliver(files[0], files).media_type == "audio/wav"


def test_a_heavy_page_is_warned_of(app, tmp_path, monkeypatch):
    monkeypatch.setattr("evalapp.studies.contents.HEAVY_PAGE", 10_000)
    study = new_study(app, tmp_path, part(), sounds={"seconds": 1})
    with app.app_context():
        assert "the heaviest page takes" in contents(study).warnings[0]
        assert contents(study).delivery[1].startswith("The heaviest page weighs")


def test_the_headphone_check_may_be_the_heaviest_page(app, tmp_path):
    study = new_study(app, tmp_path, {"kind": "headphones"}, part())
    participant = Participant(app, study.path)
    urls, accept = participant.page["sounds"].values(), {"Accept": "*/*"}
    sent = sum(len(participant.client.get(url, headers=accept).data) for url in urls)
    with app.app_context():
        assert contents(study).materials.heaviest_page == pytest.approx(sent, rel=0.01)
