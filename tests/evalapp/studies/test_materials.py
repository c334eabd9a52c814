import numpy as np
import pyloudnorm
import pytest
import soundfile

from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Sitting, db
from evalapp.studies import catalogue, huggins
from evalapp.studies.catalogue import FrozenError, contents
from tests.support import Participant, make_set, new_study, part

STUDY = """name = "study"
set_volume = false
{top}
[[pages]]
kind = "ranking"
introduction = false
stimuli = "{stimuli}"
{settings}
"""


def write_study(folder, top="", stimuli="set", settings=""):
    (folder / "study.toml").write_text(STUDY.format(top=top, stimuli=stimuli, settings=settings))
    return folder / "study.toml"


def heard_loudness(path):
    samples, rate = soundfile.read(path, always_2d=True)
    return pyloudnorm.Meter(rate).integrated_loudness(samples[:, [0, -1]])


def test_nothing_passes_the_ceiling_and_one_gain_keeps_every_difference(app, tmp_path):
    folder = make_set(tmp_path / "set", stimuli=2, seconds=0.5, level=0.02)
    square = np.sign(np.sin(np.arange(22_050) / 3))
    soundfile.write(folder / "tone2/1.wav", 0.99 * square, 44_100)
    study = new_study(app, tmp_path, {"kind": "headphones"}, part())

    with app.app_context():
        materials, sounds = contents(study).materials, data_folder().sounds
    quiet, loud = materials.parts["ranking"].trials
    heard = [*quiet.files, *loud.files, *(noise.file for noise in materials.noises)]
    levels = {file: heard_loudness(sounds / file) for file in heard}
    assert max(levels, key=levels.get) == materials.loudest == loud.stimuli[0].file
    assert -18.11 < levels[materials.loudest] <= -17.99
    given = heard_loudness(folder / "tone2/1.wav") - heard_loudness(folder / "tone2/0.wav")
    assert levels[loud.files[1]] - levels[loud.target] == pytest.approx(given, abs=0.05)
    lowered = levels[quiet.target] - heard_loudness(folder / "tone1/0.wav")
    assert lowered == pytest.approx(materials.gain, abs=0.05)
    assert levels[loud.target] - heard_loudness(folder / "tone2/0.wav") == pytest.approx(
        lowered, abs=0.05
    )
    with app.app_context():
        assert f"Every sound is lowered by {-materials.gain} dB" in contents(study).delivery[0]


def test_a_file_above_full_scale_is_lowered_and_not_clipped(app, tmp_path):
    folder = make_set(tmp_path / "set", stimuli=2)
    click = np.zeros(44_100)
    click[100:102] = 3, 1.5
    soundfile.write(folder / "tone1/1.wav", click, 44_100, "FLOAT")
    study = new_study(app, tmp_path)

    with app.app_context():
        trial, other = contents(study).materials.parts["ranking"].trials
        targets = [soundfile.read(data_folder().sounds / t.target)[0] for t in (trial, other)]
        stored = soundfile.read(data_folder().sounds / trial.stimuli[0].file)[0]
    assert stored[100] / stored[101] == pytest.approx(2, abs=0.001)
    assert targets[0].std() == pytest.approx(targets[1].std(), rel=0.002)


def test_a_file_above_full_scale_is_lowered_once_however_often_its_study_is_loaded(app, tmp_path):
    folder = make_set(tmp_path / "set", stimuli=2)
    soundfile.write(folder / "tone1/1.wav", 3.0 * (np.arange(44_100) == 100), 44_100, "FLOAT")
    with app.app_context():
        first = contents(catalogue.load_study(write_study(tmp_path))).materials
        for top in ('title = "Renamed"', "loudness_ceiling = -17"):
            study = catalogue.load_study(write_study(tmp_path, top), replace=True)
            assert contents(study).materials.parts == first.parts


def test_huggins_noise_differs_between_the_ears_only_in_its_band():
    runs = list(huggins.noises())
    assert [tone for tone, _ in runs[:4]] == [2, 3, 1, 2]  # the page says where the example's is
    for tone, samples in runs[:3]:
        for place in (1, 2, 3):
            start = round((place - 1) * 1.5 * huggins.RATE)
            left, right = np.fft.rfft(samples[start : start + huggins.RATE], axis=0).T
            agreement = (left * right.conj()).real / np.abs(left * right)
            assert agreement[570:630].mean() == pytest.approx(-1 if place == tone else 1, abs=0.05)
            assert agreement[700:].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ({"stimuli": "sat"}, r"study.toml, line 7: pages\[1\].stimuli: .*sat.manifest.json"),
        ({"settings": 'trials = ["tone 1"]'}, "no trial 'tone 1'; did you mean 'tone1'"),
        ({"settings": "trials_per_sitting = 3"}, "needs 3 scored trials, but has 2"),
        ({"settings": "repeats = 3"}, "cannot repeat 3"),
    ],
)
def test_a_part_that_does_not_fit_its_set_is_refused(app, tmp_path, mistake, message):
    make_set(tmp_path / "set")
    with app.app_context():
        with pytest.raises(ValueError, match=message):
            catalogue.load_study(write_study(tmp_path, **mistake))
        assert catalogue.all_studies() == list(data_folder().root.rglob("*.wav")) == []


def test_a_missing_sound_is_named(app, tmp_path):
    (make_set(tmp_path / "set") / "tone2/3.wav").unlink()
    with pytest.raises(ValueError, match=r"tone2.3\.wav: cannot be read"):
        new_study(app, tmp_path)


@pytest.mark.parametrize(
    ("sounds", "cause"), [({"stimuli": 13}, "2 to 12"), ({"target": False}, "no target")]
)
def test_ranking_needs_a_target_and_2_to_12_sounds(app, tmp_path, sounds, cause):
    with pytest.raises(ValueError, match=cause):
        new_study(app, tmp_path, sounds=sounds)


def test_real_answers_freeze_meaning_and_sounds_but_not_the_rest(app, tmp_path):
    study = new_study(app, tmp_path)
    Participant(app, study.path, simulated="1").finish()
    with app.app_context():
        catalogue.load_study(write_study(tmp_path, settings="repeats = 1"), replace=True)
        assert db.session.query(Sitting).count() == 0
    Participant(app, study.path).submit()

    (tmp_path / "set").rename(tmp_path / "moved")
    same = {"stimuli": "moved", "settings": "repeats = 1"}
    with app.app_context():
        catalogue.load_study(write_study(tmp_path, "quota = 9", **same), replace=True)
        with pytest.raises(FrozenError, match="`exclude`"):
            top = "exclude.failed_catches = 3"
            catalogue.load_study(write_study(tmp_path, top, **same), replace=True)
        (tmp_path / "moved/tone1/1.wav").write_bytes((tmp_path / "moved/tone1/2.wav").read_bytes())
        with pytest.raises(FrozenError, match="its sounds"):
            catalogue.load_study(write_study(tmp_path, **same), replace=True)
        assert contents(catalogue.find_study("study")).definition.quota == 9
        assert db.session.query(Sitting).count() == 1


def test_deleting_a_study_leaves_the_sounds_that_another_uses(app, tmp_path):
    new_study(app, tmp_path)
    other = new_study(app, tmp_path, name="other")
    with app.app_context():
        catalogue.delete_study(catalogue.find_study("study"))
    assert Participant(app, other.path).finish()["ending"] == "finished"
    with app.app_context():
        catalogue.delete_study(catalogue.find_study("other"))
        assert list(data_folder().sounds.iterdir()) == []
