"""Tables as people write them."""

import pytest

from evalapp.errors import EvalappError
from evalapp.reports import build_report, read_results
from matcher.common.tables import TableError
from tests.panels import cells, conditions, first_part


@pytest.fixture
def case(shared):
    return lambda name, **options: read_results(shared / "cases/tables" / name, **options)


@pytest.mark.parametrize(
    ("name", "best"),
    [
        ("column-names.csv", "new"),
        ("wide-table.csv", "best"),
        ("mos-no-system-table.csv", "new"),
        ("reference-named-otherwise.csv", "new"),
        ("training-in-results.csv", "new"),
    ],
)
def test_the_best_system_is_named(case, name, best):
    results = case(name)
    means = {name: mean for name, mean in conditions(results).items() if name != "reference"}
    assert max(means, key=means.get) == best
    assert best in build_report(results).parts[0].section.headline.verdict


def test_the_other_small_cases(case):
    assert case("no-trial-column.csv").designs["category"].method == "category"
    assert case("reference-named-otherwise.csv").designs["mushra"].method == "mushra"
    assert case("no-listener-column.csv").table["participant"].nunique() == 6
    assert set(case("latin1-table.csv").table["trial"]) == {"flûte"}
    assert case("negative-scale.csv").table["rating"].min() < 0
    assert case("similarity-metric.csv").metrics == {"pesq": -1}
    assert case("id-taken-as-metric.csv").metrics == {}
    aged = case("sparse-age-column.csv")
    assert (aged.metrics, list(aged.traits)) == ({}, ["age"])
    abx = case("abx-repeats-split.csv").table
    assert abx["condition"].value_counts().to_dict() == {"mp3": 24, "aac": 24}
    wide = case("wide-blank-header.csv", names="{trial}-{condition}")
    assert conditions(wide) == {"old": 66.25, "new": 87.5}
    with pytest.raises(TableError, match="not a table") as refusal:
        case("not-a-table.xml")
    assert len(str(refusal.value)) < 200


@pytest.mark.parametrize(
    "header",
    ["Worker,Excerpt,Codec,MOS", "subject_id,item,model,grade", "RaterID,Sample,System,Score"],
)
def test_the_usual_headings_are_understood(read, header):
    results = read(header, "p,t,a,1", "p,t,b,2", "p,u,a,3", "p,u,b,4")
    assert cells(results, "trial condition rating") == [
        ("t", "a", 1),
        ("t", "b", 2),
        ("u", "a", 3),
        ("u", "b", 4),
    ]
    assert f"participant: {header.partition(',')[0]}" in results.understood


def test_all_that_is_missing_is_said_at_once_and_the_options_then_read_it(read):
    lines = "Who,What,Naturalness,Codec,Model", "p,x,1,a,m", "p,y,2,b,m"
    with pytest.raises(TableError) as refusal:
        read(*lines)
    assert "t.csv --participant COLUMN --answer Naturalness --condition Codec" in str(refusal.value)
    options = {"participant": "who", "stimulus": "What", "condition": "codec"}
    results = read(*lines, answer="Naturalness", **options)
    assert cells(results, "stimulus condition rating") == [("x", "a", 1), ("y", "b", 2)]


def test_several_answer_columns_are_scales(read):
    results = read("rater,file,Clear,Loud", "p,a.wav,1,2", answer=["Clear", "Loud"])
    assert cells(results, "scale rating") == [("Clear", 1), ("Loud", 2)]


def test_a_row_for_each_choice_becomes_two(read):
    results = read("listener,item,system_a,system_b,choice", "p,t,old,new,B", "p,u,new,old,new")
    assert conditions(results) == {"old": 0, "new": 1}


def test_only_a_column_whose_name_or_option_says_so_is_a_metric_with_a_direction(read):
    lines = ["listener,item,system,score,mos,STOI,mine,take_id"]
    for listener, change in (("p", 0), ("q", 1)):
        lines += [
            f"{listener},t,s{n},{n + change},{n + 0.5},0.{n},{n * n / 3},{7 + n}"
            for n in range(1, 5)
        ]
    results = read(*lines)
    assert (results.metrics, results.unknown_direction) == ({"stoi": -1, "mine": 1}, {"mine"})
    told = read(*lines, smaller_is_closer=["Mine", "STOI"])
    assert (told.metrics, told.unknown_direction) == ({"stoi": 1, "mine": 1}, set())
    assert told.about_columns() == {"smaller_is_closer": "mine stoi"}


def test_bit_rates_in_abx_page_names_are_not_counters(read):
    header = "session_test_id,session_uuid,trial_id,choice_non_reference,choice_answer"
    names = ["mp3_64", "mp3_128", "aac_64", "aac_128"]
    results = read(header, *(f"x,p,{name},{name},correct" for name in names))
    assert list(results.table["condition"]) == names


def test_webmushra_blocks_that_could_be_pages_with_one_id_are_not_guessed_at(read):
    rows = [f"x,{age},t,C1,{score}" for age in (25, 30) for score in (10, 20)]
    with pytest.raises(TableError, match="nothing tells the participants apart"):
        read("session_test_id,age,trial_id,rating_stimulus,rating_score", *rows)


def test_a_plain_folder_must_hold_every_sound(read, tmp_path):
    (tmp_path / "A.wav").touch()
    with pytest.raises(EvalappError, match="no sound for b"):
        read("rater,file,score", "p,a,1", "p,b,2", stimuli=tmp_path)


