"""`matcher experiment` and `run_experiment`, as an experimenter uses them."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import matcher
from matcher.cli import main
from matcher.common.errors import MatcherError
from matcher.experiments.names import EXPERIMENTS
from matcher.experiments.options import Options
from matcher.experiments.plan import plan
from matcher.experiments.run import run_experiment
from matcher.experiments.sounds import filtered_tone


def command(*arguments):
    return CliRunner().invoke(main, ["experiment", *map(str, arguments)])


def labels(comparison):
    return [contender.label for contender in comparison.contenders]


def test_an_experiment_writes_tables_that_agree_with_its_runs(tmp_path):
    out = tmp_path / "out"
    result = command("waves", "--runs", 4, "--workers", 1, "--out", out)
    assert result.exit_code == 0, result.output
    runs, summary = pd.read_csv(out / "runs.csv"), pd.read_csv(out / "summary.csv")
    means = summary[summary["measure"] == "optima"].set_index("algorithm")["mean"]
    assert means.to_dict() == runs.groupby("algorithm")["optima"].mean().to_dict()
    assert len(runs) == 8
    assert runs.groupby("run")["seed"].nunique().tolist() == [1] * 4
    assert pd.read_csv(out / "anova.csv")["measure"].tolist() == ["optima", "peak_ratio"]
    difference = pd.read_csv(out / "post_hoc.csv")["difference"][0]
    assert difference == pytest.approx(means["fces:scope=restricted"] - means["ces"])
    page = (out / "report.html").read_text(encoding="utf-8")
    assert f"{means['ces']:.3f}" in page
    assert f"{means['ces']:.3f}" in result.output
    assert (out / "figure-1.png").read_bytes().startswith(b"\x89PNG")


def test_results_depend_on_the_seed_and_not_on_the_workers(tmp_path):
    def gaps(folder, **options):
        options |= {"algorithms": ["es", "ga"], "runs": 2, "evaluations": 300}
        return run_experiment("langermann", tmp_path / folder, **options)["runs"]["gap"].tolist()

    assert gaps("a", workers=1) == gaps("b", workers=2) != gaps("c", workers=1, seed=1)


def test_settings_reach_the_algorithms_that_have_them(tmp_path):
    result = command(
        *("mtq", "--runs", 1, "--workers", 1, "--out", tmp_path / "out"),
        *("--algorithm", "ccces:groups=[[1],[0]],parents=4,clusters=2"),
        *("--algorithm", "ES", "--algorithm", "random"),
        *("--set", "parents=2", "--set", "generations=3"),
    )
    assert result.exit_code == 0, result.output
    runs = pd.read_csv(tmp_path / "out" / "runs.csv")
    assert runs["evaluations"].tolist() == [8 + 4 + 6 * (28 + 4), 2 + 3 * 14, 3 * 84]


@pytest.mark.parametrize(
    "name",
    [name for name, each in EXPERIMENTS.items() if "runs" in each.options and name != "recordings"],
)
def test_every_row_of_every_experiment_can_run(name):
    all_rows = "all_rows" in EXPERIMENTS[name].options
    for comparison in plan(name, Options(all_rows=all_rows)):
        for contender in comparison.contenders:
            if contender.algorithm != "pursuit":
                outcome = comparison.problems[0].solve(contender, 0, 30)
                assert set(comparison.measures) <= outcome.measures.keys()


def test_shared_settings_and_budgets_overrule_the_thesiss_rows():
    table = plan("mtq", Options(settings={"clusters": 3}, evaluations=50_000))[0]
    assert labels(table) == ["cces1", "cces2", "cces-mu", "ccces:clusters=3"]


def test_all_rows_are_as_many_as_in_the_thesis():
    def sizes(name):
        return [len(each.contenders) for each in plan(name, Options(all_rows=True))]

    assert sizes("himmelblau") == [16, 24, 8]
    assert sizes("multimodal")[:2] == [8, 28]
    assert sizes("contrived") == [16] * 6


def test_contrived_matching_runs_every_algorithm_on_six_models():
    assert [labels(each) for each in plan("contrived", Options())] == [list(matcher.ALGORITHMS)] * 6


def test_stimuli_hold_each_algorithms_first_run_at_one_budget(tmp_path):
    sounds = tmp_path / "sounds"
    sounds.mkdir()
    for name, bands in [("dull", 1), ("<b>right", 3)]:
        matcher.write_sound(sounds / f"{name}.wav", filtered_tone(bands)[:20_000], 44100)
    options = {"models": "static-1", "algorithms": ["ces", "cces1", "random"], "evaluations": 2000}
    reports = []
    tables = run_experiment(
        "recordings",
        tmp_path / "out",
        sounds=sounds,
        runs=2,
        stimuli=True,
        workers=1,
        progress=lambda done, total, note: reports.append((done, total)),
        **options,
    )
    assert sorted(set(reports)) == [(done, 12) for done in range(13)]
    assert len(tables["targets"]) == 2 * 3 * 2
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    first = tables["runs"].query("run == 1").set_index(["target", "algorithm"])["average"]
    trials = matcher.read_manifest(tmp_path / "out" / "stimuli").trials
    assert len(trials) == 2
    for trial in trials:
        assert [each.condition for each in trial.stimuli] == options["algorithms"]
        for stimulus in trial.stimuli:
            assert stimulus.search["evaluations"] == 2000
            assert stimulus.search["error"] == first[trial.name, stimulus.condition]


def test_contrived_stimuli_are_matches_of_their_own_trials_target(tmp_path):
    options = {"models": "static-1", "algorithms": ["ces", "ga"], "evaluations": 3000}
    run_experiment("contrived", tmp_path, runs=2, stimuli=True, workers=1, **options)
    trials = matcher.read_manifest(tmp_path / "stimuli").trials
    assert trials[0].target_patch != trials[1].target_patch
    for trial in trials:
        for stimulus in trial.stimuli:
            patches = trial.target_patch, stimulus.patch
            searched = [matcher.render(each.model_copy(update={"gain": 1})) for each in patches]
            error = matcher.relative_spectral_error(*searched, frames=1)
            assert error == pytest.approx(stimulus.search["error"], abs=1e-3)
            assert stimulus.metrics["loudness_difference"] < 0.1


def test_landscapes_are_drawn_and_tabulated(tmp_path):
    assert command("landscapes", "--window", 1, "--out", tmp_path).exit_code == 0
    table = pd.read_csv(tmp_path / "landscapes.csv")
    assert np.array_equal(table["error"], table["windowed_error"])
    assert (tmp_path / "landscapes.png").is_file()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("wavs", "did you mean 'waves'"),
        ("waves --algorithm cez", "did you mean 'ces'"),
        ("waves --algorithm pursuit", "pursuit only matches sounds"),
        ("waves --algorithm ces:cluster=3", "did you mean 'clusters'"),
        ("waves --algorithm ces:clusters", "clusters"),
        ("waves --set cluster=3", "did you mean 'clusters'"),
        ("waves --set clusters=51", "cannot exceed parents"),
        ("waves --model static-1", "not an option of waves"),
        ("waves --runs 0", "runs"),
        ("waves --workers 0", "workers"),
        ("waves --all-rows --algorithm es", "not both"),
        ("contrived --runs 10000", "the limit is 200,000"),
        ("contrived --frames none", "frames"),
        ("contrived --stimuli --model static-1 --model static-2", "one model"),
        ("contrived --stimuli --algorithm es:generations=2", "one budget for all"),
        ("recordings", "takes 1 to 500 sounds"),
        ("recordings absent.wav", "absent.wav"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, arguments, message):
    result = command(*arguments.split(), "--out", tmp_path / "out")
    assert isinstance(result.exception, SystemExit)
    assert message in result.output
    assert not list(tmp_path.iterdir())


def test_earlier_results_are_never_overwritten(tmp_path):
    (tmp_path / "runs.csv").write_text("precious")
    with pytest.raises(MatcherError, match="already exists"):
        run_experiment("waves", tmp_path)
    assert (tmp_path / "runs.csv").read_text() == "precious"
