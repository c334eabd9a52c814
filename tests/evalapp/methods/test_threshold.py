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
from evalapp.reports import build_report, export_bytes, read_results, write_report
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies.export import study_results
from evalapp.studies.links import study_path
from matcher.common.settings import InvalidSettings
from tests.panels import first_part, report_on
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
    write_report(report, tmp_path / "report")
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
    for words, folder in ((["export", "study", "--out"], data), (["import"], other)):
        done = runner.invoke(main, ["archive", *words, f"{tmp_path}/a.zip", "--data", str(folder)])
        assert done.exit_code == 0, done.output
    assert stored(create_app(other), Sitting)[0].plan == stored(app, Sitting)[0].plan


def test_a_preview_adapts_as_a_sitting_does(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", practice=0), sounds={"trials": 1})
    with app.app_context():
        participant = Participant(app, study_path(study, "preview"))
    assert [answer(participant, hears_from=3)[1] for _ in range(7)] == [5, 4, 3, 2, 3, 3, 2]


def test_nothing_but_its_sound_tells_the_odd_one(app, tmp_path):
    study = new_study(app, tmp_path, part("threshold", answers=9, practice=0), sounds={"trials": 1})
    participant, seen = Participant(app, study.path), set()
    while participant.page["kind"] != "closing":
        replies = [participant.client.get(url) for url in participant.page["sounds"].values()]
        assert len({str([h for h in r.headers if h[0] != "Date"]) for r in replies}) == 1
        page, _ = answer(participant, hears_from=3)
        sent = json.dumps(page | dict.fromkeys(["position", "progress"]))
        seen.add(sent.replace(page["address"], "").replace(f"Trial {page['position'] + 1} ", ""))
    assert len(seen) == 1
    assert {page["extra"]["odd"] for page in stored(app, Sitting)[0].plan} == set("ABC")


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
