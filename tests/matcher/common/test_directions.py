import pytest

from matcher.common.directions import is_label, known_direction

LARGER = "PESQ, pesq_wb, ViSQOL v3, eSTOI, SI-SDR (dB), PEAQ ODG, NISQA_mos, PEMO-Q, speakerSim"
SMALLER = "relative_spectral_error, Mel distance, MCD, si_sdr_loss, WARP-Q, dissimilarity"


def test_a_name_gives_its_direction_however_it_is_written():
    assert set(map(known_direction, LARGER.split(", "))) == {"larger"}
    assert set(map(known_direction, SMALLER.split(", "))) == {"smaller"}
    assert known_direction("Signal-to-distortion ratio") == "larger"


@pytest.mark.parametrize("name", ["bitrate", "my_score", "stoic", "terror", "similarity_error"])
def test_other_names_give_none(name):
    assert known_direction(name) is None


def test_code_numbers_are_labels():
    assert all(map(is_label, ["voice_id", "ID", "systemId", "Item no."]))
    assert not any(map(is_label, ["video", "bitrate", "similarity_index"]))
