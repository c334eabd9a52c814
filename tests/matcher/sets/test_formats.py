"""Recipes and manifests: what is wrong with one is said, and nothing else goes wrong."""

import json
from pathlib import Path

import pytest
import tomlkit
from hypothesis import given
from hypothesis import strategies as st

import matcher
from matcher import Recipe, SettingError, read_manifest
from matcher.common.settings import InvalidSettings, parse_settings
from matcher.sets.audition import write_audition
from matcher.sets.batch.recipe import plan
from matcher.sets.manifest import Manifest
from tests.matcher.sets.plain import note, save

WORDS = st.sampled_from(["ces", "static-1", "all", "ladder", "disagreement", "parents", "../a", ""])
VALUES = st.recursive(
    WORDS | st.integers(-2, 2**62) | st.floats() | st.booleans() | st.text("a/\\.:\0é", max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=5,
)
ELEMENT = {"carrier": 1, "modulator": 2, "amplitude": 0.5, "index": 1}
PATCH = {"model": "static-1", "samples": 2000, "elements": [ELEMENT]}
STIMULUS = {"name": "a", "file": "t/a.wav", "metrics": {"mine": 1}, "patch": PATCH}
MANIFEST = {"format": 1, "trials": [{"name": "t", "target": "t/t.wav", "stimuli": [STIMULUS]}]}


def test_the_example_recipes_are_valid():
    files = Path(__file__).parents[3].glob("stimuli/*.toml")
    recipes = [path for path in files if "pages" not in tomlkit.parse(path.read_text())]
    assert len([matcher.read_recipe(path) for path in recipes]) >= 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('model = "static-1"', "line 2: model: unknown setting; did you mean 'models'"),
        ('models = ["static-9"]', r"line 2: models\[1\]: there is no model 'static-9'"),
        ('algorithms = "persuit"', "line 2: algorithms: .*did you mean 'pursuit'"),
        ("frames = 0", 'line 2: frames: should be "all" or from 1'),
        ("seeds = [-1]", r"line 2: seeds\[1\]: should be at least"),
        ("gap = 0.1", 'line 2: gap: has no effect with choose = "best"'),
        ('choose = "ladder"\ngap = 0.3', "line 3: gap: 5 rungs 0.3 apart do not fit"),
        ('choose = "disagreement"\nmetrics = ["mfcc_distance"]', "line 3: metrics: takes two"),
        ("[settings.ces]\nparents = 9", "line 2: settings.ces: is not in algorithms"),
        ('algorithms = "ces"\n[settings.ces]\nparent = 9', "line 4: .*did you mean 'parents'"),
        (
            'algorithms = "ces"\n[settings.ces]\nstep = 0.1\nstep_recombination = "x"',
            "line 5: settings.ces.step_recombination: should be",
        ),
        (
            'objectives = ["mfcc_distance", "logmel"]',
            r"line 2: objectives\[2\]: there is no metric",
        ),
        ("distances = [0.1]", 'line 2: distances: has no effect with choose = "best"'),
        (
            'choose = "ladder"\nalgorithms = "ces"\ndistances = 0.1',
            "line 4: distances: needs pursuit",
        ),
        (
            'choose = "ladder"\nalgorithms = "pursuit"\ngap = 0.1',
            "line 4: gap: has no effect unless",
        ),
        (
            'choose = "ladder"\nmatches = 3\ndistances = [0.1, 0.2]',
            "line 3: matches: is 3, and there are 2",
        ),
        ('targets = "notes\\tuba.wav"', "line 2: targets: a backslash"),
        ("[settings.pursuit]\npopulation = 0", "line 3: settings.pursuit.population: should be"),
    ],
)
def test_a_mistake_in_a_recipe_is_named_with_its_line(text, message):
    with pytest.raises(SettingError, match=rf"^r\.toml, {message}"):
        parse_settings(f"contrived = 1\n{text}", Recipe, source="r.toml")


def test_letter_case_changes_nothing():
    spelt = Recipe(contrived=1, choose="Ladder", algorithms="ES", settings={"Es": {}})
    assert spelt == Recipe(contrived=1, choose="ladder", algorithms="es", settings={"es": {}})
    assert Recipe(contrived=1, choose="Ladder").algorithms == ["pursuit"]
    assert Recipe(contrived=1, algorithms="es", settings={"es": {"selection": "Plus"}})


