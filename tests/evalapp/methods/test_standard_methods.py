"""MUSHRA, BS.1116, ABX, preference and category rating, through a participant's endpoints."""

import io
import json
from collections import Counter
from random import Random

import numpy as np
import pytest
import soundfile

from evalapp.methods.page import Page
from evalapp.reports import EXPORTS, build_report, export_bytes, read_results, write_report
from evalapp.sittings.plans import PartPlanner, make_plan
from evalapp.storage.tables import Answer, Sitting
from evalapp.studies import catalogue
from evalapp.studies.definition import TASKS
from evalapp.studies.export import study_results
from matcher.common.settings import InvalidSettings
from matcher.sets.manifest import read_manifest
from tests.panels import first_part
from tests.support import Participant, make_set, new_study, part, pitch_in, stored

KINDS = ["mushra", "bs1116", "abx", "preference", "category"]
SMALL = {"trials": 1, "stimuli": 3}


class PerfectEar:
    """Hears the pitch of `make_set`'s tones, and noise, in the files that a browser is sent."""

    random = Random(0)

    def __init__(self, participant, page):
        self.wavs = {s: participant.client.get(url).data for s, url in page["sounds"].items()}
        self.slots = sorted(self.wavs.keys() - {"target"})

    def place(self, slot):
        if slot not in self.wavs:
            return 0
        samples, _ = soundfile.read(io.BytesIO(self.wavs[slot]))
        noisy = np.diff(samples, 2).std() > 0.1 * samples.std()
        return 1 if noisy else (pitch_in(self.wavs[slot]) - 300) % 200 / 48

    def distance(self, slot, other="target"):
        return abs(self.place(slot) - self.place(other))


def take_part(app, study, change=lambda answer: answer):
    participant = Participant(app, study.path)
    while (page := participant.page)["kind"] != "closing":
        answer = change(TASKS[page["kind"]].simulate(page["view"], PerfectEar(participant, page)))
        reply = participant.submit(answer, page)
        assert reply.status_code == 200, reply.text


def contents_of(app, study):
    with app.app_context():
        return catalogue.contents(study)


def rows_of(app, study):
    """The scored rows of the study's one sitting, in the order of their stimuli."""
    (sitting,), contents = stored(app, Sitting), contents_of(app, study)
    rows = []
    for answer in stored(app, Answer):
        page = Page.model_validate(sitting.plan[answer.position])
        rows += contents.step(page.step).table_rows(page, answer.content) * (page.role == "main")
    rows = [
        {k: v for k, v in row.items() if k not in ("slot", "points", "good_end")} for row in rows
    ]
    return sorted(rows, key=lambda row: (row["stimulus"], row.get("opponent")))


def table(columns, *rows):
    return [dict(zip(["stimulus", *columns.split()], row, strict=True)) for row in rows]


