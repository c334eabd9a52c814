"""The adaptive task, from its staircase to its report."""

import json
import signal
from random import Random
from urllib.request import Request, urlopen

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.threshold import LADDERS, LevelEar, accuracy, tracks
from evalapp.app import create_app
from evalapp.cli import main
from evalapp.methods.threshold.task import Threshold, next_rung
from evalapp.reports import EXPORTS, build_report, export_bytes, read_results, write_report
from evalapp.reports.paragraph import methods_paragraph
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from evalapp.studies.withdrawal import spaced
from matcher.common.settings import InvalidSettings
from matcher.sets.manifest import Stimulus, Trial
from tests.panels import first_part, report_on, words
from tests.servers import Server
from tests.support import Participant, make_set, new_study, part, stored

LADDER = LADDERS["12 rungs, 0.01 to 0.5"]


def walk(outcomes, rungs):
    return [next_rung((c == "+" for c in outcomes[:n]), rungs) for n in range(len(outcomes) + 1)]


def test_the_staircase_goes_down_after_two_and_up_after_one():
    assert walk("++-+++-++", 6) == [5, 4, 3, 4, 4, 3, 3, 4, 4, 3]
    assert walk("--++++++", 3) == [2, 2, 2, 2, 1, 1, 0, 0, 0]
    assert walk("++-++-", 32) == [31, 27, 23, 25, 25, 24, 25]


def test_a_simulated_listeners_noise_is_its_threshold():
    ear = LevelEar(0.1, 0.1, Random(0))
    right = [Threshold.simulate({}, ear)["choice"] == "A" for _ in range(20_000)]
    assert np.mean(right) == pytest.approx(0.707, abs=0.01)


def test_forty_answers_give_the_threshold_and_an_interval_that_holds_it():
    bias, coverage = accuracy(LADDER, 4, 2, 0.1, studies=60)
    assert abs(bias) < 0.1 and coverage >= 0.92


@pytest.mark.parametrize(("truth", "key"), [(0.002, "at_floor"), (3, "at_ceiling")])
def test_tracks_at_an_end_of_the_ladder_give_no_number(truth, key, tmp_path):
    rows = tracks(LADDER, np.full((4, 2), truth), Random(0))
    found = first_part(report_on(rows.assign(stimulus=rows["rung"]), tmp_path, method="threshold"))
    assert found["threshold"] is None and found["tracks"][key] >= 7
    assert "beyond the ladder" in found["verdict"]


def test_a_series_whose_metric_falls_has_its_threshold_in_those_units(tmp_path):
    rows = tracks(LADDER, np.full((6, 3), 0.1), Random(0))
    rows = rows.assign(stimulus=rows["rung"], level=-20 * np.log10(rows["level"]), measure="snr")
    found = first_part(report_on(rows, tmp_path, method="threshold"))
    low, high = found["threshold_ci"]
    assert low < found["threshold"] == pytest.approx(20, abs=1) and found["threshold"] < high


def on_tracks(thresholds, folder, **columns):
    rows = tracks(LADDER, np.array(thresholds), Random(0))
    return report_on(rows.assign(stimulus=rows["rung"], **columns), folder, method="threshold")


def halves(rows):
    return np.where(rows["participant"] < "S5", "keen", "slow")


@pytest.mark.parametrize("targets", [[0.05], [0.03, 0.04, 0.06, 0.08]])
def test_groups_that_share_their_targets_are_told_apart(targets, tmp_path):
    report = on_tracks(np.outer([1] * 5 + [2] * 5, targets), tmp_path, group=halves)
    groups = first_part(report)["groups"]
    (keen, slow), (gap,) = groups["figures"], groups["differences"]
    assert gap["difference"] == pytest.approx(keen["value"] - slow["value"])
    assert gap["difference_low"] < -0.05 < gap["difference_high"] < 0
    assert ("crossed random" in report.parts[0].section.analysis) == (len(targets) > 1)


