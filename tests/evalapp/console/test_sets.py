import io
import json
import zipfile
from itertools import product

import pytest
import soundfile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import update

import matcher
from evalapp.console import sets, uploads
from evalapp.console.recipes import Matching
from evalapp.jobs import queue
from evalapp.storage.tables import Account, Job, StimulusSet, db
from matcher import SettingError
from matcher.search.settings import default_model
from matcher.sets.manifest import write_manifest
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
FITTED = json.dumps({"format": 1, "weights": {"facet_envelope": 1.0}}).encode()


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


def test_uploads_are_kept_for_a_day_or_while_anything_is_left_out(app, admin, monkeypatch):
    whole = start(admin, {"a.wav": wav()}).wait().path
    assert "Change files or settings" in admin.text
    monkeypatch.setattr(uploads, "KEPT_SECONDS", -1)
    start(admin, {"b.wav": wav(), "quiet.wav": wav(0)}).wait()
    kept = {path.name for path in files_under(app.config["DATA_FOLDER"].uploads)}
    assert kept == {"b.wav", "quiet.wav"} and "Change files" in admin.text
    assert "Change files" not in admin.open(f"{whole}/change").text and admin.path == whole


def test_a_set_stays_whole_until_its_replacement_is(app, admin):
    start(admin, {"a.wav": wav()}).wait()
    before = trials_of(app, admin)
    admin.open(f"/console/sets/{stored(app, StimulusSet)[0].id}/change")
    admin.press("Start matching", {"drop": "a.wav"}, files={"quiet.wav": wav(0)}).wait()
    assert "could not be made" in admin.text and "stays as it was: 1 trial" in admin.text
    assert trials_of(app, admin) == before and file_of(app, admin, "a/match1.wav")[:4] == b"RIFF"


def recipe_of(app, admin, files=(), **changes):
    admin.open("/console/sets/match").press(
        "Start matching", changes, files={"a.wav": wav(), **dict(files)}
    )
    with app.app_context():
        job = db.session.get(Job, admin.path.split("/")[-1])
        return job and Matching(**job.request["settings"]).recipe(sets.uploads_of(job))


def test_the_default_is_an_equally_loud_graded_ladder_of_pursuits_own_model(app, admin):
    recipe = recipe_of(app, admin, credit="The lab")
    assert (recipe.choose, recipe.graded, recipe.levels) == ("ladder", True, "equal")
    assert (recipe.models, recipe.credit) == ([default_model("pursuit")], "The lab")
    both = recipe_of(app, admin, choose="best", algorithms=["pursuit", "ces"], size="2")
    assert (both.models, both.levels) == (["dynamic-2"], "equal")


def test_a_dx7_voice_is_matched_and_downloaded(app, admin):
    pytest.importorskip("dexed")
    voice = {"model": "dx7", "size": "", "algorithms": ["random"], "evaluations": "20"}
    assert "Ready" in start(admin, {"a.wav": wav()}, **voice).wait().text
    assert len(file_of(app, admin, "a/match1.syx")) == 163


@pytest.mark.parametrize("field", ["objectives", "metrics"])
@pytest.mark.parametrize("name", ["os:getcwd", "metric.py:distance", "metric.json"])
def test_the_console_loads_no_metric_that_a_request_names(app, admin, field, name):
    assert recipe_of(app, admin, **{field: [name]}) is None
    assert admin.status == 400 and f"there is no metric '{name}'" in admin.text


def test_a_fitted_metric_is_uploaded_as_an_objective(app, admin):
    assert recipe_of(app, admin, {"bad.json": b"{}"}) is None
    assert "bad.json: not a fitted metric" in admin.text
    fitted = {"ours.json": FITTED}
    recipe = recipe_of(app, admin, fitted, choose="best", objectives=["log_mel_distance"])
    assert [each.name for each in recipe.load_metrics("objectives")] == [
        "log_mel_distance",
        "ours",
    ]
    assert [path.name for path in recipe.targets] == ["a.wav"]


def test_a_set_that_a_command_made_has_no_job_and_shows_its_findings(app, admin, tmp_path):
    for name, content in {"target.wav": wav(440), "sharp.wav": wav(466)}.items():
        (tmp_path / "in").mkdir(exist_ok=True)
        (tmp_path / "in" / name).write_bytes(content)
    with app.app_context():
        sets.add_set(tmp_path / "in")
    assert not stored(app, Job)
    assert "Wrong pitch in 1 of 2 sounds" in admin.open("/console/sets").follow("in").text


