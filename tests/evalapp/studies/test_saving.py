"""Changing a study: what is refused, what is kept, and how little is done again."""

import json
from zipfile import ZipFile

import numpy as np
import pytest
import soundfile
from sqlalchemy import update

import matcher
from evalapp.errors import EvalappError
from evalapp.sittings.admission import admit
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Study, StudyMaterials, db
from evalapp.studies import catalogue, metrics, sounds
from evalapp.studies.catalogue import FrozenError, contents, find_study
from evalapp.studies.definition import Definition
from evalapp.studies.export import study_results
from evalapp.studies.materials import in_folder
from tests.support import Participant, make_set, new_study, part, stored

MINE = {"mine": {"ranking": {"tone1": {"match1": 1.0}, "tone2": {"match1": 2.0}}}}


@pytest.fixture
def change(app, tmp_path):
    def change(name="study", **settings):
        with app.app_context():
            study, said = find_study(name), []
            definition = Definition(**contents(study).definition.model_dump() | settings)
            catalogue.update_study(study, definition, in_folder(tmp_path), tell=said.append)
            return contents(study).materials, said

    return change


@pytest.fixture
def reads(monkeypatch):
    """The sound files that are opened."""
    opened, read = [], matcher.read_sound
    monkeypatch.setattr(matcher, "read_sound", lambda path: opened.append(path) or read(path))
    return opened


def edit_manifest(folder, edit):
    manifest = json.loads((folder / "set/manifest.json").read_text())
    edit(manifest)
    (folder / "set/manifest.json").write_text(json.dumps(manifest))


def reverse_errors(manifest):
    for stimulus in manifest["trials"][0]["stimuli"]:
        stimulus["metrics"]["relative_spectral_error"] *= -1


def turn_round(manifest):
    manifest["directions"] = {"relative_spectral_error": "larger"}


@pytest.mark.parametrize("edit", [reverse_errors, turn_round])
def test_real_answers_freeze_metrics_too(app, tmp_path, change, reads, edit):
    study = new_study(app, tmp_path)
    Participant(app, study.path).submit()
    before, reads[:] = stored(app, StudyMaterials)[0].content, []
    edit_manifest(tmp_path, edit)
    with pytest.raises(FrozenError, match="its metrics cannot change"):
        change(quota=5)
    assert stored(app, StudyMaterials)[0].content == before and not reads


def test_before_real_answers_metrics_follow_the_set_and_pilots_stay(app, tmp_path, change):
    Participant(app, new_study(app, tmp_path).path, simulated="1").finish()
    edit_manifest(tmp_path, reverse_errors)
    materials, said = change()
    assert materials.parts["ranking"].trials[0].stimuli[0].metrics == {
        "relative_spectral_error": -0.1371
    }
    assert not said


def test_a_change_that_leaves_the_sounds_alone_opens_none(app, tmp_path, change, reads):
    study = new_study(app, tmp_path, {"kind": "headphones"}, part(), sounds={"level": 0.5})
    reads.clear()
    change(quota=3)
    change(pages=[{"kind": "headphones"}, part(repeats=1), part("semantic"), {"kind": "consent"}])
    with pytest.raises(ValueError, match="needs 3 scored trials"):
        change(pages=[part(trials_per_sitting=3)], loudness_ceiling=-30)
    Participant(app, study.path).submit({"replies": []})
    assert not reads


def test_a_frozen_design_is_refused_before_its_sets_are_looked_for(app, tmp_path, change):
    Participant(app, new_study(app, tmp_path).path).submit()
    (tmp_path / "set/manifest.json").unlink()
    with pytest.raises(FrozenError, match="`welcome`"):
        change(welcome="Hello")


def test_one_changed_sound_has_only_its_trial_read_again(app, tmp_path, change, reads):
    Participant(app, new_study(app, tmp_path, sounds={"trials": 5}).path).submit()
    (tmp_path / "set/tone2/1.wav").write_bytes((tmp_path / "set/tone2/2.wav").read_bytes())
    before, reads[:] = set(app.config["DATA_FOLDER"].sounds.iterdir()), []
    with pytest.raises(FrozenError, match="its sounds"):
        change()
    assert {path.parent.name for path in reads} == {"tone2", "sounds"} and len(reads) <= 12
    assert set(app.config["DATA_FOLDER"].sounds.iterdir()) == before


def test_saving_step_by_step_gives_the_study_that_saving_once_would(app, tmp_path, change):
    folder = make_set(tmp_path / "set", trials=3, stimuli=2, level=0.2)
    soundfile.write(folder / "tone3/1.wav", 0.9 * np.sin(np.arange(11_025) / 5), 44_100)
    new_study(app, tmp_path, part(trials=["tone1"]))
    steps = [
        {"pages": [part(trials=["tone1", "tone2"]), part("mushra", trials=["tone2"])]},
        {"pages": [part(), part("mushra", trials=["tone2"])]},
        {"loudness_ceiling": -10, "pages": [part(trials=["tone1"])]},
    ]
    for number, step in enumerate(steps):
        materials, _ = change(**step)
        fresh = new_study(app, tmp_path, *step.pop("pages"), name=f"fresh{number}", **step)
        with app.app_context():
            assert contents(fresh).materials == materials
            catalogue.delete_study(find_study(fresh.name))
            kept = {file.name for file in data_folder().sounds.iterdir()}
        assert kept == materials.files() | {f.replace("wav", "flac") for f in materials.heard()}


