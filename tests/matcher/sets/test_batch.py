import hashlib
import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import psutil
import pyloudnorm
import pytest
import tomlkit
from scipy.stats import spearmanr

import matcher
from matcher import MatcherError, Recipe, run_batch
from matcher.common.errors import SoundError
from matcher.evolution.optimisers import Optimiser
from matcher.evolution.run import Solutions
from matcher.evolution.settings import RandomSettings
from matcher.sound.metrics import Metric
from tests.matcher.sets.plain import QUICK, contents, error, heard, note, save

RECIPES = Path(__file__).parents[3] / "stimuli"


class Cancelled(Exception):
    pass


def lufs(path):
    return pyloudnorm.Meter(44100).integrated_loudness(heard(path))


def ladders(**changes):
    recipe = matcher.read_recipe(RECIPES / "thesis-ranking.toml")
    return recipe.model_copy(update={"contrived": 2, "seconds": 0.5, **changes})


@pytest.fixture(scope="module")
def ranking(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranking")
    return run_batch(ladders(), folder, workers=1), folder


@pytest.fixture
def recipe(tmp_path, monkeypatch):
    """Its paths are relative, so they mean nothing to a process in another folder."""
    monkeypatch.chdir(tmp_path)
    for pitch in (300, 400, 500):
        save(tmp_path / "notes" / f"{pitch}.wav", note(pitch))
    return Recipe(**QUICK | {"algorithms": ["ces", "pursuit"]}, targets="notes", contrived=2)


def test_ladders_run_from_close_to_poor_at_one_loudness(ranking):
    manifest, folder = ranking
    assert manifest == matcher.read_manifest(folder)
    assert (manifest.selection.method, manifest.selection.levels) == ("ladder", "equal")
    assert [trial.name for trial in manifest.trials] == ["tone1", "tone2"]
    for trial in manifest.trials:
        errors = [
            error(heard(folder / trial.target), heard(folder / s.file)) for s in trial.stimuli
        ]
        recorded = [stimulus.metrics["relative_spectral_error"] for stimulus in trial.stimuli]
        assert recorded == pytest.approx(errors, abs=1e-5)
        assert len(errors) == 5 and errors[0] <= 0.25 and errors[-1] >= 0.6
        assert np.diff(errors).min() >= 0.05
        assert [lufs(folder / file) for file in trial.files] == pytest.approx([-23] * 6, abs=0.02)


def test_a_patch_renders_its_file_again(ranking, tmp_path):
    folder = ranking[1]
    trial = json.loads((folder / "manifest.json").read_text())["trials"][0]
    pairs = [(stimulus["patch"], stimulus["file"]) for stimulus in trial["stimuli"]]
    for patch, file in [*pairs, (trial["target_patch"], trial["target"])]:
        (tmp_path / "patch.json").write_text(json.dumps(patch))
        matcher.render_file(tmp_path / "patch.json", tmp_path / "again.wav")
        assert (tmp_path / "again.wav").read_bytes() == (folder / file).read_bytes()


def test_as_matched_levels_give_every_sound_the_target_s_gain(tmp_path):
    (trial,) = run_batch(ladders(contrived=1, levels="as-matched"), tmp_path).trials
    assert {stimulus.patch.gain for stimulus in trial.stimuli} == {trial.target_patch.gain}
    assert lufs(tmp_path / trial.target) == pytest.approx(-23, abs=0.02)
    assert lufs(tmp_path / trial.stimuli[-1].file) < -23.5


def test_a_ladder_from_several_algorithms_has_no_conditions(tmp_path):
    sound = save(tmp_path / "a.wav", note())
    mixed = Recipe(targets=sound, models="static-2", algorithms=["ces", "random"], choose="ladder")
    (trial,) = run_batch(mixed, tmp_path / "b").trials
    assert [each.condition for each in trial.stimuli] == [None] * 5


def test_a_random_target_without_a_ladder_is_redrawn_and_a_given_one_says_why(tmp_path):
    hard = {"seconds": 0.1, "contrived": 1, "close": 0.1, "seeds": [2]}
    (trial,) = run_batch(ladders(**hard), tmp_path / "a").trials
    assert "that gave no ladder" in trial.preparation[0]
    assert trial.stimuli[0].metrics["relative_spectral_error"] <= 0.1
    with pytest.raises(SoundError, match=r"tone1: no ladder.*last of 1 random targets"):
        run_batch(ladders(**hard, redraws=0), tmp_path / "b")
    given = Recipe(**QUICK, targets=save(tmp_path / "a.wav", note()), choose="ladder", gap=0.249)
    with pytest.raises(SoundError, match=r"a\.wav: no ladder: 5 matches at least 0\.249 apart"):
        run_batch(given, tmp_path / "c")


def test_sounds_chosen_for_disagreement_are_ordered_oppositely(tmp_path):
    manifest = run_batch(ladders(contrived=1, choose="disagreement"), tmp_path)
    assert manifest.selection.metrics == ["relative_spectral_error", "log_mel_distance"]
    stimuli = manifest.trials[0].stimuli
    columns = [[each.metrics[name] for each in stimuli] for name in manifest.selection.metrics]
    assert spearmanr(*columns).statistic <= -0.7


def test_a_trial_that_would_clip_is_lowered_as_a_whole(tmp_path):
    spike = note(level=0.02)
    spike[5000] = 0.9
    manifest = matcher.match(save(tmp_path / "a.wav", spike), tmp_path / "set", as_is=True, **QUICK)
    (trial,) = manifest.trials
    assert abs(heard(tmp_path / "set" / trial.target)).max() == pytest.approx(0.99, abs=1e-4)
    assert trial.stimuli[0].patch.gain == pytest.approx(0.99 / 0.9, rel=1e-3)
    assert "lowered the whole trial" in trial.preparation[-1]


def test_a_recipe_crosses_targets_models_algorithms_and_seeds(tmp_path):
    files = [save(tmp_path / folder / "oboe.wav", note()) for folder in "ab"]
    cross = {"models": ["static-1", "dynamic-1"], "algorithms": ["ga", "random"], "seeds": [1, 2]}
    trials = run_batch(Recipe(**QUICK | cross, targets=files), tmp_path / "set", workers=1).trials
    assert [trial.name for trial in trials] == ["oboe", "oboe-steady", "oboe-2", "oboe-steady-2"]
    assert [(each.name, each.condition) for each in trials[1].stimuli] == [
        (f"{algorithm}-static-1-seed{seed}", f"{algorithm}-static-1")
        for algorithm in ("ga", "random")
        for seed in (1, 2)
    ]
    assert len({each.patch.model_dump_json() for each in trials[0].stimuli}) == 4


@pytest.fixture
def extended(recipe, monkeypatch):
    """A recipe with an algorithm and a metric added as docs/architecture.md shows."""
    Path("own.py").write_text("def crest(target, sound): return abs(sound).max() / sound.std()")
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "own", raising=False)
    import own

    def guessing(run, settings):
        while True:
            x = run.rng.random((50, run.dimensions))
            yield Solutions(x, run.evaluate(x)).best(1)

    monkeypatch.setitem(matcher.METRICS, "crest", Metric("Crest factor", own.crest))
    monkeypatch.setitem(matcher.OPTIMISERS, "guessing", Optimiser(guessing, RandomSettings, ""))
    return Recipe(**recipe.model_dump() | {"algorithms": [*recipe.algorithms, "guessing"]})