def test_two_targets_also_get_an_interval_that_holds_for_them_alone(tmp_path):
    report = on_tracks([[0.05, 0.2]] * 6, tmp_path)
    wide, narrow = (first_part(report)[key] for key in ("threshold_ci", "threshold_panel_ci"))
    assert wide[0] < 0.07 < narrow[0] < 0.1 < narrow[1] < 0.14 < wide[1]
    assert "For these 2 targets alone" in words(report)


def test_levels_of_two_metrics_are_not_averaged(tmp_path):
    found = first_part(on_tracks([[0.1]] * 6, tmp_path, measure=halves, group=halves))
    assert found["threshold"] is None and "cannot be averaged" in found["verdict"]
    assert "groups" not in found


def test_groups_beyond_the_ladder_get_no_empty_comparison(tmp_path):
    assert "threshold_groups" not in on_tracks([[0.001]] * 6, tmp_path, group=halves).tables


def test_a_sitting_of_hours_is_warned_of():
    trials = [Trial(name="t", stimuli=[Stimulus(name=n, file="a.wav") for n in "abcdef"])] * 20
    assert "800 pages" in Threshold(stimuli="set").warnings(trials)[0]
    assert not Threshold(stimuli="set", trials_per_sitting=4).warnings(trials)


def test_tracks_too_short_to_fit_are_warned_of_and_explained(tmp_path):
    trials = [Trial(name="t", stimuli=[Stimulus(name=n, file="a.wav") for n in "abcdef"])]
    assert "no threshold" in Threshold(stimuli="set", answers=9).warnings(trials)[0]
    rows = tracks(LADDER, np.full((4, 2), 0.1), Random(0)).groupby(["participant", "trial"]).head(9)
    report = report_on(rows.assign(stimulus=rows["rung"]), tmp_path, method="threshold")
    assert "A track needs 10 answers" in export_bytes(report, "report.html").decode()


def answer(participant, hears_from):
    """Find the odd one if it is at least that many rungs from the target, and else miss it."""
    page = participant.page
    pitches = participant.pitches(page)
    odd = max(pitches, key=pitches.get)
    rung = (pitches[odd] - min(pitches.values())) // 12
    reply = participant.submit({"choice": odd if rung >= hears_from else "AB"[odd == "A"]}, page)
    assert reply.status_code == 200, reply.text
    return page, rung