def test_a_study_with_a_gain_for_each_trial_keeps_its_sounds(app, tmp_path, change):
    folder = make_set(tmp_path / "set", stimuli=2)
    soundfile.write(folder / "tone2/1.wav", 0.9 * np.sin(np.arange(11_025) / 5), 44_100)
    study = new_study(app, tmp_path)
    old = stored(app, StudyMaterials)[0].content
    old["parts"]["ranking"]["trials"][0] = old["sets"]["set"]["trials"][0]  # as 1.0.0 left it
    old = {key: old[key] for key in ("sets", "parts", "noises", "loudest")}
    with app.app_context():
        db.session.execute(update(StudyMaterials).values(content=old))
        db.session.execute(update(Study).values(revision="1", materials_revision="1"))
        db.session.commit()
    Participant(app, study.path).submit()
    materials, _ = change(quota=5)
    assert materials.model_dump(mode="json")["parts"] == old["parts"]
    with app.app_context():
        assert "lowered one by one" in contents(find_study("study")).delivery[0]


def test_saving_again_puts_back_a_lost_sound(app, tmp_path, change):
    study = new_study(app, tmp_path, sounds={"level": 0.5})
    Participant(app, study.path).submit()
    for file in app.config["DATA_FOLDER"].sounds.iterdir():
        file.unlink()
    change()
    with app.app_context():
        assert sounds.missing_sound() is None


def test_added_metrics_outlast_any_change_but_that_of_their_sounds(app, tmp_path, change):
    new_study(app, tmp_path)
    with app.app_context():
        metrics.add_metrics(find_study("study"), MINE)
        catalogue.duplicate_study(find_study("study"), "copy")
    assert change("copy", welcome="Hello", loudness_ceiling=-40)[1] == []
    assert stored(app, Study)[1].added_metrics["mine"]["values"] == MINE["mine"]
    (tmp_path / "set/tone2/1.wav").write_bytes((tmp_path / "set/tone2/2.wav").read_bytes())
    _, said = change("copy", pages=[part(name="renamed")])
    assert "'mine' has lost 1 of its values" in said[0]
    with app.app_context():
        values = find_study("copy").added_metrics["mine"]["values"]
    assert values == {"renamed": {"tone1": {"match1": 1.0}}}


def test_a_metric_is_marked_only_if_it_was_added_or_reversed_after_real_answers(app, tmp_path):
    make_set(tmp_path / "set")
    edit_manifest(tmp_path, lambda m: m["trials"][0]["stimuli"][0]["metrics"].update(theirs=3))
    study = new_study(app, tmp_path)
    with app.app_context():
        metrics.add_metrics(find_study("study"), MINE | {"other": MINE["mine"]})
    Participant(app, study.path).finish()
    with app.app_context():
        for name in ("other", "theirs"):
            metrics.set_direction(find_study("study"), name, higher_is_closer=True)
        results = study_results("study")
    assert results.designs["ranking"].added_metrics == {"other", "theirs"}
    assert results.larger_is_closer == {"other", "theirs"}


def test_a_sets_findings_are_among_the_warnings(app, tmp_path):
    make_set(tmp_path / "set", trials=1, stimuli=3, seconds=0.5)
    edit_manifest(tmp_path, lambda manifest: manifest["trials"][0].pop("findings"))
    study = new_study(app, tmp_path, part(), part("semantic"))
    with app.app_context():
        (warning,) = (each for each in contents(study).warnings if "pitch" in each)
    assert warning.startswith("set: Wrong pitch in 3 of 4 sounds")


@pytest.mark.parametrize("name", ["ध्वनि", "Ho\u0308rtest"])
def test_a_name_may_hold_accents_that_are_characters_of_their_own(name):
    assert Definition(name=name, pages=[part()]).name == name


def test_a_frozen_part_cannot_begin_to_follow_the_studys_playback():
    def meaning(**own):
        pages = [part("abx", **own)]
        return Definition(name="a", playback={"loop": True}, pages=pages).meaning()

    assert meaning() != meaning(playback={})


def test_a_frozen_study_may_choose_to_keep_those_who_declined(app, tmp_path, change):
    Participant(app, new_study(app, tmp_path).path).submit()
    change(exclude={"declined_consent": False})
    assert stored(app, Study)[0].definition["exclude"]["declined_consent"] is False


def test_a_reversed_metric_follows_its_set_and_has_one_column(app, tmp_path, change):
    def give(value):
        def edit(manifest):
            for stimulus in (each for trial in manifest["trials"] for each in trial["stimuli"]):
                stimulus["metrics"]["mine"] = value

        edit_manifest(tmp_path, edit)

    make_set(tmp_path / "set")
    give(1.0)
    new_study(app, tmp_path)
    with app.app_context():
        metrics.set_direction(find_study("study"), "mine", higher_is_closer=True)
    give(7.0)
    change()
    with app.app_context():
        metrics.write_sheet(find_study("study"), tmp_path / "sheet.zip")
    header, first, *_ = ZipFile(tmp_path / "sheet.zip").read("stimuli.csv").decode().splitlines()
    assert header.count("mine") == 1 and float(first.split(",")[-1]) == 7


def test_parts_reported_as_one_cannot_give_one_name_to_two_sounds(app, tmp_path):
    make_set(tmp_path / "other/set")
    edit_manifest(tmp_path / "other", reverse_errors)
    pages = part(report_as="both"), part(report_as="both", stimuli="other/set")
    with pytest.raises(matcher.MatcherError, match="give the trials different names"):
        new_study(app, tmp_path, *pages)


def test_a_cancelled_label_cannot_lead_someone_else_into_its_sitting(app, tmp_path):
    new_study(app, tmp_path, entry="invitation")
    with app.app_context():
        study = find_study("study")
        catalogue.invite(study, ["JS"])
        admit(study, identifier="JS")
        catalogue.cancel_invitation(study, "JS")
        with pytest.raises(EvalappError, match="use another label"):
            catalogue.invite(study, ["JS"])