def test_a_recipe_made_in_python_raises_the_package_s_own_error():
    with pytest.raises(
        matcher.MatcherError, match="metric: unknown setting; did you mean 'metrics'"
    ):
        Recipe(contrived=1, metric="mfcc_distance")


def test_defaults_follow_from_what_is_compared():
    alone, compared = Recipe(contrived=1), Recipe(contrived=1, algorithms=["pursuit", "ces"])
    assert alone.models == [matcher.ALGORITHMS["pursuit"].default_model]
    assert (alone.levelling, compared.levelling) == ("as-matched", "equal")
    assert compared.models == ["dynamic-3"]
    assert Recipe(contrived=1, models=["static-1", "static-2"]).levelling == "equal"
    assert (
        Recipe(contrived=1, objectives=["mfcc_distance", "log_mel_distance"]).levelling == "equal"
    )
    assert Recipe(contrived=1, choose="ladder", candidates=60).algorithms == ["ces"]


def test_targets_are_files_folders_and_patterns_beside_the_recipe(tmp_path):
    folder = tmp_path / "study [1]"
    for name in ("a/take10.wav", "a/take2.WAV", "a/._take2.wav", "b/c/deep.flac", "one.aiff"):
        save(folder / name, note())
    (folder / "a" / "notes.txt").touch()
    (folder / "r.toml").write_text("targets = ['a', 'b/**/*.flac', 'one.aiff', 'a\\take10.wav']")
    jobs = plan(matcher.read_recipe(folder / "r.toml"), folder / "set")
    assert [job.name for job in jobs] == ["take2", "take10", "deep", "one"]


@given(st.dictionaries(st.sampled_from(list(Recipe.model_fields)), VALUES, min_size=1, max_size=2))
def test_any_recipe_is_accepted_or_refused_with_causes(changes):
    text = tomlkit.dumps({"contrived": 1} | changes)
    try:
        recipe = parse_settings(text, Recipe, source="r.toml")
    except InvalidSettings as refusal:
        assert all(line.startswith("r.toml") for line in str(refusal).splitlines())
    else:
        assert Recipe(**recipe.model_dump()).model_dump() == recipe.model_dump()


@given(st.data())
def test_any_manifest_is_refused_or_stays_inside_its_folder(tmp_path_factory, data):
    folder = tmp_path_factory.mktemp("set")
    manifest = parent = json.loads(json.dumps(MANIFEST))
    while True:
        key = data.draw(
            st.sampled_from(list(range(len(parent)) if type(parent) is list else parent))
        )
        if not isinstance(parent[key], list | dict) or data.draw(st.integers(0, 5)) == 0:
            break
        parent = parent[key]
    parent[key] = data.draw(VALUES)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    try:
        files = [file for trial in read_manifest(folder).trials for file in trial.files]
    except SettingError as refusal:
        assert "manifest.json" in str(refusal)
    else:
        assert all((folder / file).resolve().is_relative_to(folder.resolve()) for file in files)


@pytest.mark.parametrize(
    "file", ["../a.wav", "/a.wav", "t\\..\\..\\a.wav", "C:a.wav", "./C:a", "."]
)
def test_a_manifest_cannot_point_outside_its_folder(tmp_path, file):
    trials = [{"name": "t", "stimuli": [STIMULUS | {"file": file}]}]
    (tmp_path / "manifest.json").write_text(json.dumps({"trials": trials}))
    with pytest.raises(SettingError, match=r"trials\[1\].stimuli\[1\].file: .* not a path inside"):
        read_manifest(tmp_path)


def test_a_large_set_is_auditioned_a_hundred_sounds_at_a_time(tmp_path):
    def pages(count):
        trials = [MANIFEST["trials"][0] | {"name": f"trial {n}"} for n in range(count)]
        write_audition(Manifest(trials=trials), tmp_path)
        return {page.name: page.read_text().count("<audio") for page in tmp_path.glob("*.html")}

    assert pages(120) == {"index.html": 100, "audition-2.html": 100, "audition-3.html": 40}
    assert 'href="audition-3.html" rel="next"' in (tmp_path / "audition-2.html").read_text()
    assert pages(3) == {"index.html": 6}
