"""Made-up answers in the shapes that Go Listen, jsPsych, Google Forms and Mechanical Turk save."""

import csv
import json

import pytest

from evalapp.reports import build_report, read_results
from matcher.common.tables import TableError
from tests.panels import cells, conditions

ITEMS, SYSTEMS = ("song", "voice"), {"old": 1, "new": 3}
MEANS = {"old": 1.5, "new": 3.5}  # the second listener gives one point more


def means(results, by="condition", score="rating"):
    return results.table.groupby(by)[score].mean().to_dict()


def test_go_listens_mushra_export(read):
    results = read(
        "Tags,,,speech,,,,music,,",
        'Name,Date,"Age?","Voice rating",,Time (s),"Song rating",,Time (s)',
        ",,,ref.wav,mp3.wav,,ref.wav,mp3.wav,",
        "Ann,2024-01-02 10:00:00,31,100,40,12,95,50,14",
        "Ann,2024-01-01 09:00:00,45,90,30,11,100,,15",
    )
    assert results.designs["mushra"].method == "mushra"
    assert cells(results)[:4] == [
        ("row 4", "Song", "mp3.wav", 50),
        ("row 4", "Song", "reference", 95),
        ("row 4", "Voice", "mp3.wav", 40),
        ("row 4", "Voice", "reference", 100),
    ]
    assert (len(results.table), results.metrics) == (7, {})
    assert list(results.traits["age?"]) == ["31", "45"]


def test_go_listens_category_export(read):
    results = read("Tags,,,", 'Name,Date,"One rating","Two rating"', 'Ann,2024-01-02,"4,2","5,1"')
    assert cells(results, "trial stimulus rating") == [
        ("One", "sound 1", 4),
        ("One", "sound 2", 2),
        ("Two", "sound 1", 5),
        ("Two", "sound 2", 1),
    ]


def test_jspsychs_data(read):
    def run(first, second):
        return (
            ",,,preload,0,5",
            '800,"<p>Welcome, press a key</p>",f,html-keyboard-response,1,900',
            "700,audio/volume.wav,0,audio-button-response,2,1700",
            f"900,audio/old/a.wav,{first},audio-slider-response,3,2700",
            f"950,audio/new/a.wav,{second},audio-slider-response,4,3700",
            '3000,,"{""age"":""31""}",survey-text,5,6700',
        )

    header = "rt,stimulus,response,trial_type,trial_index,time_elapsed"
    results = read(header, *run(20, 70), *run(30, 80), names="{condition}/{trial}")
    assert conditions(results) == {"old": 25, "new": 75}
    assert (results.table["participant"].nunique(), results.metrics) == (2, {})


def test_jspsych_with_the_question_on_the_next_screen(read):
    reply = json.dumps({"clear": 3, "loud": 1}).replace('"', '""')
    results = read(
        "subject_id,stimulus,response,trial_type,trial_index",
        "s1,a.mp3,null,audio-keyboard-response,0",
        f's1,,"{reply}",survey-likert,1',
    )
    assert cells(results, "participant stimulus scale rating") == [
        ("s1", "a.mp3", "clear", 3),
        ("s1", "a.mp3", "loud", 1),
    ]


def test_a_google_form_with_a_question_for_each_sound(read):
    results = read(
        "Timestamp,Email Address,How old are you?,How natural is it?,How natural is it?,Comments",
        "1/2/2024 10:00:00,a@example.org,31,4 - Good,2 - Poor,fine",
        "1/2/2024 11:00:00,b@example.org,45,5 - Excellent,1 - Bad,",
    )
    assert list(results.table["rating"]) == [4, 2, 5, 1]
    assert "example.org" not in results.table.to_csv()


def test_a_google_form_with_a_grid_for_each_excerpt(read):
    results = read(
        "Timestamp,Pets,Song [old],Song [new],Voice [old],Voice [new]",
        "1/2/2024 10:00:00,2,Poor,Good,Bad,Excellent",
    )
    assert conditions(results) == {"old": 1.5, "new": 4.5}


def test_columns_on_different_scales_are_not_taken_for_sounds(read):
    lines = "Timestamp,Shoe size,Clip 1,Clip 2", "today,41,4,2"
    with pytest.raises(TableError, match="--wide"):
        read(*lines)
    assert cells(read(*lines, wide="Clip *"), "stimulus rating") == [("Clip 1", 4), ("Clip 2", 2)]