def test_the_page_of_a_large_set_stays_small_even_if_the_first_release_made_it(app, admin, tones):
    with app.app_context():
        folder = sets.folder_of(tones.id)
    manifest = matcher.read_manifest(folder)
    manifest.trials = [manifest.trials[0].model_copy(update={"name": str(n)}) for n in range(500)]
    write_manifest(manifest, folder)
    (folder / sets.OVERVIEW).unlink(), (folder / "audition.js").unlink()
    frame = admin.open(f"/console/sets/{tones.id}").page.iframe["src"]
    assert len(admin.page.find_all()) + len(admin.open(frame).page.find_all()) < 8000
    assert admin.follow("Next").status == 200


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


def review(admin, files, **fields):
    return admin.open("/console/sets/import").press("Continue", fields, files=files).wait()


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
    assert "Ready" in review(admin, files).press("Make the set").wait().text
    trial = trials_of(app, admin)["x"]
    (stimulus,) = trial["stimuli"]
    sounds = [
        soundfile.info(io.BytesIO(file_of(app, admin, f)))
        for f in (trial["target"], stimulus["file"])
    ]
    assert {(each.channels, each.samplerate) for each in sounds} == {(2, sounds[0].samplerate)}
    assert stimulus["metrics"]["relative_spectral_error"] > 0
    assert stimulus["metrics"].get("my_score") == (0.5 if "list.csv" in files else None)


TRIALS = {
    f"{t}/{c}.wav": wav(300 + 9 * n) for n, (t, c) in enumerate(product("pq", ["ref", *"ab"]))
}
BROKEN = TRIALS | {"q/b.wav": wav()[:2000]}


@pytest.mark.parametrize(
    "repair",
    [
        {"files": {"b.wav": wav(700)}},
        {"files": {"q/b.wav": wav(700)}},
        {"files": {"corrected.zip": zipped(TRIALS)}},
        {"repair-q/b.wav": {"another name.wav": wav(700)}},
    ],
    ids=["file", "folder", "zip", "beside the fault"],
)
def test_a_repair_completes_an_imported_set(app, admin, repair):
    assert "q/b.wav: cut short" in review(admin, {"sounds.zip": zipped(BROKEN)}).text
    assert "2 trials, 3 stimuli, 1 left out" in admin.press("Make the set").wait().text
    admin.follow("Change files or settings").press("Make the set", **repair).wait()
    assert "Check what was understood" in admin.text and "cannot be used" not in admin.text
    assert "Ready 2 trials, 4 stimuli" in admin.press("Make the set").wait().text
    assert list(trials_of(app, admin)) == ["p", "q"]


def test_what_was_understood_is_corrected_without_uploading_again(app, admin):
    files = {f"all/{c}/{t}.wav": wav(300 + len(c)) for c in ("clean", "new") for t in "ab"}
    assert "it is a guess" in review(admin, files).text and not stored(app, StimulusSet)[0].summary
    assert "To check" in admin.open("/console/sets").text
    admin.follow("sounds").press("Apply corrections", {"layout": "condition/trial"}).wait()
    admin.press("Apply corrections", {"target": "clean", "leave_out": "b.wav"}).wait()
    assert "Targets 1 (clean/a.wav)" in admin.text and "guess" not in admin.text
    assert "1 trial, 1 stimulus" in admin.press("Make the set", {"name": "ours"}).wait().text
    assert stored(app, StimulusSet)[0].name == "ours"


@pytest.mark.parametrize(
    "sounds", [{"s.zip": zipped(STEREO)}, {f"s/{k}": v for k, v in STEREO.items()}]
)
def test_a_sheet_comes_beside_its_sounds_and_its_metrics_get_directions(app, admin, sounds):
    sheet = b"trial,target,file,ViSQOL,mine\nt,x/target.wav,x/codec.wav,4,1"
    review(admin, sounds | {"list.csv": sheet})
    assert "visqol (larger is closer), mine (direction not known)" in admin.text
    admin.press("Apply corrections", {"role-mine": "larger"})
    admin.wait().press("Make the set").wait()
    directions = json.loads(file_of(app, admin, "manifest.json"))["directions"]
    assert directions == {"visqol": "larger", "mine": "larger"}


def test_a_damaged_zip_is_taken_back_and_a_taken_name_loses_no_upload(app, admin, tones):
    admin.open("/console/sets/import").press("Continue", {"name": "tones"}, files=STEREO)
    assert "already exists" in admin.text and "Already uploaded: x" in admin.text
    admin.press("Continue", {"name": "other"}, files={"b.zip": b"PK"}).wait()
    assert "B.zip: damaged" in admin.text.replace("b.zip", "B.zip") and "Make the" not in admin.text
    damaged = admin.page.select_one("[aria-label='Remove b.zip']")["value"]
    assert "Trials 1 (x)" in admin.press("Apply corrections", {"drop": damaged}).wait().text


