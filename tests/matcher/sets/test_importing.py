import io
import shutil
import zipfile

import numpy as np
import openpyxl
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import matcher
from matcher import MatcherError, SourceSound, SourceTrial, import_sounds
from matcher.common.zips import Limits, open_zip
from tests.matcher.sets.plain import QUICK, contents, error, heard, note, save

SHEET = """trial,target,file,condition,pesq
first,one/target.wav,one/low.wav,codec A,1.5
first,one/target.wav,one/high.wav,codec B,
second,two/Reference.wav,two/low.wav,codec A,3
"""


@pytest.fixture
def sounds(tmp_path):
    folder = tmp_path / "sounds"
    for name, pitch in [("one/target", 440), ("one/low", 400), ("one/high", 500)]:
        save(folder / f"{name}.wav", note(pitch, level=pitch / 1000))
    save(folder / "two/Reference.wav", note(300))
    save(folder / "two/low.wav", note(280, seconds=0.3))
    return folder


def outline(manifest):
    return {trial.name: [each.name for each in trial.stimuli] for trial in manifest.trials}


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return io.BytesIO(file.getvalue())


def test_a_folder_and_its_zip_give_the_same_measured_set(sounds, tmp_path):
    entries = {f"My sounds/{name}": content for name, content in contents(sounds).items()}
    entries |= {"__MACOSX/one/._low.wav": b"junk", "My sounds/one/Thumbs.db": b"junk"}
    (tmp_path / "upload.zip").write_bytes(zipped(entries).read())
    manifest = import_sounds(sounds, tmp_path / "a")
    import_sounds(tmp_path / "upload.zip", tmp_path / "b", workers=1)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert (outline(manifest), manifest.failures) == ({"one": ["high", "low"], "two": ["low"]}, [])
    low = manifest.trials[0].stimuli[1]
    measured = error(heard(tmp_path / "a/one/target.wav"), heard(tmp_path / "a" / low.file))
    assert low.metrics["relative_spectral_error"] == pytest.approx(measured, abs=1e-5)
    assert low.condition == "low" and low.metrics.keys() >= matcher.METRICS.keys()


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "Codec test\n\n" + SHEET.replace(",", ";").replace("1.5", "1,5").replace("/", "\\"),
        SHEET.replace("trial,target,file", "Trial,Reference,File name").replace("one/", "ONE/"),
        SHEET.replace("first,one/target.wav,one/high", ",,one/high"),
        SHEET.replace("\nfirst,one/target.wav,one/h", "\nFIRST,,one/h").replace("c A,3", "c  a,3"),
    ],
    ids=["plain", "european", "capitals", "merged", "respelt"],
)
def test_a_spreadsheet_names_trials_conditions_and_metrics(sounds, tmp_path, text):
    (sounds / "list.csv").write_text(text)
    manifest = import_sounds(sounds, tmp_path / "set")
    assert outline(manifest) == {"first": ["codec A", "codec B"], "second": ["codec A"]}
    stimuli = [each for trial in manifest.trials for each in trial.stimuli]
    assert [each.metrics.get("pesq") for each in stimuli] == [1.5, None, 3]
    assert all(trial.target for trial in manifest.trials) and not manifest.failures


def test_a_workbook_may_have_a_column_for_each_condition(sounds, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["trial", "target", "opus", "aac"])
    book.active.append([1, "one/target.wav", "one/low.wav", "one/high.wav"])
    book.save(sounds / "list.xlsx")
    assert outline(import_sounds(sounds / "list.xlsx", tmp_path / "set")) == {"1": ["opus", "aac"]}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("target.wav,one/high", "low.wav,one/high", "row 3: trial 'first' already has another"),
        ("one/target.wav,one/high.wav", ",", "row 3: no file is named"),
        ("B,", "B,good", "row 3: pesq is 'good'"),
    ],
)
def test_a_mistake_in_a_spreadsheet_is_named_with_its_row(sounds, tmp_path, old, new, message):
    (sounds / "list.csv").write_text(SHEET.replace(old, new))
    with pytest.raises(MatcherError, match=message):
        import_sounds(sounds, tmp_path / "set")
    assert not (tmp_path / "set").exists()


def test_bad_files_are_named_and_the_good_ones_kept(sounds, tmp_path):
    (sounds / "one" / "phone.m4a").write_bytes(b"not audio")
    save(sounds / "one" / "quiet.wav", np.zeros(5000))
    save(sounds / "two" / "Reference.wav", note()[:50], 192_000)
    manifest = import_sounds(sounds, tmp_path / "set")
    assert outline(manifest) == {"one": ["high", "low"]}
    assert [failure.cause.replace(",", ":").split(": ")[:2] for failure in manifest.failures] == [
        ["one/phone.m4a", "damaged"],
        ["one/quiet.wav", "silent"],
        ["two/Reference.wav", "too short"],
    ]
    assert soundfile.info(tmp_path / "set/one/low.wav").samplerate == 44100


