"""Graded ladders and disagreements, measured from their files with nothing from matcher."""

import numpy as np
import pyloudnorm
import pytest
from scipy.stats import spearmanr

import matcher
from matcher import MatcherError, Recipe, run_batch
from matcher.search.ladders import graded_ladder, opposed_sounds
from matcher.sound.clicks import click_measure
from matcher.sound.metrics import find_metric
from tests.matcher.sets.plain import error, heard, note, save

QUICK = {"model": "dynamic-2", "frames": 10, "evaluations": 500, "workers": 1}


def cents(target, sound):
    """Between the first strong peaks of their autocorrelations."""

    def period(x):
        products = np.fft.irfft(abs(np.fft.rfft(x, 2**18)) ** 2, 2**21)[: 8 * 800]
        products[: np.argmax(products < 0)] = 0
        first = np.argmax(products > 0.85 * products.max())
        return first + products[first : first + first // 4].argmax()

    return abs(1200 * np.log2(period(sound) / period(target)))


def contour(target, sound):
    frames = [x[: len(x) // 2205 * 2205].reshape(-1, 2205) for x in (target, sound)]
    wanted, got = (20 * np.log10(each.std(axis=1) + 1e-9) for each in frames)
    return abs(wanted - got)[wanted > wanted.max() - 40].mean()


def centroid(sound):
    spectrum = abs(np.fft.rfft(sound))
    return np.average(np.arange(len(spectrum)), weights=spectrum)


def assert_same_note(target, sounds):
    meter = pyloudnorm.Meter(44100)
    for sound in sounds:
        assert len(sound) == len(target)
        assert cents(target, sound) < 15
        assert abs(meter.integrated_loudness(sound) - meter.integrated_loudness(target)) < 0.1
        assert contour(target, sound) < 1.5
        assert click_measure(sound) - click_measure(target) < 1.5


def read(folder, trial):
    return heard(folder / trial.target), [heard(folder / each.file) for each in trial.stimuli]


@pytest.fixture(scope="module")
def matched(tmp_path_factory):
    """A bowed note with vibrato, and its match, at one loudness."""
    folder = tmp_path_factory.mktemp("matched")
    bowed = matcher.example_sounds(folder)[2]
    options = {"model": "natural-3", "seconds": 0.8, "levels": "equal", "evaluations": 200}
    (trial,) = matcher.match(bowed, folder / "set", **options).trials
    return heard(folder / "set" / trial.target), trial.stimuli[0].patch


def made(make, matched, *arguments, seed=0):
    target, meter = matched[0], pyloudnorm.Meter(44100)
    rungs = make(*matched, *arguments, rng=np.random.default_rng(seed), report=lambda _: None)
    sounds = [
        pyloudnorm.normalize.loudness(sound, meter.integrated_loudness(sound), -23)
        for sound in (matcher.render(rung.patch) for rung in rungs)
    ]
    assert_same_note(target, sounds)
    return [np.rint(32768 * sound) / 32768 for sound in sounds], rungs


def test_the_default_ladder_of_a_real_note_passes_every_check(shared, tmp_path):
    recording = shared / "recordings" / "flute-A4.wav"
    manifest = matcher.match(recording, tmp_path, choose="ladder", seconds=1, evaluations=300)
    (trial,) = manifest.trials
    target, sounds = read(tmp_path, trial)
    errors = [error(target, sound) for sound in sounds]
    assert len(errors) == 5 and errors[0] < 0.2 and errors[1] <= 0.3
    assert np.diff(errors).min() >= 0.04 and errors[-1] == pytest.approx(0.8, abs=0.01)
    assert_same_note(target, sounds)
    assert trial.findings == []
    for stimulus in trial.stimuli:
        matcher.render_file((tmp_path / stimulus.file).with_suffix(".json"), tmp_path / "a.wav")
        assert (tmp_path / "a.wav").read_bytes() == (tmp_path / stimulus.file).read_bytes()


@pytest.mark.parametrize("count", [2, 20])
def test_a_default_ladder_of_any_length_runs_from_the_match_to_a_poor_sound(matched, count):
    sounds, rungs = made(graded_ladder, matched, find_metric("relative_spectral_error"), count)
    errors = [error(matched[0], sound) for sound in sounds]
    assert len(errors) == count and rungs[0].departure == ""
    assert np.diff(errors).min() >= 0.04 and errors[-1] > 0.79


def test_brightness_does_not_give_the_order(matched):
    correlations = []
    for seed in range(4):
        metric = find_metric("relative_spectral_error")
        sounds, rungs = made(graded_ladder, matched, metric, 5, seed=seed)
        assert len({rung.departure.partition("% ")[2] for rung in rungs}) == 5
        correlations.append(spearmanr(range(5), list(map(centroid, sounds))).statistic)
    assert np.abs(correlations).mean() < 0.7


def test_distances_are_met_in_any_metric(matched):
    metric = find_metric("log_mel_distance")
    sounds, _ = made(graded_ladder, matched, metric, 3, [9, 4.5, 6])
    assert [metric(matched[0], each) for each in sounds] == pytest.approx([4.5, 6, 9], abs=0.01)


@pytest.mark.parametrize("distance", [0.001, 5])
def test_a_distance_out_of_reach_is_reported_with_one_that_is_not(matched, distance):
    metric = find_metric("relative_spectral_error")
    with pytest.raises(MatcherError, match=f"at {distance} in .* nearest that can be") as refusal:
        made(graded_ladder, matched, metric, 2, [0.4, distance])
    nearest = float(str(refusal.value).split()[-1])
    (sound,), _ = made(graded_ladder, matched, metric, 1, [nearest])
    assert error(matched[0], sound) == pytest.approx(nearest, abs=0.01)


def test_a_ladder_around_the_match_runs_down_to_nothing(tmp_path):
    distances = [0, 0.002, 0.02, 0.2]
    options = {"choose": "ladder", "around_match": True, "distances": distances, **QUICK}
    (trial,) = matcher.match(save(tmp_path / "a.wav", note()), tmp_path / "set", **options).trials
    target, sounds = read(tmp_path / "set", trial)
    assert [error(target, sound) for sound in sounds] == pytest.approx(distances, rel=0.05)
    assert abs(matcher.render(trial.target_patch) - target).max() < 1 / 32768
    assert trial.findings == []


@pytest.mark.parametrize("model", ["static-2", "dynamic-8", "shaped-2", "natural-8"])
def test_every_kind_of_patch_can_be_graded_and_the_seed_decides_how(tmp_path, model):
    recipe = Recipe(contrived=1, models=model, seconds=0.3, choose="ladder", around_match=True)
    recipe.distances = [0.4, 0.6]
    first, again = (run_batch(recipe, tmp_path / name).trials[0] for name in "ab")
    target, sounds = read(tmp_path / "a", first)
    assert [error(target, sound) for sound in sounds] == pytest.approx([0.4, 0.6], abs=0.01)
    assert first == again


@pytest.mark.parametrize(
    "names",
    [
        ("relative_spectral_error", "log_mel_distance"),
        ("timbre_distance", "relative_spectral_error"),
    ],
)
def test_fair_matches_are_found_that_two_metrics_order_oppositely(matched, names):
    metrics = list(map(find_metric, names))
    sounds, _ = made(opposed_sounds, matched, metrics, 5)
    first, second = ([metric(matched[0], sound) for sound in sounds] for metric in metrics)
    assert first == sorted(first) and second == sorted(second, reverse=True)
    assert max(error(matched[0], sound) for sound in sounds) < 0.5


def test_metrics_that_cannot_disagree_are_said_to(matched):
    metric = find_metric("relative_spectral_error")
    twice = find_metric(matcher.sound.metrics.Metric("Twice", lambda a, b: 2 * metric(a, b)))
    with pytest.raises(MatcherError, match="agree on every change"):
        made(opposed_sounds, matched, [metric, twice], 5)


def test_a_recipe_s_own_function_grades_a_ladder_on_many_workers(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import numpy as np\n"
        "def bend(target, sound):\n"
        "    return abs(np.log(np.diff(sound).std() / np.diff(target).std()))\n"
    )
    (tmp_path / "r.toml").write_text(
        'contrived = 2\nmodels = "static-2"\nseconds = 0.3\nchoose = "ladder"\n'
        'around_match = true\nmetrics = "mine:bend"\ndistances = [0.02, 0.1]\n'
    )
    manifest = run_batch(tmp_path / "r.toml", tmp_path / "set", workers=2)
    assert manifest.selection.metrics == ["bend"]
    recorded = [each.metrics["bend"] for trial in manifest.trials for each in trial.stimuli]
    assert recorded == pytest.approx([0.02, 0.1] * 2, abs=0.002)

    (tmp_path / "mine.py").unlink()
    with pytest.raises(MatcherError, match=r"r\.toml, line 6: metrics.*cannot be imported"):
        run_batch(tmp_path / "r.toml", tmp_path / "other")


def test_each_objective_is_a_condition_and_all_are_equally_loud(tmp_path):
    objectives = ["relative_spectral_error", "log_mel_distance"]
    sound = save(tmp_path / "a.wav", note(seconds=0.3))
    recipe = Recipe(targets=sound, models="dynamic-1", objectives=objectives, evaluations=300)
    stimuli = run_batch(recipe, tmp_path / "set").trials[0].stimuli
    assert [(each.condition, each.search["objective"]) for each in stimuli] == [
        (name, name) for name in objectives
    ]
    assert max(each.metrics["loudness_difference"] for each in stimuli) <= 0.01
    assert stimuli[0].patch != stimuli[1].patch