MATCHES = ["match1", "match2", "match3"]
ROWS = {
    "mushra": table(
        "rating",
        *[("anchor35", 100), ("anchor70", 100)],  # a pure tone loses nothing
        *zip(MATCHES, [75, 50, 25], strict=True),
        ("reference", 100),
    ),
    "bs1116": table("rating reference_rating", *zip(MATCHES, [4, 3, 2], [5] * 3, strict=True)),
    "abx": table("correct", *((name, 1) for name in MATCHES)),
    "preference": table(
        "opponent preferred", *((a, b, int(a < b)) for a in MATCHES for b in MATCHES if a != b)
    ),
    "category": table(
        "scale rating flipped", *((name, "quality", 4 - n, False) for n, name in enumerate(MATCHES))
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_perfect_listener_gives_the_rows_that_the_sounds_deserve(app, tmp_path, kind):
    study = new_study(app, tmp_path, part(kind, repeats=1), sounds=SMALL)
    take_part(app, study)
    assert rows_of(app, study) == ROWS[kind]
    assert all(TASKS[kind].columns.score in row for row in ROWS[kind])


def test_likert_scales_for_several_sounds_are_stored_in_one_direction(app, tmp_path):
    scales = [{"name": n, "labels": list("abcde"), "good": "low"} for n in ("first", "second")]
    settings = part("category", together=True, scales=scales, flip_poles=True)
    study = new_study(app, tmp_path, settings, sounds=SMALL)
    take_part(app, study)
    rows = rows_of(app, study)
    assert len(stored(app, Answer)) == 1
    assert [row["rating"] for row in rows] == [2, 2, 3, 3, 4, 4]
    assert {row["flipped"] for row in rows} == {True, False}


def backwards(answer):
    if "choice" in answer:
        return {"choice": "AB"[answer["choice"] == "A"]}
    slots, ratings = zip(*answer["ratings"].items(), strict=True)
    if isinstance(ratings[0], list):
        return {"ratings": {"A": [6 - ratings[0][0]]}}
    return {"ratings": dict(zip(slots, ratings[::-1], strict=True))}


@pytest.mark.parametrize("kind", KINDS[1:])
def test_catch_trials_pass_a_listener_and_exclude_their_opposite(app, tmp_path, kind):
    shown = {"show_target": True} if kind == "category" else {}
    study = new_study(app, tmp_path, part(kind, catch_trials=2, **shown), sounds=SMALL)
    take_part(app, study)
    assert rows_of(app, study) == ROWS[kind]
    take_part(app, study, backwards)
    assert [sitting.failed_catches for sitting in stored(app, Sitting)] == [0, 2]


SIX = dict.fromkeys("ABCDEF", 50)


@pytest.mark.parametrize(
    ("kind", "wrong", "right"),
    [
        (
            "mushra",
            [
                {"A": 50},
                SIX | {"G": 50},
                *(SIX | {"A": x} for x in (101, -1, 5.5, "5", None, True)),
            ],
            SIX | {"A": 0, "B": 100},
        ),
        (
            "bs1116",
            [{"A": 5}, *({"A": a, "B": b} for a, b in [(4.9, 4.9), (5, 0.9), (5, 5.1), (5, 3.25)])],
            {"A": 5, "B": 1.1},
        ),
        ("abx", [None, "X", "a", 0], "B"),
        ("preference", [None, "target", "C"], "A"),
        ("category", [{}, {"A": []}, {"A": [0]}, {"A": [6]}], {"A": [5]}),
    ],
)
def test_incomplete_and_impossible_answers_are_refused(app, tmp_path, kind, wrong, right):
    participant = Participant(app, new_study(app, tmp_path, part(kind), sounds=SMALL).path)
    key = "choice" if isinstance(right, str) else "ratings"
    for value in wrong:
        assert participant.submit({key: value}).status_code == 422, value
    assert participant.submit({key: right}, listening={}).status_code == 422
    assert not stored(app, Answer)
    assert participant.submit({key: right}).status_code == 200


def test_every_tenth_of_a_grade_is_allowed():
    task = TASKS["bs1116"](stimuli="set")
    page = Page(step="", sounds=[{"name": name, "file": ""} for name in "ab"])
    for tenths in range(10, 51):
        ratings = {"A": 5.0, "B": tenths / 10}
        assert task.check_answer(page, {"ratings": ratings})["ratings"] == ratings


def test_an_undecided_abx_answer_is_neither_right_nor_wrong(app, tmp_path):
    study = new_study(app, tmp_path, part("abx", undecided="No idea"), sounds=SMALL)
    take_part(app, study, lambda answer: {"choice": None})
    assert [row["correct"] for row in rows_of(app, study)] == [None] * 3


@pytest.mark.parametrize("kind", KINDS)
def test_pages_differ_in_nothing_but_their_number_and_address(app, tmp_path, kind):
    """So no name, role or right answer can be in them."""
    extra = {"mushra": {}, "category": {"catch_trials": 1, "show_target": True}}
    settings = part(kind, practice=0, repeats=1, **extra.get(kind, {"catch_trials": 1}))
    study = new_study(app, tmp_path, settings, sounds={"stimuli": 2})
    participant, seen = Participant(app, study.path), set()
    while (page := participant.page)["kind"] != "closing":
        ear = PerfectEar(participant, page)
        assert len({len(wav) for wav in ear.wavs.values()}) == 1
        sent = json.dumps(page | dict.fromkeys(["position", "upcoming", "progress"]))
        seen.add(sent.replace(page["address"], "").replace(f"Trial {page['position'] + 1} ", ""))
        participant.submit(TASKS[kind].simulate(page["view"], ear), page)
    (sent,) = seen
    assert not any(word in sent for word in ("match1", "anchor", "algorithm", "noisy", "tone1"))


def plans(app, tmp_path, settings, sittings, **sounds):
    contents = contents_of(app, new_study(app, tmp_path, settings, sounds=SMALL | sounds))
    return [make_plan(contents, slot) for slot in range(sittings)]


def planned(tmp_path, settings, sittings, **sounds):
    """The same without a study, for a method that makes no sounds of its own."""
    manifest = read_manifest(make_set(tmp_path, **SMALL | sounds, seconds=0.01))
    task = TASKS[settings["kind"]](**settings)
    return [PartPlanner("", task, manifest, slot, "seed").pages() for slot in range(sittings)]


def test_mushra_trains_first_and_puts_every_sound_in_every_place(app, tmp_path):
    made = plans(app, tmp_path, part("mushra"), 6)
    assert [page.role for page in made[0]] == ["practice", "main"]
    places = {(place, s.name) for _, page in made for place, s in enumerate(page.sounds)}
    assert len(places) == 6 * 6


def test_abx_balances_x_and_its_place_and_gives_a_guesser_nothing(tmp_path):
    made = planned(tmp_path, part("abx", presentations=100), 4, stimuli=1)
    kinds = [[(page.target.name, page.extra["x"]) for page in plan] for plan in made]
    assert all(p.slots[p.extra["x"]] == p.target for plan in made for p in plan)
    assert list(Counter(kind for plan in kinds for kind in plan).values()) == [100] * 4
    for plan in kinds:  # each of the four has 25 expected, and a standard deviation of 4.3
        assert len(set(plan)) == 4 and all(10 < count < 40 for count in Counter(plan).values())


@pytest.mark.parametrize(("trials", "each"), [(2, 1), (4, 1), (4, 2), (5, 2), (8, 3)])
def test_abx_stays_balanced_when_sittings_hear_only_some_trials(tmp_path, trials, each):
    settings = part("abx", trials_per_sitting=each)
    made = planned(tmp_path, settings, 4 * trials, trials=trials, stimuli=1)
    shown = Counter((p.trial, p.target.name, p.extra["x"]) for plan in made for p in plan)
    assert list(shown.values()) == [each] * 4 * trials


def test_the_waveform_of_x_is_drawn_only_where_x_is_known():
    page = Page(step="")
    assert TASKS["abx"](stimuli="set").view(page) == {"waveform": None}
    assert TASKS["abx"](stimuli="set", x="reference").view(page) == {"waveform": "target"}


def test_x_can_always_be_the_reference(tmp_path):
    made = planned(tmp_path, part("abx", x="reference"), 4)
    assert {page.target.name for plan in made for page in plan} == {"reference"}


def test_a_baseline_meets_each_other_stimulus_on_both_sides(tmp_path):
    made = planned(tmp_path, part("preference", baseline="match2", show_target=False), 2)
    pairs = ["".join(s.name[-1] for s in page.sounds) for plan in made for page in plan]
    assert sorted(pairs) == ["12", "21", "23", "32"]
    assert not any(page.target for plan in made for page in plan)


@pytest.mark.parametrize(
    ("settings", "sounds", "message"),
    [
        (part("mushra"), {"stimuli": 10}, "has 13 sounds with the hidden reference and anchors"),
        (part("mushra", catch_trials=1), {}, "catch_trials: cannot be changed in a mushra part"),
        (part("abx", shuffle_sounds=False), {}, "shuffle_sounds: cannot be changed"),
        *((part(kind), {"target": False}, "has no target") for kind in KINDS[:3]),
        (part("preference"), {"stimuli": 1}, "takes 2 to 26"),
        (part("preference", baseline="macth1"), {}, "did you mean 'match1'"),
        (part("preference", catch_trials=1), {"target": False}, "no target to hide"),
    ],
)
def test_a_part_that_cannot_work_is_refused_with_its_cause(
    app, tmp_path, settings, sounds, message
):
    with pytest.raises(InvalidSettings, match=message):
        new_study(app, tmp_path, settings, sounds=SMALL | sounds)


@pytest.mark.parametrize("file", ["0.wav", "1.wav"])
def test_a_sets_own_hidden_reference_is_not_doubled_and_must_be_the_target(app, tmp_path, file):
    path = make_set(tmp_path / "set", 1, 1) / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["trials"][0]["stimuli"].append({"name": "Reference", "file": f"tone1/{file}"})
    path.write_text(json.dumps(manifest))
    settings = part("mushra", anchor35=False, anchor70=False)
    if file == "1.wav":
        with pytest.raises(InvalidSettings, match="is not the target"):
            new_study(app, tmp_path, settings)
    else:
        ((_, page),) = plans(app, tmp_path, settings, 1)
        assert sorted(sound.name for sound in page.sounds) == ["match1", "reference"]


def test_a_tie_is_half_a_win_and_a_grade_has_its_mirror_image():
    page = Page(step="", sounds=[{"name": name, "file": ""} for name in "ab"])
    tied = TASKS["preference"](stimuli="set", tie=True)
    rows = tied.rows(page, tied.check_answer(page, {"choice": None}))
    assert [row["preferred"] for row in rows] == [0.5, 0.5]
    graded = TASKS["preference"](stimuli="set", graded=True)
    rows = graded.table_rows(page, graded.check_answer(page, {"grade": 2}))
    assert [(r["stimulus"], r["grade"], r["preferred"]) for r in rows] == [
        ("a", -2, 0),
        ("b", 2, 1),
    ]
    with pytest.raises(ValueError, match="less than or equal to 3"):
        graded.check_answer(page, {"grade": 4})


def test_a_cmos_is_of_each_condition_against_the_baseline(app, tmp_path):
    study = new_study(
        app, tmp_path, part("preference", graded=True, baseline="match2"), sounds=SMALL
    )
    take_part(app, study)
    with app.app_context():
        duels = first_part(build_report(study_results("study")))["head_to_head"]
    found = [(duel["condition"], duel["opponent"], duel["mean"]) for duel in duels]
    assert found == [("algorithm1", "algorithm2", 2), ("algorithm3", "algorithm2", -2)]


def test_later_designs_reach_every_export_and_read_back(app, tmp_path):
    poles = {"labels": ["Alike", "Unlike"], "good": "low", "show_target": True}
    designs = [
        ("preference", {"tie": True}),
        ("preference", {"graded": True}),
        ("continuous", poles),
    ]
    parts = [part(kind, catch_trials=1, **settings) for kind, settings in designs]
    study = new_study(app, tmp_path, *parts, sounds={"stimuli": 2})
    for _ in range(2):
        take_part(app, study)
    with app.app_context():
        report = build_report(study_results("study"))
    # The page draws every figure, so the zip of them need not.
    write_report(report, tmp_path / "report", only=sorted(EXPORTS.keys() - {"figures.zip"}))
    found = json.loads((tmp_path / "report/report.json").read_bytes())["parts"]
    assert [(each["listeners"], "algorithm1" in json.dumps(each)) for each in found] == [
        (2, True)
    ] * 3
    again = read_results(tmp_path / "report/answers.csv", stimuli=tmp_path / "set")
    assert json.loads(export_bytes(build_report(again), "report.json"))["parts"] == found