TURK = "HITId,Title,Reward,AssignmentId,WorkerId,AssignmentStatus,WorkTimeInSeconds"


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("Input.audio_url,Answer.naturalness", ["h/a.wav,4", "h/b.wav,2"]),
        (
            "Input.audio_url,Answer.audio-naturalness.label",
            ["h/a.wav,Good - Mostly natural speech", "h/b.wav,Poor – Mostly unnatural speech"],
        ),
        ("Input.url,Answer.q.2,Answer.q.4", ["h/a.wav,false,true", "h/b.wav,true,false"]),
        ("Input.url,Answer.taskAnswers", [f'h/{n}.wav,"[{{""q"":{x}}}]"' for n, x in ("a4", "b2")]),
        ("Input.clip1,Input.clip2,Answer.mos1,Answer.mos2", ["h/a.wav,h/b.wav,4,2"]),
        ("Input.url,Answer.comments,Answer.q", ["h/a.wav,{},4.0 - Good", "h/b.wav,dull,2"]),
        ("Input.ref_url,Input.test_url,Answer.q", ["h/r.wav,h/a.wav,4", "h/r.wav,h/b.wav,2"]),
        ("Input.a_1_url,Input.a_2_url,Answer.age,Answer.q1,Answer.q2", ["h/a.wav,h/b.wav,31,4,2"]),
        (  # as ITU-T P.808's toolkit has it, with the sounds shuffled
            "Input.Q1,Input.Q2,Input.TP_ANS,Answer.Q1_URL,Answer.Q2_URL,"
            "Answer.audio_n_play_q1,Answer.audio_n_play_q2,Answer.q1,Answer.q2,Answer.Math",
            ["h/a.wav,h/b.wav,5,h/b.wav,h/a.wav,1,1,2,4,3"],
        ),
    ],
)
def test_mechanical_turks_batches(read, header, rows):
    workers = ("W1", "Approved"), ("W2", "Rejected")
    lines = [f"H,Rate,$0.05,A,{w},{state},40,{row}" for w, state in workers for row in rows]
    results = read(f"{TURK},{header}", *lines)
    assert cells(results, "participant stimulus rating")[:2] == [
        ("W1", "h/a.wav", 4),
        ("W1", "h/b.wav", 2),
    ]
    assert build_report(results).people.included == ["W1"]


def test_qualtricss_three_rows_of_headings(read):
    ids = ",".join(f'"{{""ImportId"":""{name}""}}"' for name in ("status", "QID1", "QID2"))
    results = read("Status,Q1,Q2", "Response Type,Clip one,Clip two", ids, "0,4,2")
    assert cells(results, "stimulus rating") == [("Clip one", 4), ("Clip two", 2)]


def test_go_listens_ab_export(read):
    results = read(
        "Tags,,,,speech|male,,,",
        'Name,Date,"Your age?",Time (s),"Song ",Time (s),"Voice ",Time (s)',
        ',2024-01-02 10:00:00,"31",3,"B,clearer, I think",5,"A,",6',
        ',2024-01-01 10:00:00,"45",4,"B,",7,"B,less hiss",2',
    )
    expected = {("Song", "A"): 0, ("Song", "B"): 1, ("Voice", "A"): 0.5, ("Voice", "B"): 0.5}
    assert means(results, ["trial", "stimulus"], "preferred") == expected


def test_choices_under_other_names_are_read_with_the_options_that_the_message_gives(read):
    lines = "Name,Date,Song,Voice", 'Ann,today,"Ours,","Theirs,dull"', 'Bob,today,"Ours,","Ours,"'
    with pytest.raises(TableError, match="--method preference --labels"):
        read(*lines)
    results = read(*lines, method="preference", labels=["Ours", "Theirs"])
    assert means(results, score="preferred") == {"Ours": 0.75, "Theirs": 0.25}


def test_a_form_of_choices_with_ties_and_a_slip(read):
    lines = ["Timestamp,Pair 1,Pair 2", "t,Sample A,No preference", "t,Sample A,Sample B", "t,A,B"]
    assert means(read(*lines), score="preferred")["A"] == pytest.approx(3.5 / 6)
    with pytest.raises(TableError, match="row 5: choice is 'Sample C', which is neither"):
        read(*lines, "t,A,Sample C")


@pytest.mark.parametrize(
    ("heading", "by"),
    [
        ("How natural is each clip? [{system}]", "condition"),
        ("{number}. How natural is each clip? [{system}]", "condition"),
        ("{system}", "condition"),
        ("Clip {number} [{system}ness]", "scale"),
        ("Is {system} right for clip {number}? [Ours]", "scale"),
        ("Does it sound {system}?", "scale"),
    ],
)
def test_a_form_that_asks_the_same_on_every_page(read, heading, by):
    headings = (heading.format(number=n, system=each) for n in (1, 2, 3) for each in SYSTEMS)
    results = read(f"Timestamp,{','.join(headings)}", "t,1,3,1,3,1,3", "t,2,4,2,4,2,4")
    found = {key: x for name, x in means(results, by).items() for key in SYSTEMS if key in name}
    assert (found, results.table["trial"].nunique()) == (MEANS, 3)


