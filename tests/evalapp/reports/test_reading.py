import pandas as pd
import pytest

from evalapp.errors import EvalappError
from evalapp.reports import build_report, read_results
from matcher.common.tables import TableError
from tests.panels import ERROR, answers, report_on, saved
from tests.support import make_set

HEADER = "participant,trial,stimulus,rank,error\n"
CLEAN = HEADER + "007,t,a,1,0.5\n007,t,b,2,1.25\nNA,t,a,2,0.5\nNA,t,b,1,1.25\n"


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_text(text, encoding="utf-8")
        return read_results(tmp_path / "t.csv", **options)

    return read


def test_a_spreadsheets_habits_change_nothing(read, tmp_path):
    clean = read(CLEAN).table
    assert list(clean["participant"]) == ["007", "007", "NA", "NA"]
    messy = "\ufeffMy test\n\n" + CLEAN.replace(",", ";").replace(".", ",").replace("rank", "Rank ")
    pd.testing.assert_frame_equal(read(messy + ";;;;\n").table, clean)
    pd.testing.assert_frame_equal(read(CLEAN.replace("NA,t,a", "NA,T,a")).table, clean)
    rows = pd.read_csv(tmp_path / "t.csv", dtype={"participant": str}, keep_default_na=False)
    rows.to_excel(tmp_path / "t.xlsx", startrow=2, index=False)
    pd.testing.assert_frame_equal(read_results(tmp_path / "t.xlsx").table, clean)


def test_names_that_differ_only_in_case_can_be_two_sounds(read):
    assert list(read(HEADER + "p,t,a,1,1\np,t,A,2,2\n").table["stimulus"]) == ["a", "A"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nNA,t,b,1,1.25\n", r"row 7: this duplicates row 5 \(participant 'NA'"),
        (CLEAN.replace("rank", "place"), "hold the answer(.|\n)*--answer place --out"),
        (CLEAN.replace("b,2", "b,3"), "row 3: rank 3 is out of range"),
        (CLEAN.replace("b,2", "b,0"), "row 3: rank 0 is out of range"),
        (CLEAN.replace("b,2", "b,second"), "row 3: rank is 'second', which is not a number"),
        (HEADER + "p,t,a,,1\n", "its column of answers is empty"),
        (CLEAN + "Total,,,6,3.5\n", "row 6: trial is empty"),
        (CLEAN.replace("error", ERROR).replace("2,0.5", "2,0.6"), "row 4: .* differs"),
        ("participant,trial,stimulus,rank,rating\np,t,a,1,1\n", "ranking or semantic"),
        ("participant,trial,stimulus,rank,role\np,t,a,1,warm-up\n", "row 2: role is 'warm-up'"),
        ("participant,trial,stimulus,rating\np,t,reference,101\n", "row 2: rating 101 is out"),
        ("participant,trial,stimulus,rating,points\np,t,a,7,6\n", "row 2: .* from 1 to 6"),
        ("participant,trial,stimulus,rating\np,t,a,middling\n", "row 2: .* --labels"),
        ("participant,trial,stimulus,correct\np,t,a,2\n", "row 2: correct is 2"),
        ("participant,trial,stimulus,rating,reference_rating\np,t,a,4,6\n", "reference_rating 6"),
        ("participant,trial,stimulus,opponent,preferred\np,t,a,b,1\n", "row 2: .* two rows"),
        ("participant,trial,stimulus,opponent,grade\np,t,a,b,2\n", "ratings of pairs"),
        ("participant,trial,stimulus,preferred\np,t,a,1\n", "no column is called 'opponent'"),
    ],
)
def test_a_fault_names_its_row_and_cause(read, text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_blank_answers_and_columns_that_are_not_metrics_are_noted(read):
    rows = "participant,trial,stimulus,rank,age,email\np,t,a,1,30,p@x\nq,t,a,1,41,q@x\nr,t,a,,9,\n"
    results = read(rows)
    assert (list(results.table["participant"]), results.metrics) == (["p", "q"], {})
    assert "email" not in results.table
    assert "1 row, from row 4" in results.notes[-1]


@pytest.mark.parametrize("method", ["ranking", "semantic", "mushra", "bs1116", "abx", "preference"])
def test_a_method_is_known_by_its_columns(method, tmp_path):
    assert read_results(saved(answers(method), tmp_path)).designs[method].method == method


def test_a_similarity_is_turned_round_and_a_misspelt_metric_is_refused(tmp_path):
    rows = answers("ranking")
    rows["Closeness score"] = -rows[ERROR]
    results = read_results(saved(rows, tmp_path), larger_is_closer=["Closeness score"])
    part = build_report(results, metric="Closeness Score").values["parts"][0]
    assert part["mean_rho"] == part["metrics"][ERROR]["rho"] > 0.8
    with pytest.raises(EvalappError, match="closeness_score"):
        build_report(results, metric="closenes_score")


def test_a_stimulus_set_adds_its_metrics_and_conditions(tmp_path):
    rows = answers("ranking", trials=2, noise=0).drop(columns=ERROR)
    part = report_on(rows, tmp_path, stimuli=make_set(tmp_path / "set")).values["parts"][0]
    assert (part["mean_rho"], part["conditions"]["algorithm2"]["mean"]) == (1, 2)


def test_simulated_listeners_are_left_out_unless_asked_for(tmp_path):
    rows = answers("ranking", 3).assign(simulated=lambda r: r["participant"] == "S2")
    assert report_on(rows, tmp_path).people.included == ["S1", "S3"]
    assert report_on(rows, tmp_path, simulated=True).values["simulated"]


def test_webmushra_bs1116_with_a_resent_row_and_a_reused_page_id(read):
    results = read(
        "session_test_id,name,email,trial_id,rating_reference,rating_non_reference,"
        "rating_reference_score,rating_non_reference_score,rating_time,choice_comment\n"
        "t,p1,a@b,one,reference,C1,5,3.5,1500,dull\n\n"
        "t,p1,a@b,one,reference,C1,5,3.5,1500,dull\n"
        "t,p1,a@b,one,reference,C1,4.5,5,900,\n",
        participant="Name",
    )
    columns = ["role", "rating", "reference_rating", "response_seconds", "comment"]
    assert results.table[columns].to_numpy().tolist() == [
        ["main", 3.5, 5, 1.5, "dull"],
        ["repeat", 5, 4.5, 0.9, ""],
    ]
    assert "a@b" not in results.table.to_csv()
    assert build_report(results).values["parts"][0]["conditions"]["C1"]["mean"] == -0.5


def test_webmushra_likert_files(read):
    start = "session_test_id,name,trial_id,"
    lms = f"{start}stimuli_rating,stimuli,rating_time\nt,p,one, 4 ,C1,9\nt,p,one,NA,C2,9\n"
    assert list(read(lms, participant="name").table["rating"]) == [4]
    lss = f"{start}stimuli_rating1,stimuli_rating2,stimuli,rating_time\nt,p,one,sad,Happy,C1,9\n"
    table = read(lss, participant="name", labels=["sad", "calm", "happy"]).table
    assert table[["method", "scale", "rating"]].to_numpy().tolist() == [
        ["category", "rating1", 1],
        ["category", "rating2", 3],
    ]
