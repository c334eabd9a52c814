"""What a report decides unasked, and that it says so."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure as Canvas
from scipy import stats

from benchmarks.report import opinion_scores
from evalapp.cli import main
from evalapp.errors import EvalappError
from evalapp.reports import build_report, export_bytes, read_results
from evalapp.reports.drawing import Drawing
from evalapp.reports.paragraph import methods_paragraph
from evalapp.reports.sections.blocks import Figure, ReportTable
from evalapp.reports.sections.metrics import FACETS
from evalapp.studies.export import study_results
from tests.panels import ERROR, answers, first_part, report_on, saved, words
from tests.support import Participant, make_set, new_study, part


def by_sound(rows, seed):
    """A random value for each sound."""
    sounds = rows.groupby(["trial", "stimulus"]).ngroup()
    return np.random.default_rng(seed).normal(size=sounds.max() + 1)[sounds]


def careless_mushra(careless):
    """Ten listeners, of whom some rate the hidden reference 60 and all else 10 points higher."""
    rows = answers("mushra", 10, 4, 2, noise=0).drop(columns=ERROR)
    rating = rows["stimulus"].map({"reference": 100, "match1": 60, "match2": 40})
    failing = rows["participant"].isin([f"S{n + 1}" for n in range(careless)])
    return rows.assign(rating=rating.mask(failing, (rating + 10).replace(110, 60)))


@pytest.mark.parametrize(
    ("careless", "option", "counted", "mean"),
    [(5, None, 5, 60), (8, None, 10, 68), (8, "standard", 2, 60), (2, "none", 10, 62)],
)
def test_screening_says_what_it_did_and_never_takes_most_unasked(
    tmp_path, careless, option, counted, mean
):
    report = report_on(careless_mushra(careless), tmp_path, screening=option)
    found = first_part(report)
    assert (found["listeners"], found["conditions"]["match1"]["mean"]) == (counted, mean)
    assert len(found["screening"]["failed"]) == careless
    for text in (words(report), methods_paragraph(report)):
        assert f"out {careless} of 10 listeners" in text
        assert ("was not applied" in text) == (counted == 10)
    assert "anchor" not in methods_paragraph(report).partition("Conditions were")[0]
    if counted == 10:
        assert (
            f"With post-screening, the mean rating of match1 would be 60.0 in place of {mean}"
            in words(report)
        )


def test_the_terminal_says_how_many_were_screened_out_and_why(tmp_path):
    arguments = ["report", str(saved(careless_mushra(3), tmp_path)), "--out", str(tmp_path / "out")]
    said = CliRunner().invoke(main, [*arguments, "--only", "report.json"]).output
    assert "rated the hidden reference below 90 in more than 15% of their trials" in said
    assert "It left out 3 of 10 listeners" in said


def test_mushra_tables_have_the_interquartile_range(tmp_path):
    rows = answers("mushra", 9, 5, 3)
    report = report_on(rows, tmp_path)
    q1, q3 = rows.query("stimulus == 'match2'")["rating"].quantile([0.25, 0.75])
    assert first_part(report)["conditions"]["match2"]["iqr"] == q3 - q1
    assert (
        f"{q1:.1f} to {q3:.1f}"
        in report.named(ReportTable)["mushra_conditions"].cells["Interquartile range"]
    )


def test_intervals_stay_inside_the_scale_and_no_heading_repeats_itself(tmp_path):
    rows = answers("category", 8, 4, 2)
    rows["rating"] = np.where(rows["stimulus"] == "match1", 5, 1)
    rows.loc[rows["participant"] == "S1", "rating"] = 3
    report = report_on(rows, tmp_path)
    for name in ("category_sounds", "category_conditions"):
        ends = report.tables[name].filter(regex="_(low|high)$")
        assert (ends.min(axis=None), ends.max(axis=None)) == (1, 5)
    assert report.parts[0].section.headline.question.endswith("predict the ratings?")


def test_a_planned_comparison_is_not_adjusted_for_the_other_metrics(tmp_path):
    rows = answers("ranking", 6, 6)
    rows["mfcc_distance"] = by_sound(rows, 0)
    two = first_part(report_on(rows, tmp_path))["metrics"]["mfcc_distance"]["p_holm"]
    rows = rows.assign(**{f"other{n}_distance": by_sound(rows, n) for n in range(1, 8)})
    assert first_part(report_on(rows, tmp_path))["metrics"]["mfcc_distance"]["p_holm"] > 20 * two
    report = report_on(rows, tmp_path, compare=[("MFCC distance", ERROR)])
    found = first_part(report)
    assert found["planned_metrics"][0]["p_holm"] == pytest.approx(two)
    assert found["metrics"]["mfcc_distance"]["p_holm"] == pytest.approx(two)
    assert (
        found["verdict"]
        == "Relative spectral error predicts the rankings better than MFCC distance."
    )
    assert "named by the analyst, and so was not adjusted" in methods_paragraph(report)
    for pair, cause in [
        ((ERROR, "match1"), "two metrics, or two"),
        ((ERROR, "mfc"), "no metric or"),
    ]:
        with pytest.raises(EvalappError, match=cause):
            report_on(rows, tmp_path, compare=[pair])


def test_a_planned_comparison_of_conditions_leads_the_report(tmp_path):
    rows, pair = answers("mushra", 8, 6, 5), ("match3", "match2")
    found = first_part(report_on(rows, tmp_path, compare=[pair, pair[::-1]]))
    ratings = rows.pivot(index=["participant", "trial"], columns="stimulus", values="rating")
    (planned,) = found["planned_conditions"]
    assert planned["difference"] == pytest.approx((ratings["match3"] - ratings["match2"]).mean())
    assert planned["p_holm"] == planned["p"] < 0.05
    assert found["verdict"] == "match2 is ahead of match3."


def test_conditions_of_one_trial_are_compared_over_listeners_and_the_verdict_says_so(tmp_path):
    rows = answers("mushra", 12, 1, 2).drop(columns=ERROR)
    found = first_part(report_on(rows, tmp_path))
    ratings = rows.pivot(index="participant", columns="stimulus", values="rating")
    expected = stats.ttest_rel(ratings["match1"], ratings["match2"])
    pair = found["condition_pairs"][2]
    assert pair["p"] == pytest.approx(expected.pvalue)
    assert pair["difference_low"] == pytest.approx(expected.confidence_interval().low)
    assert found["verdict"] == "In this one trial, match1 is ahead of every other condition."


def test_a_set_made_for_disagreement_names_its_comparison(tmp_path):
    rows = answers("ranking", 6, 6, 2)
    rows["log_mel_distance"] = -rows[ERROR]
    trials = [
        {"name": f"tone{t}", "stimuli": [{"name": f"match{k}", "file": "a.wav"} for k in (1, 2)]}
        for t in range(1, 7)
    ]
    selection = {
        "method": "disagreement",
        "metrics": ["log_mel_distance", ERROR],
        "levels": "equal",
        "description": "Opposed.",
    }
    (tmp_path / "manifest.json").write_text(json.dumps({"selection": selection, "trials": trials}))
    found = first_part(report_on(rows, tmp_path, stimuli=tmp_path))
    assert found["metric"] == "log_mel_distance"
    assert "error predicts the rankings better than log-mel" in found["verdict"]


def test_variants_of_the_error_are_shown_and_do_not_enlarge_the_family(tmp_path):
    rows = answers("ranking", 6, 6)
    rows["mfcc_distance"] = by_sound(rows, 0)
    alone = first_part(report_on(rows, tmp_path))["metrics"]
    rows = rows.assign(one_frame_error=rows[ERROR] ** 2, ten_frame_error=by_sound(rows, 1))
    among = first_part(report_on(rows, tmp_path))["metrics"]
    assert list(among) == [ERROR, "mfcc_distance", "one_frame_error", "ten_frame_error"]
    assert among["mfcc_distance"]["p_holm"] == alone["mfcc_distance"]["p_holm"]
    assert among["ten_frame_error"]["p_holm"] is None


def test_a_metric_with_blank_cells_is_compared_on_common_ground(tmp_path):
    rows = answers("ranking", 8, 8, noise=0.12)
    ends = rows["stimulus"].isin(["match1", "match5"])
    report = report_on(rows.assign(mfcc_distance=rows[ERROR].where(ends)), tmp_path)
    best, gappy = report.tables["ranking_metrics"].itertuples()
    assert (best.metric, gappy.rho, gappy.behind) == (ERROR, 1, 0)
    assert best.rho < 0.95
    assert "only 16 of 40 sounds, so it is not ranked" in words(report)


def test_a_metric_of_unknown_direction_gets_its_strength_and_the_direction_that_fits(tmp_path):
    rows = answers("ranking", 8, 12)
    known = first_part(report_on(rows, tmp_path))
    rows["ours"] = 5 - rows.pop(ERROR)
    found = first_part(report_on(rows, tmp_path))
    assert found["verdict"].startswith("If larger means closer, ours follows the rankings strongly")
    assert (found["mean_rho"], found["p"]) == (known["mean_rho"], 2 * known["p"])
    assert (
        "runs against"
        in first_part(report_on(rows, tmp_path, smaller_is_closer=["ours"]))["verdict"]
    )


def test_an_unknown_column_is_not_put_under_test_beside_conditions(tmp_path):
    rows = answers("mushra", 8, 6, 3).rename(columns={ERROR: "ours"})
    report = report_on(rows, tmp_path)
    assert first_part(report)["metric"] is None
    assert first_part(report)["verdict"] == "match1 is ahead of every other condition."
    assert re.search("The column ours follows .* if smaller means closer", words(report))


def test_pitch_alone_is_reported_as_loudness_is(tmp_path):
    rows = answers("ranking")
    text = words(report_on(rows.assign(pitch_difference=100 * rows[ERROR]), tmp_path))
    assert "Pitch alone would give 0.9" in text
    assert "may have judged by pitch" in text


def test_narrow_band_listeners_are_flagged_and_kept(tmp_path):
    rows = answers("ranking", 3, 2)
    call = (rows["participant"] == "S2") & (rows["trial"] == "tone2")
    report = report_on(rows.assign(sample_rate=np.where(call, 16_000, 44_100)), tmp_path)
    assert report.values["narrow_band"] == {"S2": 16_000}
    assert len(report.people.included) == 3
    assert "S2 (16 kHz)" in export_bytes(report, "report.html").decode().partition("<section")[0]


def test_the_first_figure_names_its_trials(tmp_path):
    for trials, named in ((5, 5), (30, 6)):
        report = report_on(answers("ranking", 3, trials, noise=0.2), tmp_path)
        svg = Drawing(next(iter(report.named(Figure).values()))).svg.decode()
        rho = report.tables["ranking_reliability"].set_index("trial")["mean_rho"]
        shown = re.findall(r">(tone\d+)<", svg)
        assert sorted(rho[shown]) == sorted(rho)[:named]


def drawn(figure):
    canvas = Canvas()
    figure.draw(canvas)
    return canvas.axes[0]


def test_the_conditions_figure_shows_the_tables_intervals_on_the_whole_scale(tmp_path):
    rows = answers("mushra", 2, 2, 1)[:4].drop(columns=ERROR).assign(rating=[40, 50, 44, 56])
    report, name = report_on(rows, tmp_path, method="mushra"), "mushra_conditions"
    axes, table = drawn(report.named(Figure)[name]), report.tables[name]
    bars = [segment[:, 0] for segment in axes.collections[-1].get_segments()]
    np.testing.assert_allclose(bars, table[["mean_low", "mean_high"]])
    assert table["mean_low"].min() < 40
    assert axes.get_xlim() == (-5, 105)


def test_long_names_that_differ_in_the_middle_keep_their_difference(tmp_path):
    rows = answers("mushra", 2, 2, 3).drop(columns=ERROR)
    names = {f"match{n}": f"wavenet_large_checkpoint_{n}00k_speakers_all_48kHz" for n in (1, 2, 3)}
    figure = report_on(rows.replace(names), tmp_path).named(Figure)["mushra_conditions"]
    labels = [label.get_text() for label in drawn(figure).get_yticklabels()]
    assert [re.findall(r"\d00k", label) for label in labels[1:]] == [["100k"], ["200k"], ["300k"]]
    assert max(map(len, labels)) <= 32


def test_a_scale_of_six_points_is_not_taken_for_one_of_seven(tmp_path):
    rows = answers("semantic", 4, 1, 1).assign(rating=[6, 6, 6, 3])
    assert report_on(rows, tmp_path).tables["semantic_sounds"]["mean_high"].item() == 6


def test_a_set_that_has_lost_its_sounds_still_gets_its_disputed_pairs(tmp_path):
    rows, folder = answers("ranking", 3, 1, 2, noise=0), make_set(tmp_path / "set", 1, 2)
    (folder / "tone1/2.wav").unlink()
    report = report_on(rows.assign(rank=3 - rows["rank"]), tmp_path, stimuli=folder)
    assert "Disputed pairs" in export_bytes(report, "report.html").decode()


def test_a_studys_paragraph_says_what_was_done_and_survives_its_answers_file(app, tmp_path):
    pages = (
        part("semantic", name="quality", metric=ERROR),
        part("ranking", compare=["algorithm1", "algorithm2"]),
    )
    study = new_study(app, tmp_path, *pages, sounds={"stimuli": 3})
    for _ in range(2):
        Participant(app, study.path).finish()
    with app.app_context():
        results = study_results("study")
    late = {n: replace(d, added_metrics=frozenset([ERROR])) for n, d in results.designs.items()}
    report = build_report(replace(results, designs=late))
    text = methods_paragraph(report)
    for said in (
        "targets came from tone1 and tone2", "lasted 0.25 s", "44.1 kHz", "−18 LUFS",
        "ran from 1 (Good) to 6 (Bad)", "Relative spectral error is the Euclidean distance",
        "added after the study began", "named in the study’s design",
    ):  # fmt: skip
        assert said in text
    assert text.count("is the Euclidean distance") == text.count("44.1 kHz") == 1
    assert [each[:14] for each in text.split("\n\n")[1:3]] == ["Part “quality”", "Part “ranking”"]
    assert not re.search("choix|screening|Repeated|[Pp]ractice", text)
    (tmp_path / "answers.csv").write_bytes(export_bytes(report, "answers.csv"))
    again = build_report(read_results(tmp_path / "answers.csv"))
    assert methods_paragraph(again) == text.replace(f" {FACETS}", "")
    expected = first_part(report)
    del expected["scales"]["good-bad"]["facets"]  # which this set leaves to be measured
    assert first_part(again) == expected


def test_the_paragraph_of_pooled_parts_says_how_each_was_run(app, tmp_path):
    def scale(low, high, **more):
        return [{"name": "close", "low": low, "high": high, "good": "low"} | more]

    pooled = {"report_as": "all", "comments": "none"}
    pages = (
        part("semantic", name="training", trials=["tone4"], practice_trials=["tone4"], **pooled)
        | {"minimum_listening": 0.1},
        part("semantic", name="a", trials=["tone1"], scales=scale("Near", "Far"), **pooled),
        part("semantic", name="b", trials=["tone2"], scales=scale("Near", "Far"), **pooled),
        part("semantic", name="c", trials=["tone3"], **pooled)
        | {"scales": scale("Same", "Unlike", points=5), "minimum_listening": 0.2}
        | {"playback": {"loop": True}, "compare": ["algorithm1", "algorithm2"]},
    )
    study = new_study(app, tmp_path, *pages, sounds={"trials": 4, "stimuli": 2})
    for _ in range(2):
        Participant(app, study.path).finish()
    with app.app_context():
        report = build_report(study_results("study"))
    text = methods_paragraph(report)
    for said in (
        "The targets came from tone1, tone2 and tone3.",
        ". The order of pages was counterbalanced.",
        "In the pooled parts “a” and “b”, the scale “close” ran from 1 (Near) to 7 (Far).",
        "In the pooled part “c”, the scale “close” ran from 1 (Same) to 5 (Unlike).",
        "In the pooled part “c”, each sound had to be heard for at least 0.2 s.",
        "In the pooled part “c”, a sound looped",
        "algorithm1 with algorithm2 was named in the study’s design",
    ):
        assert text.count(said) == 1
    assert not re.search(r"tone4|0\.1 s|training", text)
    assert "(Near)" not in words(report)
    (tmp_path / "answers.csv").write_bytes(export_bytes(report, "answers.csv"))
    again = methods_paragraph(build_report(read_results(tmp_path / "answers.csv")))
    assert again.partition("Spearman")[0] == text.partition("Spearman")[0]


@pytest.mark.parametrize("method", ["ranking", "mushra", "category", "bs1116", "preference"])
def test_a_pilot_of_one_claims_no_analysis_that_needs_more(method, tmp_path):
    rows = answers(method, 1, 3, 3).assign(mfcc_distance=lambda x: by_sound(x, 0))
    report = report_on(rows.assign(condition=rows["stimulus"]), tmp_path)
    assert not re.search("interval|Holm|Cronbach|ceiling", methods_paragraph(report))
    assert not re.search("cannot tell|pairs differ", words(report))


def test_mushras_paragraph_names_the_anchors_that_there_were(tmp_path):
    rows = answers("mushra", 3, 3, 4).replace({"match4": "Anchor", "match3": "anchor35"})
    rows = rows.query("stimulus != 'anchor35' or trial != 'tone1'")
    text = methods_paragraph(report_on(rows, tmp_path))
    assert "(3.5 kHz low-pass) that was in 2 of the trials and the anchor “Anchor”." in text
    assert "leave out the hidden reference and the low-pass anchor." in text


def test_groups_are_compared_with_an_interval(tmp_path):
    rows = answers("ranking", 12, 10, noise=0.05)
    novice = rows["participant"].str.removeprefix("S").astype(int) > 6
    guessed = pd.Series(np.random.default_rng(0).random(len(rows)))
    guessed = guessed.groupby([rows["participant"], rows["trial"]]).rank()
    rows = rows.assign(
        rank=rows["rank"].mask(novice, guessed), training=np.where(novice, "none", "years")
    )
    assert "groups" not in first_part(report_on(rows, tmp_path))
    report = report_on(rows, tmp_path, by="Training")
    rho = rows.groupby(["training", "participant", "trial"]).apply(
        lambda x: stats.spearmanr(x["rank"], x[ERROR])[0]
    )
    gap = first_part(report)["groups"]["differences"][0]
    assert gap["difference"] == pytest.approx(rho["none"].mean() - rho["years"].mean())
    assert gap["difference_low"] < -0.95 < gap["difference_high"] < -0.5
    assert "The groups differ: none minus years" in words(report)
    rows.loc[rows["participant"] == "S1", "training"] = ""
    assert "leaves out 1 listener with no value" in words(report_on(rows, tmp_path, by="training"))
    with pytest.raises(EvalappError, match="training"):
        report_on(rows, tmp_path, by="traning")


@pytest.mark.parametrize("method", ["semantic", "mushra", "bs1116", "abx", "preference"])
def test_every_method_is_split_by_a_column_called_group(method, tmp_path):
    rows = answers(method, 7, 4, 3)
    rows["group"] = rows["participant"].map({f"S{n}": g for n, g in enumerate("aaabbbc", 1)})
    report = report_on(rows, tmp_path)
    assert list(report.tables[f"{method}_groups"]["listeners"][:3]) == [3, 3, 1]
    assert not re.search(r"\b(nan|inf|None)\b", words(report))


def test_ties_are_half_a_win_and_grades_give_cmos(tmp_path):
    grades = {("S1", "a"): 3, ("S1", "b"): 0, ("S2", "a"): 1, ("S2", "b"): 2}
    rows = pd.DataFrame(
        {
            "participant": who,
            "trial": trial,
            "stimulus": own,
            "opponent": other,
            "method": "preference",
        }
        | {"grade": sign * grade, "preferred": (1 + np.sign(sign * grade)) / 2}
        for (who, trial), grade in grades.items()
        for own, other, sign in (("new", "old", 1), ("old", "new", -1))
    )
    graded, plain = (first_part(report_on(x, tmp_path)) for x in (rows, rows.drop(columns="grade")))
    assert (plain["ties"], plain["trials"]["b"]["stimuli"]["new"]["wins"]) == (1, 1.5)
    assert [(d["condition"], d["mean"]) for d in plain["head_to_head"]] == [("new", 0.875)]
    assert [(d["mean"], d["mean_high"]) for d in graded["head_to_head"]] == [(1.5, 3)]


def test_a_sparse_study_is_analysed_from_the_rows_that_exist(tmp_path):
    """Its listeners x sounds x systems would be 90 million cells."""
    rows = opinion_scores(1000, 6, 9000, items=False).assign(
        condition=lambda x: x["condition"].str[-1]
    )
    scale = first_part(report_on(rows, tmp_path))["scales"]["rating"]
    means = rows.groupby("condition")["rating"].mean()
    assert {name: each["mean"] for name, each in scale["conditions"].items()} == pytest.approx(
        means.to_dict()
    )
    sounds = rows.groupby("stimulus")[["rating", "pesq"]].mean().round(9)
    assert scale["rho"] == pytest.approx(stats.spearmanr(sounds).statistic)
    assert all(pair["difference_low"] is not None for pair in scale["condition_pairs"])