@pytest.mark.parametrize(
    "lines",
    [
        ("Timestamp,Username,Clip 1,Clip 2", "t,a@example.org,4,2"),
        ("Timestamp,Email Address,Score,Clip 1,Clip 2", "t,a@example.org,0 / 0,4,2"),
        (
            "Timestamp,Total score,Clip 1,Clip 1 [Score],Clip 1 [Feedback],Clip 2,Clip 2 [Score]",
            "t,0.00 / 0,4,-- / 0,,2,-- / 0",
        ),
    ],
)
def test_a_forms_addresses_and_quiz_marks_stay_out(read, lines):
    expected = [("row 2", "Clip 1", 4), ("row 2", "Clip 2", 2)]
    assert cells(read(*lines), "participant stimulus rating") == expected


def test_a_question_about_the_listener_is_not_taken_for_a_sound(read):
    with pytest.raises(TableError, match=r'--wide "Clip \*"'):
        read("Timestamp,How often do you play?,Clip 1,Clip 2", "t,3,4,2")


@pytest.mark.parametrize(
    "totals", [["Total,7,3"], ["Mean:,3.5,1.5", "STDEV,0.7,0.7"], [",3.5,1.5"]]
)
def test_the_means_under_a_forms_answers_are_not_a_listener(read, totals):
    results = read("Timestamp,Clip 1,Clip 2", "t,4,2", "t,3,1", *totals)
    assert list(results.table["rating"]) == [4, 2, 3, 1]
    assert "Left out as totals" in results.notes[0]


def screen(plugin, **data):
    return data | {"trial_type": plugin}


@pytest.fixture
def jspsych(tmp_path):
    """Two listeners' files joined, with `page(file, points)` as the screens of each sound."""

    def read(page, **options):
        rows = []
        for more in (0, 1):
            screens = [screen("preload", success=True, failed_audio=[])]
            screens += page("audio/volume.wav", 0)
            for item in ITEMS:
                for system, points in SYSTEMS.items():
                    screens += page(f"audio/{system}/{item}.wav", points + more)
            screens += [screen("survey-text", rt=900, response={"age": str(30 + more)})]
            rows += [each | {"trial_index": n, "time_elapsed": n} for n, each in enumerate(screens)]
        with (tmp_path / "t.csv").open("w", newline="") as file:
            names = dict.fromkeys(key for row in rows for key in row)
            writer = csv.DictWriter(file, names, quoting=csv.QUOTE_ALL)
            writer.writeheader()
            for row in rows:
                writer.writerow({k: json.dumps(v) if v != str(v) else v for k, v in row.items()})
        return read_results(tmp_path / "t.csv", names="{condition}/{trial}", **options)

    return read


PAGES = {
    "buttons": lambda file, x: [screen("audio-button-response", stimulus=file, response=x)],
    "old buttons": lambda file, x: [
        screen("audio-button-response", stimulus=file, button_pressed=x)
    ],
    "old keys": lambda file, x: [
        screen("audio-keyboard-response", stimulus=file, key_press=48 + x)
    ],
    "old survey": lambda file, x: [
        screen("audio-keyboard-response", stimulus=file, key_press=None),
        screen("survey-likert", responses={"Q0": x}),
    ],
    "own column": lambda file, x: [screen("survey-likert", response={"Q0": x}, heard=file)],
    "HTML": lambda file, x: [
        screen("html-button-response", stimulus=f"<audio controls src={file}></audio>", response=x)
    ],
    "go on, rate, comment": lambda file, x: [
        screen("audio-button-response", stimulus=file, response=0),
        screen("html-button-response", stimulus="<p>How good?</p>", response=x),
        screen("survey-text", response={"Q0": f"about {x}"}),
    ],
}


@pytest.mark.parametrize("page", PAGES)
def test_jspsychs_ways_to_ask(jspsych, page):
    results = jspsych(PAGES[page])
    assert (means(results), len(results.table), results.metrics) == (MEANS, 8, {})
    assert results.table["participant"].nunique() == 2


def test_two_screens_of_questions_are_two_scales(jspsych):
    def page(file, x):
        return [*PAGES["buttons"](file, x), screen("html-slider-response", response=10 * x)]

    assert means(jspsych(page), "scale") == {"screen 1": 2.5, "screen 2": 25}


def test_a_catch_trials_mark_does_not_make_ratings_an_abx_test(jspsych):
    def page(file, x):
        return [each | {"correct": x > 1} for each in PAGES["buttons"](file, x)]

    with pytest.raises(TableError, match="--answer response"):
        jspsych(page)
    assert means(jspsych(page, answer="response", method="category")) == MEANS


def test_surveys_that_were_all_left_blank_are_refused(jspsych):
    with pytest.raises(TableError):
        jspsych(lambda file, x: [screen("survey-likert", response={}, heard=file)])


def test_turks_choices_between_two_files(read):
    results = read(
        f"{TURK},Input.audio_a_url,Input.audio_b_url,Answer.better.label,Approve,Reject",
        "H,Rate,$0.05,A,W1,Submitted,40,h/old/a.wav,h/new/a.wav,Audio B",
        "H,Rate,$0.05,A,W1,Submitted,40,h/new/b.wav,h/old/b.wav,Audio A",
        names="{condition}/{trial}",
    )
    assert means(results, score="preferred") == {"old": 0, "new": 1}