def test_the_set_depends_on_the_seed_and_not_on_the_workers(extended):
    recipe = extended
    run_batch(recipe, "one", workers=1)
    stimulus = run_batch(recipe, "two", workers=2).trials[0].stimuli[-1]
    assert stimulus.condition == "guessing" and stimulus.metrics["crest"] > 1
    run_batch(recipe.model_copy(update={"seeds": [9], "targets": []}), "other", workers=1)
    assert contents(Path("one")) == contents(Path("two"))
    assert contents(Path("one"))["tone1/target.wav"] != contents(Path("other"))["tone1/target.wav"]


def test_a_cluster_with_no_shared_folder_makes_the_same_set(extended, tmp_path_factory):
    from distributed import Client

    recipe = extended
    elsewhere = tmp_path_factory.mktemp("cluster")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    common += ["--scheduler-file", "scheduler.json"]
    roles = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    cluster = [
        subprocess.Popen([sys.executable, "-m", "dask", *role, *common], cwd=elsewhere)
        for role in roles
    ]
    try:
        with Client(scheduler_file=elsewhere / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            run_batch(recipe, "there", scheduler=client.scheduler.address)
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
    finally:
        for process in cluster:
            process.kill()
            process.wait()
    run_batch(recipe, "here", workers=1)
    assert contents(Path("there")) == contents(Path("here"))
    assert sum(done.values()) == 5 and min(done.values()) >= 1


def test_an_interrupted_batch_resumes_without_redoing_a_trial(recipe):
    def stop_after_two(done, total, note):
        if done >= 2:
            raise Cancelled

    with pytest.raises(Cancelled):
        run_batch(recipe, "set", workers=1, progress=stop_after_two)
    assert sorted(path.name for path in Path("set").iterdir()) == ["300", "400"]
    written = Path("set/300/target.wav").stat().st_mtime_ns
    Path("set/400/target.wav").unlink()
    save(Path("set/.partial-1/target.wav"), note())
    Path("set/.partial-1.lock").touch()  # as a killed process leaves it
    reports = []
    run_batch(recipe, "set", workers=1, progress=lambda *report: reports.append(report))
    run_batch(recipe, "whole", workers=1)
    assert Path("set/300/target.wav").stat().st_mtime_ns == written
    assert contents(Path("set")) == contents(Path("whole"))
    assert reports == sorted(reports) and reports[-1] == (5, 5, "5 of 5 trials")


@pytest.mark.parametrize("ending", [Cancelled, MatcherError])
def test_cancelling_or_losing_a_worker_stops_the_others_in_mid_search(tmp_path, ending):
    endless = Recipe(**QUICK | {"evaluations": 10**8}, contrived=2)
    before, workers = psutil.Process().children(), []

    def end(done, total, note):
        if done > 0 and not workers:
            started = [each for each in psutil.Process().children() if each not in before]
            workers.extend(each for each in started if "--process-name" in each.cmdline())
            if ending is Cancelled:
                raise Cancelled
            workers[0].kill()

    with pytest.raises(ending):
        run_batch(endless, tmp_path, workers=2, progress=end)
    assert len(workers) == 2 and not any(worker.is_running() for worker in workers)
    assert not list(tmp_path.iterdir())


def test_another_set_or_a_stranger_s_files_are_never_replaced_unasked(tmp_path):
    sound, out = save(tmp_path / "a.wav", note()), tmp_path / "set"
    matcher.match(sound, out, **QUICK)
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    save(sound, note(600))
    for sounds in (sound, save(tmp_path / "b.wav", note())):
        with pytest.raises(MatcherError, match="holds 'a' from other sounds or settings"):
            matcher.match(sounds, out, **QUICK)
    with pytest.raises(MatcherError, match=r"notes\.txt: is in the way"):
        matcher.match(save(tmp_path / "notes.txt.wav", note()), out, overwrite=True, **QUICK)
    assert contents(out) == before
    matcher.match(tmp_path / "b.wav", out, overwrite=True, **QUICK)
    assert {name.split("/")[0] for name in contents(out).keys() ^ before} == {"a", "b"}


def test_a_set_can_be_written_into_the_current_folder(recipe):
    here = Path.cwd().stat().st_ino
    for _ in range(2):
        run_batch(recipe.model_copy(update={"algorithms": ["ces"]}), ".", workers=1, overwrite=True)
    assert Path.cwd().stat().st_ino == here
    assert Path("notes/300.wav").exists() and len(matcher.read_manifest(".").trials) == 5


def test_a_pattern_never_takes_the_set_s_own_sounds_as_targets(tmp_path):
    save(tmp_path / "notes/a.wav", note())
    for _ in range(2):
        manifest = matcher.match(tmp_path / "**/*.wav", tmp_path / "set", workers=1, **QUICK)
        assert [trial.name for trial in manifest.trials] == ["a"]


def test_a_half_finished_set_of_1_0_0_is_kept_and_the_refusal_says_why(tmp_path):
    old = Path(__file__).parents[2] / "formats" / "1" / "manifest.json"
    trial = json.loads(old.read_text())["trials"][0]
    sound, out = save(tmp_path / f"{trial['name']}.wav", note()), tmp_path / "set"
    save(out / trial["target"], note())
    (out / trial["name"] / "trial.json").write_text(json.dumps({"key": "0" * 64, "trial": trial}))
    before = contents(out)
    with pytest.raises(
        MatcherError, match=r"from version 1\.0\.0, .* cannot be mixed .*--overwrite"
    ):
        matcher.match(sound, out, **QUICK)
    assert contents(out) == before
    assert matcher.match(sound, out, overwrite=True, **QUICK).trials


def test_a_set_says_how_it_was_made_and_its_recipe_makes_it_again(tmp_path):
    files = [save(tmp_path / "notes" / name, note()) for name in ("a.wav", "more/b.wav")]
    credits = {"credit": "A hall", "licence": "CC0", "credits": {"B": {"licence": "CC BY 4.0"}}}
    manifest = matcher.match(files, tmp_path / "set", workers=1, **QUICK, **credits)
    assert manifest.version == version("evalapp")
    assert manifest.recipe["targets"] == ["a.wav", "more/b.wav"]
    terms = [(trial.credit, trial.licence) for trial in manifest.trials]
    assert terms == [("A hall", "CC0"), ("A hall", "CC BY 4.0")]
    assert manifest.trials[0].source_sha256 == hashlib.sha256(files[0].read_bytes()).hexdigest()
    assert "Licence: CC BY 4.0." in (tmp_path / "set" / "index.html").read_text()

    (tmp_path / "notes" / "r.toml").write_text(tomlkit.dumps(manifest.recipe))
    run_batch(tmp_path / "notes" / "r.toml", tmp_path / "again", workers=1)
    assert contents(tmp_path / "again") == contents(tmp_path / "set")

    mended = matcher.match(files, tmp_path / "set", workers=1, **QUICK, credit="A studio")
    assert (mended.trials[1].credit, mended.trials[1].licence) == ("A studio", None)
    with pytest.raises(MatcherError, match=r"credits\.c: there is no recording 'c'"):
        matcher.match(files, tmp_path / "set", **QUICK, credits={"c": {"credit": "x"}})


def test_dx7_matches_are_voices_and_banks_that_survive_an_import(tmp_path):
    pytest.importorskip("dexed")
    sounds = [save(tmp_path / f"{name}.wav", note(seconds=0.3)) for name in ("flûte-à-bec", "b")]
    options = {"model": "dx7", "algorithm": "random", "evaluations": 20, "workers": 1}
    matcher.match(sounds, tmp_path / "set", **options)
    matcher.import_sounds(tmp_path / "set", tmp_path / "copy")
    for folder in tmp_path / "set", tmp_path / "copy":
        voice, bank = (folder / "flûte-à-bec/match1.syx"), (folder / "dx7-bank1.syx").read_bytes()
        assert (len(voice.read_bytes()), voice.read_bytes()[-12:-2]) == (163, b"flute-a 1 ")
        assert (len(bank), bank[6 + 128 + 118 :][:10]) == (4104, b"b 1       ")
        assert (folder / "b/match1.csd").is_file()
        assert "bank, with this as voice 2" in (folder / "index.html").read_text()
    with pytest.raises(MatcherError, match="dx7 gives a ladder only from the niches"):
        matcher.match(sounds, tmp_path / "ladder", model="dx7", choose="ladder")


def test_every_everyday_form_of_audio_file_is_matched_or_refused(shared, tmp_path):
    folder = shared / "audio-forms"
    manifest = matcher.match(
        folder, tmp_path, workers=1, **QUICK | {"models": "dynamic-1"}, frames=2
    )
    causes = dict(failure.cause.split(": ", 1) for failure in manifest.failures)
    assert "ffmpeg" in causes.pop("aac.m4a")
    assert {name: cause.split(":")[0] for name, cause in causes.items()} == {
        "extensible-24bit-192k-4frames.wav": "too short",
        "bwf-protools.wav": "silent",
        "extensible-24bit.wav": "silent",
        "opus.opus": "silent",
    }
    assert len(manifest.trials) == len(list(folder.iterdir())) - 6


def test_the_examples_are_four_different_sounds_within_full_scale(tmp_path):
    sounds = [heard(path) for path in matcher.example_sounds(tmp_path)]
    assert [round(abs(sound).max(), 2) for sound in sounds] == [0.5] * 4
    assert min(error(a, b) for a in sounds for b in sounds if a is not b) > 0.7


def test_overwriting_keeps_the_set_until_something_replaces_it(tmp_path):
    quick = {"model": "static-1", "algorithm": "random", "evaluations": 100, "workers": 1}
    for name in ("first", "second"):
        matcher.write_sound(tmp_path / f"{name}.wav", np.sin(np.arange(9000) / 10) / 2)
    before = matcher.match(tmp_path / "first.wav", tmp_path / "set", **quick)
    (tmp_path / "broken.wav").write_text("not a sound")
    with pytest.raises(matcher.MatcherError):
        matcher.match(tmp_path / "broken.wav", tmp_path / "set", overwrite=True, **quick)
    assert matcher.read_manifest(tmp_path / "set").trials == before.trials
    assert (tmp_path / "set/first/match1.wav").exists()
    matcher.match(tmp_path / "second.wav", tmp_path / "set", overwrite=True, **quick)
    assert [each.name for each in (tmp_path / "set").iterdir() if each.is_dir()] == ["second"]