def test_stereo_length_and_pitch_are_kept_at_one_rate(tmp_path):
    left = note(500, rate=16_000)
    save(tmp_path / "in/t/target.flac", note(rate=48_000, seconds=1), 48_000, "PCM_24")
    save(tmp_path / "in/t/stereo.wav", np.c_[left, left / 4], 16_000)
    save(tmp_path / "in/t/surround.wav", np.tile(note()[:, None] / 4, 6))
    import_sounds(tmp_path / "in", tmp_path / "set")
    infos = [soundfile.info(path) for path in sorted(tmp_path.glob("set/t/*.wav"))]
    assert {(info.samplerate, info.subtype) for info in infos} == {(48_000, "PCM_24")}
    assert [(info.channels, info.duration) for info in infos] == [(2, 0.5), (2, 0.5), (1, 1)]
    stereo, _ = soundfile.read(tmp_path / "set/t/stereo.wav")
    assert 2 * abs(np.fft.rfft(stereo[:, 0])).argmax() == 500
    assert stereo[:, 0].std() / stereo[:, 1].std() == pytest.approx(4, rel=1e-3)


@pytest.mark.parametrize(("levels", "ratio"), [("relative", 0.5), ("as-is", 0.5), ("equal", 1)])
def test_levels(tmp_path, levels, ratio):
    target = save(tmp_path / "a.wav", note())
    half = save(tmp_path / "b.wav", np.c_[note(), note()] / 2)
    trial = SourceTrial("a/b", target, [SourceSound("target", half, metrics={"mfcc_distance": 7})])
    (made,) = matcher.import_trials([trial], tmp_path / "set", levels=levels).trials
    wanted, got = (soundfile.read(tmp_path / "set" / file)[0] for file in made.files)
    assert (made.name, made.stimuli[0].name) == ("a/b", "target")
    assert made.stimuli[0].metrics["own_mfcc_distance"] == 7
    assert got.std() / wanted.std() == pytest.approx(ratio, rel=1e-3)
    if levels == "as-is":
        assert np.array_equal(wanted, heard(target))
    else:
        assert matcher.loudness(wanted) == pytest.approx(-23, abs=0.01)


def test_a_zipped_stimulus_set_comes_back_as_it_was(tmp_path):
    made = matcher.run_batch(matcher.Recipe(**QUICK, contrived=1, matches=2), tmp_path / "a")
    upload = shutil.make_archive(tmp_path / "upload", "zip", tmp_path, "a")
    assert import_sounds(upload, tmp_path / "b") == made
    (tmp_path / "a/tone1/trial.json").unlink()
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_a_cancelled_import_leaves_nothing(sounds, tmp_path):
    with pytest.raises(ZeroDivisionError):
        import_sounds(sounds, tmp_path / "set", progress=lambda *_: 1 / 0)
    assert list(tmp_path.iterdir()) == [sounds]


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (zipped({"a": b"", "../b": b""}), "outside"),
        (zipped({"a\\..\\..\\b": b""}), "outside"),
        (zipped({"a": bytes(1001)}), "more than the limit of 0.001 MB"),
        (zipped(dict.fromkeys("abcd", b"")), "holds 4 files"),
        (zipped({"a/b/c/d": b""}), "folders deep"),
        (zipped({"a": b"", "./a": b""}), "appears twice"),
        (zipped({"a": b"", "a/b": b""}), "cannot be unpacked"),
        (zipped({"a": b"a"}, zipfile.ZIP_BZIP2), "unusual compression"),
        (io.BytesIO(b"RIFF"), "not a zip file"),
        # Its headers claim 16 bytes.
        (
            io.BytesIO(zipped({"a": bytes(10_000)}).read().replace(b"\x10\x27", b"\x10\0")),
            "damaged",
        ),
    ],
)
def test_a_zip_stays_within_its_folder_and_limits(tmp_path, archive, message):
    with (
        pytest.raises(MatcherError, match=rf"up\.zip: .*{message}"),
        open_zip(archive, limits=Limits(3, 1000, 3), name="up.zip") as opened,
    ):
        opened.unpack(tmp_path / "in" / "here")
    assert not contents(tmp_path)


@given(
    st.lists(st.text("ab./\\: é", min_size=1, max_size=6), min_size=1, max_size=3, unique=True),
    st.lists(st.tuples(st.integers(1, 120), st.integers(0, 255)), max_size=2),
)
def test_any_upload_is_imported_or_refused_and_writes_nowhere_else(
    tmp_path_factory, names, changes
):
    folder = tmp_path_factory.mktemp("upload")
    wav = io.BytesIO()
    matcher.write_sound(wav, note(seconds=0.03))
    content = bytearray(zipped({f"{name}a.wav": wav.getvalue() for name in names}).read())
    for place, byte in changes:
        content[-place] = byte
    (folder / "up.zip").write_bytes(content)
    try:
        manifest = import_sounds(folder / "up.zip", folder / "set", levels="as-is")
    except MatcherError:
        assert [path.name for path in folder.iterdir()] == ["up.zip"]
    else:
        assert sorted(path.name for path in folder.iterdir()) == ["set", "up.zip"]
        assert all((folder / "set" / f).is_file() for t in manifest.trials for f in t.files)