def test_nothing_is_made_that_was_not_shown(app, admin, tones):
    review(admin, STEREO).press("Make the set", {"name": "tones"}, files={"x/more.wav": wav(500)})
    assert "already exists" in admin.text
    assert "(codec, more)" in admin.press("Make the set", {"name": "mine"}).wait().text
    assert (
        "no condition 'more'"
        in admin.press("Make the set", {"target": "more", "leave_out": "more.wav"}).wait().text
    )
    assert (
        "Ready 1 trial" in admin.press("Apply corrections").wait().press("Make the set").wait().text
    )


def test_a_form_found_again_by_back_loses_no_files_and_no_earlier_set(app, admin):
    def send(files, **fields):
        admin.page = first
        return admin.press("Continue", fields, files=files)

    first = admin.open("/console/sets/import").page
    send({"s.zip": zipped(BROKEN)})
    assert "not changed, since work on it had already begun" in send(STEREO).text
    admin.wait()
    assert "Replaced by later files: q/b.wav" in send({"s.zip": zipped(TRIALS)}).wait().text
    assert "Trials 1 (x)" in send(STEREO, name="other").wait().text
    assert "Trials 2 (p, q)" in admin.open("/console/sets").follow("sounds").text


def test_a_repair_on_an_older_page_replaces_the_file_that_it_was_beside(app, admin):
    older = review(admin, {"s.zip": zipped(BROKEN | {"p/a.wav": b""})}).page
    for _ in range(2):
        admin.page = older
        admin.press("Apply corrections", **{"repair-p/a.wav": {"new.wav": wav(700)}}).wait()
    assert "1 cannot be used" in admin.text and "q/b.wav: cut short" in admin.text


def test_a_set_can_still_be_heard_after_corrections_that_were_never_made(app, admin):
    review(admin, STEREO).press("Make the set").wait().follow("Change files or settings")
    admin.press("Apply corrections", {"target": "none"}).wait()
    assert admin.follow("See the set as it is").page.iframe and "Ready" in admin.text
    with app.app_context():
        sets.uploads_of(stored(app, Job)[0]).clear()
    assert admin.open(admin.path.partition("?")[0]).page.iframe


def test_an_import_that_the_first_release_queued_is_finished(app, admin):
    with app.app_context():
        kept = uploads.Uploads.of(admin.id)
        kept.folder.mkdir(parents=True)
        (kept.folder / "sounds.zip").write_bytes(zipped(STEREO))
        old = {"name": "old", "levels": None}
        sets.start_job(db.session.get(Account, admin.id), "old", kept, "import", old)
    assert "Ready 1 trial" in admin.open(f"/console/sets/{kept.token}").wait().text


def test_uploads_have_limits(app, admin, monkeypatch):
    monkeypatch.setattr(uploads, "MOST_FILES", 1)
    assert "b.wav: over the limit" in start(admin, {"a.wav": wav(), "b.wav": wav()}).text
    monkeypatch.setattr(uploads, "MOST_BYTES", 10_000)
    assert start(admin, {"a.wav": wav()}).status == 413 and "at a time" in admin.text


def test_a_folder_of_over_a_thousand_files_is_uploaded_whole(app, admin):
    files = {f"mos/{n}.wav": str(n).encode() * n for n in range(1100)}
    admin.open("/console/sets/import").press("Continue", files=files)
    kept = files_under(app.config["DATA_FOLDER"].uploads)
    assert {f"mos/{path.name}": path.read_bytes() for path in kept} == files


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
        "Continue" if kind == "import" else "Start matching", files=files
    )
    work(app)
    assert admin.status in (200, 400)
    written = {path for path in files_under(tmp_path) - before if path.parent != folder.root}
    assert all(path.is_relative_to(folder.uploads / admin.id) for path in written)
    with app.app_context():
        for each in sets.sets_of(None):
            assert not each.summary and "went wrong" not in each.job.note
    assert str(tmp_path) not in admin.open(admin.path).text


@pytest.mark.parametrize("field", ["objectives", "metrics"])
def test_a_metric_s_name_runs_no_code(field, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("open('ran', 'w').close()")
    with pytest.raises(SettingError, match="there is no metric 'mine:peaks'"):
        Matching(name="set", contrived=1, **{field: ["mine:peaks"]})
    assert not (tmp_path / "ran").exists()
