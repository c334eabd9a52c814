import io
import json
import zipfile

import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

import matcher
from evalapp.console import sets, uploads
from evalapp.jobs import queue
from evalapp.storage.tables import Job, StimulusSet, db
from tests.evalapp.console.acting import Experimenter, values_of, wav, work
from tests.servers import on_both_databases
from tests.support import stored

QUICK = {
    "model": "static",
    "size": "1",
    "choose": "best",
    "algorithms": ["random"],
    "evaluations": "200",
}


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def start(admin, files, **changes):
    return admin.open("/console/sets/match").press("Start matching", QUICK | changes, files=files)


def file_of(app, admin, name):
    return admin.open(f"/console/sets/{stored(app, StimulusSet)[0].id}/files/{name}").response.data


def trials_of(app, admin):
    return {
        trial["name"]: trial for trial in json.loads(file_of(app, admin, "manifest.json"))["trials"]
    }


def files_under(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


def test_a_bad_file_is_named_and_the_good_ones_and_the_form_are_kept(app, admin):
    start(admin, {"oboe.wav": wav(), "notes.wav": b"not a sound"}, name="winds", seed="7")
    assert (
        admin.status == 400
        and "notes.wav: damaged" in admin.text
        and "oboe.wav Leave out" in admin.text
    )
    assert values_of(admin.page.select_one("[enctype]"))["seed"] == "7"
    assert (
        "Ready 2 trials, 2 stimuli"
        in admin.press("Start matching", files={"horn.wav": wav(330)}).wait().text
    )
    names = zipfile.ZipFile(io.BytesIO(admin.follow("Download").response.data)).namelist()
    assert {"winds/manifest.json", "winds/oboe/target.wav", "winds/index.html"} <= set(names)
    assert set(trials_of(app, admin)) == {"oboe", "horn"}
    assert not files_under(app.config["DATA_FOLDER"].uploads)


def test_a_mistaken_setting_keeps_the_files(app, admin):
    start(admin, {"a.wav": wav(), "b.wav": wav()}, size="999")
    assert admin.page.select_one("[aria-invalid]")["name"] == "size"
    admin.press("Start matching", {"size": "1", "drop": "b.wav", "contrived": "1"}).wait()
    assert set(trials_of(app, admin)) == {"a", "tone1"}


def test_what_only_the_batch_finds_is_named_and_can_be_replaced(app, admin):
    assert "quiet.wav: silent" in start(admin, {"a.wav": wav(), "quiet.wav": wav(0)}).wait().text
    admin.follow("Change files or settings").press("Start matching", files={"quiet.wav": wav(220)})
    assert "2 trials, 2 stimuli" in admin.wait().text and "Left out" not in admin.text


@on_both_databases
def test_a_batch_is_cancelled_resumed_and_deleted(app, admin, monkeypatch):
    run_batch = matcher.run_batch

    def cancelled_as_it_runs(*arguments, **options):
        admin.press("Cancel")
        return run_batch(*arguments, **options)

    start(admin, {"a.wav": wav()})
    with monkeypatch.context() as patch:
        patch.setattr(matcher, "run_batch", cancelled_as_it_runs)
        assert "Cancelled" in admin.wait().text
    assert "Ready" in admin.press("Resume").wait().text
    assert "keep their own copies" in admin.follow("Delete").text and stored(app, StimulusSet)
    admin.press("Delete set")
    assert not stored(app, StimulusSet) and not files_under(app.config["DATA_FOLDER"].sets)


@pytest.mark.parametrize(("crashes", "outcome"), [(1, "Ready"), (queue.MOST_CRASHES, "kept dying")])
def test_a_job_outlives_its_worker_unless_it_keeps_killing_it(app, admin, crashes, outcome):
    start(admin, {"a.wav": wav()})
    with app.app_context():
        for _ in range(crashes):
            db.session.execute(update(Job).values(state="running"))
            queue.requeue("sets", crashed=True)
    assert outcome in admin.wait().text


@on_both_databases
def test_names_differ_within_an_account_only(app, admin, tones):
    assert "already exists" in start(admin, {"a.wav": wav()}, name="tones").text
    assert start(Experimenter(app, "colleague"), {"a.wav": wav()}, name="tones").status == 200


STEREO = {"x/target.wav": wav(channels=2), "x/codec.wav": wav(445, channels=2, rate=48_000)}
SHEET = b"Trial;Target;File;My score\nx;target.wav;codec.wav;0,5\n"


@pytest.mark.parametrize(
    "files",
    [
        {f"chosen/{name}": content for name, content in STEREO.items()}
        | {"chosen/.DS_Store": b"x"},
        {"sounds.zip": zipped(STEREO)},
        {name[2:]: content for name, content in STEREO.items()} | {"list.csv": SHEET},
    ],
    ids=["folder", "zip", "sheet"],
)
def test_imported_sounds_keep_stereo_share_a_rate_and_are_measured(app, admin, files):
    assert "Ready" in admin.open("/console/sets/import").press("Import", files=files).wait().text
    trial = trials_of(app, admin)["x"]
    (stimulus,) = trial["stimuli"]
    sounds = [
        soundfile.info(io.BytesIO(file_of(app, admin, f)))
        for f in (trial["target"], stimulus["file"])
    ]
    assert {(each.channels, each.samplerate) for each in sounds} == {(2, sounds[0].samplerate)}
    assert stimulus["metrics"]["relative_spectral_error"] > 0
    assert stimulus["metrics"].get("my_score") == (0.5 if "list.csv" in files else None)


def test_uploads_have_limits(app, admin, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_FILES", 1)
    assert "b.wav: over the limit" in start(admin, {"a.wav": wav(), "b.wav": wav()}).text
    monkeypatch.setattr(uploads, "MOST_BYTES", 10_000)
    assert start(admin, {"a.wav": wav()}).status == 413 and "at a time" in admin.text


NAMES = st.lists(
    st.sampled_from(["..", "/", "\\", "a", "A", "C:", "é", ".zip", ".wav", ".csv", "x" * 300, " "]),
    min_size=1,
    max_size=6,
).map("".join)
CONTENTS = st.binary(max_size=40) | st.sampled_from(
    [wav()[:60], SHEET, zipped({"../../out.wav": b"x"})]
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    kind=st.sampled_from(["match", "import"]), files=st.dictionaries(NAMES, CONTENTS, max_size=3)
)
def test_malformed_uploads_stay_in_their_folder_and_fail_with_a_reason(
    app, admin, tmp_path, kind, files
):
    folder = app.config["DATA_FOLDER"]
    before = files_under(tmp_path)
    admin.open(f"/console/sets/{kind}").press(
        "Import" if kind == "import" else "Start matching", files=files
    )
    work(app)
    assert admin.status in (200, 400)
    written = {path for path in files_under(tmp_path) - before if path.parent != folder.root}
    assert all(path.is_relative_to(folder.uploads / admin.id) for path in written)
    with app.app_context():
        for each in sets.sets_of(None):
            assert each.job.state == "failed" and "went wrong" not in each.job.note
            assert str(tmp_path) not in each.job.note