def test_a_trial_column_that_counts_pages_is_their_order(read):
    rows = "p,1,a.wav,1", "p,2,b.wav,2", "q,1,b.wav,3", "q,2,a.wav,4"
    results = read("Subject,Trial,File,Rating", *rows)
    assert cells(results, "trial page")[:2] == [("a.wav", 1), ("a.wav", 2)]


def test_listeners_may_have_the_columns(read):
    expected = [("L1", "a.wav", 1), ("L2", "a.wav", 2)]
    assert cells(read("File,L1,L2", "a.wav,1,2"), "participant stimulus rating") == expected
    assert set(read("File,Ann,Bob", "a.wav,1,2", wide=["Ann", "Bob"]).table["participant"]) == {
        "Ann",
        "Bob",
    }


def test_a_wide_table_of_ranks_is_not_taken_for_ratings(read):
    lines = "judge,excerpt,A,B,C,PESQ", "p,t,1,3,2,1", "p,u,2,1,3,2", "q,t,1,2,3,1"
    with pytest.raises(TableError, match="--method ranking"):
        read(*lines)
    results = read(*lines, method="ranking")
    assert (list(results.table["rank"][:3]), results.metrics) == ([1, 3, 2], {})


def test_a_table_of_only_listeners_systems_and_scores(read):
    rows = (f"{p},{s},{x}" for p in "pq" for s, xs in (("a", "12"), ("b", "45")) for x in xs)
    assert conditions(read("listener,system,score", *rows)) == {"a": 1.5, "b": 4.5}


def ratings(header, row):
    """Four listeners by three trials. `row(listener, trial)` gives the rest of each line."""
    lines = (f"p{p},t{t},{rest}" for p in range(4) for t in range(3) for rest in row(p, t))
    return f"listener,item,{header}", *lines


@pytest.mark.parametrize(
    ("header", "rest", "option"),
    [
        ("ref,snr_0,snr_10,anchor", ["100,30,60,20"], "--wide"),
        ("system,score,correct", ["old,2,1", "new,4,1"], "--answer"),
    ],
)
def test_a_column_that_may_hold_the_answers_is_asked_about(read, header, rest, option):
    with pytest.raises((EvalappError, TableError), match=option):
        read(*ratings(header, lambda p, t: rest))


def test_a_numbered_group_is_not_a_sound_of_a_wide_table(read):
    results = read("participant,group,old,new", *(f"p{p},{1 + p % 2},2,4" for p in range(6)))
    assert set(cells(results, "stimulus rating")) == {("old", 2), ("new", 4)}


def test_a_matrix_may_call_its_corner_name(read):
    results = read("name,a,b,c,d", "a,0,2,6,8", "b,2,0,5,9", "c,6,5,0,4", "d,8,9,4,0")
    assert [design.method for design in results.designs.values()] == ["dissimilarity"]


def test_a_system_named_after_its_training_is_not_practice(read):
    systems = {"base": 2, "adv_training": 4}
    lines = (
        f"p{p},{name},{name}_{t}.wav,{score}"
        for p in range(3)
        for t in range(3)
        for name, score in systems.items()
    )
    assert conditions(read("listener,system,file,score", *lines)) == systems


def test_training_is_known_as_a_word_of_a_name(read):
    names = {"trainingPage": "practice", "mushraTraining2": "practice", "restraining": "main"}
    results = read("listener,item,system,score", *(f"p,{name},a,3" for name in names))
    assert dict(cells(results, "trial role")) == names


def test_a_references_infinite_sdr_is_blank(read):
    results = read("rater,item,system,score,SDR", "p,t,ref,99,inf", "p,t,a,40,3", "p,t,b,70,9")
    assert list(results.table["sdr"].fillna(0)) == [0, 3, 9]
    assert "Where sdr is infinite, it was read as blank." in results.notes


def test_rs_missing_value_excludes_nobody(read):
    table = ratings("system,rating,excluded", lambda p, t: [f"a,3,{'NA' if p else 'cheated'}"])
    assert build_report(read(*table)).people.excluded == {"p0": "cheated"}


def test_pairs_with_one_row_each_are_counted_once(read):
    lines = (f"p{p},t,s{a},s{b},{a - b}" for p in range(2) for a in range(5) for b in range(a))
    results = read("participant,trial,stimulus,opponent,dissimilarity", *lines)
    assert "20 answers by 2 listeners on 5 sounds" in results.understood


def test_a_threshold_is_found_where_a_higher_level_is_harder(read):
    """The listeners are right up to an SNR of 20 dB, and guess above it."""
    lines = (
        f"p{p},t,odd,{int(level < 20 or turn % 3 == 0)},{level},snr"
        for p in range(4)
        for turn in range(6)
        for level in (14, 17, 19, 21, 23, 26)
    )
    lines = "participant,trial,stimulus,correct,level,measure", *lines
    assert "--method threshold" in read(*lines).notes[0]
    results = read(*lines, method="threshold")
    assert first_part(build_report(results))["threshold"] == pytest.approx(20, abs=1.2)


def test_a_listener_with_several_rows_of_a_wide_table_is_still_one_listener(read):
    results = read("listener,old,new", "p,1,4", "p,2,5", "q,1,3", "q,2,4")
    assert set(results.table["participant"]) == {"p", "q"}
    assert conditions(results) == {"old": 1.5, "new": 4}


def test_a_column_of_sound_files_is_the_stimulus_whatever_its_heading(read):
    results = read("rater,clean,degraded,score", "p,a.wav,x/a.wav,2", "p,a.wav,y/a.wav,4")
    assert cells(results, "stimulus rating") == [("x/a.wav", 2), ("y/a.wav", 4)]
    assert '--names "{condition}/{trial}"' in results.understood