def test_tracks_interleave_and_every_export_reads_back(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", answers=12, practice=1))
    for _ in range(2):
        participant = Participant(app, study.path)
        while participant.page["kind"] != "closing":
            answer(participant, hears_from=3)
    with app.app_context():
        report = build_report(study_results("study"))
    rows = report.answers.query("role == 'main'")
    for _, track in rows.groupby(["participant", "trial"]):
        assert list(track["rung"]) == [5, 4, 3, 2, 3, 3, 2, 3, 3, 2, 3, 3]
        assert np.ptp(track["page"]) > 12
    found = first_part(report)
    assert 2 * 0.1371 < found["threshold"] < 3 * 0.1371
    write_report(report, tmp_path / "report", only=sorted(EXPORTS.keys() - {"figures.zip"}))
    assert "Relative spectral error is the" in methods_paragraph(report)
    again = build_report(read_results(tmp_path / "report/answers.csv"))
    assert json.loads(export_bytes(again, "report.json"))["parts"] == [found]


def test_an_answer_sent_again_leaves_the_track_as_it_was(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", practice=0), sounds={"trials": 1})
    participant = Participant(app, study.path)
    page, _ = answer(participant, hears_from=1)
    plan = stored(app, Sitting)[0].plan
    for choice in "ABC":
        participant.submit({"choice": choice}, page)
    assert (stored(app, Sitting)[0].plan, len(stored(app, Answer))) == (plan, 1)
    assert participant.client.get(page["address"][:-1] + "2/sounds/A").status_code == 409


def test_a_track_survives_the_server_being_killed(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", practice=0), sounds={"trials": 1})
    participant = Participant(app, study.path)
    with app.app_context():
        server = Server(data_folder().root)
    cookies = {c.key: c.value for c in participant.client._cookies.values()}
    with server:
        for _ in range(2):
            page = participant.page
            pitches = participant.pitches(page)
            heard = {slot: {"plays": 1, "seconds": 1} for slot in pitches}
            body = {"answer": {"choice": max(pitches, key=pitches.get)}, "response_seconds": 3}
            headers = {"Cookie": "; ".join(f"{key}={value}" for key, value in cookies.items())}
            sent = json.dumps(body | {"listening": heard}).encode()
            with urlopen(Request(server.url + page["address"], sent, headers)) as reply:
                assert json.load(reply)["stored"]
        server.stop(signal.SIGKILL)
    assert [answer(participant, hears_from=3)[1] for _ in range(4)] == [3, 2, 3, 3]


def test_a_track_under_way_is_the_same_after_an_archive(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", practice=0), sounds={"trials": 1})
    participant = Participant(app, study.path)
    for _ in range(4):
        answer(participant, hears_from=3)
    runner, other = CliRunner(), tmp_path / "other"
    with app.app_context():
        data = data_folder().root
    for command, folder in ((["export", "study", "--out"], data), (["import"], other)):
        done = runner.invoke(
            main, ["archive", *command, f"{tmp_path}/a.zip", "--data", str(folder)]
        )
        assert done.exit_code == 0, done.output
    assert stored(create_app(other), Sitting)[0].plan == stored(app, Sitting)[0].plan


def test_a_preview_adapts_as_a_sitting_does(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", practice=0), sounds={"trials": 1})
    with app.app_context():
        participant = Participant(app, study_path(study, "preview"))
    assert [answer(participant, hears_from=3)[1] for _ in range(7)] == [5, 4, 3, 2, 3, 3, 2]


def test_nothing_but_its_sound_tells_the_odd_one(app, tmp_path):
    """Three sittings differ in where it is, and in nothing that they are sent but their names."""
    study = new_study(
        app,
        tmp_path,
        part("threshold", answers=2, practice=0, shuffle_trials=False),
        sounds={"trials": 1},
    )
    transcripts, pages = set(), set()
    for _ in range(3):
        participant = Participant(app, study.path)
        get, address, replies = participant.client.get, participant.start["address"], []
        for position in range(2):
            page = participant.page
            sounds = [get(url) for url in page["sounds"].values()]
            assert len({str(headers(reply)) for reply in sounds}) == 1
            ahead = get(f"{address}/pages/{position + 1}")
            replies += [get(address), get(f"{address}/page"), ahead, *sounds]
            sent = json.dumps(page | dict.fromkeys(["position", "progress"]))
            pages.add(sent.replace(page["address"], "").replace(f"Trial {position + 1} ", ""))
            if position == 0:
                answer(participant, hears_from=1)
        replies.append(participant.submit({"choice": "A"}))  # right in one sitting of the three
        sitting = stored(app, Sitting)[-1]
        sent = str([(r.status, headers(r), "audio" in r.mimetype or r.text) for r in replies])
        transcripts.add(sent.replace(sitting.id, "").replace(spaced(sitting.withdrawal_code), ""))
    assert len(transcripts) == len(pages) == 1
    for page in zip(*(sitting.plan for sitting in stored(app, Sitting)), strict=True):
        assert {each["extra"]["odd"] for each in page} == set("ABC")


def headers(reply):
    return [header for header in reply.headers if header[0] != "Date"]


def test_a_similarity_orders_its_ladder_the_other_way(app, tmp_path):
    path = make_set(tmp_path / "set", 1, 3) / "manifest.json"
    manifest = json.loads(path.read_text())
    for stimulus, snr in zip(manifest["trials"][0]["stimuli"], (30, 20, 10), strict=True):
        stimulus["metrics"]["snr"] = snr
    path.write_text(json.dumps(manifest))
    with pytest.raises(InvalidSettings, match="did you mean 'snr'"):
        new_study(app, tmp_path, part("threshold", metric="snrr"))
    study = new_study(app, tmp_path, part("threshold", metric="snr", practice=0))
    participant = Participant(app, study.path)
    assert [answer(participant, hears_from=1)[1] for _ in range(3)] == [3, 2, 1]
