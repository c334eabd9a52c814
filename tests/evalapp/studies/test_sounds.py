"""What a browser is sent: the stored samples, in a file whose size and checksum tell nothing."""

import io

import numpy as np
import pytest
import soundfile

from evalapp.methods.page import Page
from evalapp.participant import downloads
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Sitting
from evalapp.studies import sounds
from evalapp.studies.catalogue import contents
from tests.support import Participant, make_set, new_study, part, stored


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("media_type", ["audio/flac", "audio/wav"])
def test_a_pages_sounds_have_one_size_and_lose_nothing(
    app, tmp_path, monkeypatch, subtype, media_type
):
    monkeypatch.setattr(downloads, "_LONGEST_BLOCK", 10_000)  # as with 16 MB of padding
    folder, random = make_set(tmp_path / "set", trials=1, stimuli=2), np.random.default_rng(0)
    soundfile.write(folder / "tone1/1.wav", 0.02 * random.normal(size=32_393), 44_100, subtype)
    study = new_study(app, tmp_path)
    with app.app_context():
        materials = contents(study).materials
        files, sizes = materials.parts["ranking"].trials[0].files, set()
        for file in files:
            sent = downloads.download(file, files, compressed=media_type == "audio/flac")
            content = b"".join(sent.response)
            sizes |= {sent.content_length, len(content)}
            assert sent.mimetype == media_type
            samples = soundfile.read(data_folder().sounds / file)[0]
            assert np.array_equal(soundfile.read(io.BytesIO(content))[0], samples)
    assert len(sizes) == 1
    if media_type == "audio/flac":
        assert materials.heaviest_page == pytest.approx(3 * sent.content_length, abs=96)


@pytest.mark.parametrize("kind", ["abx", "bs1116", "mushra", "threshold"])
def test_two_slots_that_hold_one_sound_are_two_different_files(app, tmp_path, kind):
    settings = {"anchor35": False, "anchor70": False} if kind == "mushra" else {}
    study = new_study(app, tmp_path, part(kind, practice=0, **settings), sounds={"trials": 1})
    person = Participant(app, study.path)
    page = Page.model_validate(stored(app, Sitting)[0].plan[0])
    files = [page.playable[slot].file for slot in person.page["sounds"]]
    assert len(set(files)) == len(files) - 1
    for media_type in "audio/flac", "audio/wav":
        accept = {"Accept": media_type}
        replies = [person.client.get(url, headers=accept) for url in person.page["sounds"].values()]
        assert len({reply.data for reply in replies}) == len(files)
        assert len({str([h for h in r.headers if h[0] != "Date"]) for r in replies}) == 1
        if media_type == "audio/flac":  # whose first block has room for a checksum of the samples
            assert len({reply.data[:42] for reply in replies}) == 1
        for reply, file in zip(replies, files, strict=True):
            samples = soundfile.read(tmp_path / "data/sounds" / file)[0]
            assert np.array_equal(soundfile.read(io.BytesIO(reply.data))[0], samples)


def test_a_page_goes_as_wav_if_any_of_its_sounds_has_no_flac_file(app, tmp_path):
    study = new_study(app, tmp_path)
    with app.app_context():
        files = contents(study).materials.parts["ranking"].trials[0].files
        (data_folder().sounds / sounds.flac_name(files[1])).unlink()
        assert downloads.download(files[0], files, compressed=True).mimetype == "audio/wav"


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
