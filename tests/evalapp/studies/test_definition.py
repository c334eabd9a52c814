import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalapp.studies.definition import Definition, parse_definition
from matcher.common.settings import InvalidSettings

MINIMAL = 'name = "s"\n\n[[pages]]\nkind = "ranking"\nstimuli = "set"\n'
texts = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=30)


def pooled(kind, setting):
    again = f"[[pages]]\nkind = '{kind}'\nstimuli = 'set'\nreport_as = '{kind}'\n{setting}"
    return MINIMAL.replace("ranking", kind) + again


@given(st.text("\n\r\"'\\ a#\t", max_size=12) | texts, texts, st.booleans(), st.integers(2, 9))
def test_a_definition_and_its_toml_convert_to_each_other(text, title, shuffle, points):
    scale = {"name": "s", "low": "dull", "high": "bright", "points": points}
    labelled = {"name": "t", "labels": list("abcdefg")}
    rating = {"kind": "semantic", "stimuli": "set", "scales": [scale, labelled], "text": text}
    ranking = {"kind": "ranking", "stimuli": "set", "playback": {}}
    inner = {"kind": "block", "pages": [rating]}
    block = {"kind": "block", "shuffle": shuffle, "pages": [inner, ranking]}
    given = {"name": "s", "title": title, "welcome": text, "playback": {"loop": shuffle}}
    definition = Definition.model_validate(given | {"pages": [block, {"kind": "consent"}]})

    assert parse_definition(definition.to_toml()).model_dump() == definition.model_dump()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MINIMAL + "repeat = 1", r"line 6: pages\[1\].repeat: unknown.*'repeats'"),
        (MINIMAL + "repeats = -1", r"line 6: pages\[1\].repeats: should be at least 0"),
        (MINIMAL.replace("ranking", "rankng"), r"line 3: pages\[1\].*did you mean 'ranking'"),
        (MINIMAL.replace('stimuli = "set"', ""), r"pages\[1\].stimuli: is required"),
        ('name = "s"\n[[pages]]\nkind = "text"', "needs a listening test"),
        ('entry = "prolific"\n' + MINIMAL, "closing.finished_code: is needed"),
        (MINIMAL + 'compare = ["a"]', "compare: needs two or more"),
        (MINIMAL + "[closing]\nfinished_code = 'A'\nfull_code = 'A'", "full_code: must differ"),
        ("format = 2\n" + MINIMAL, "line 1: format"),
        (MINIMAL + 'name = "a"\n[[pages]]\nkind = "text"\nname = "a"', "line 9.*'a' is used twice"),
        (MINIMAL.replace("ranking", "semantic") + "[[pages.scales]]\nname = 'x'", "needs both"),
        (MINIMAL + "[[pages]]\nkind = 'questionnaire'\nquestions = []", r"line 8: pages\[2\]"),
        (pooled("preference", "graded = true"), r"line 10: pages\[2\].graded: must be the same"),
        (pooled("dissimilarity", "points = 5"), "points: must be the same"),
        (pooled("threshold", "metric = 'snr'"), "metric: must be the same"),
    ],
)
def test_mistakes_are_named_by_line_and_field(text, message):
    with pytest.raises(InvalidSettings, match=message):
        parse_definition(text)


def test_choices_may_be_typed_in_any_case():
    typed = 'entry = "Lab"\ntitle = "Lab"\n' + MINIMAL.replace("ranking", "RANKING")
    definition = parse_definition(typed + 'comments = "Typed"')
    assert (definition.entry, definition.title) == ("lab", "Lab")
    assert definition.parts["ranking"].comments == "typed"


def test_nesting_has_a_limit():
    page = {"kind": "ranking", "stimuli": "set"}
    for _ in range(11):
        page = {"kind": "block", "pages": [page]}
    Definition.model_validate({"name": "s", "pages": page["pages"]})
    with pytest.raises(ValueError, match="nested over 10 deep"):
        Definition.model_validate({"name": "s", "pages": [page]})


def test_unnamed_steps_take_their_kind_and_a_number():
    pages = [{"kind": "ranking", "stimuli": "set"}] * 2 + [{"kind": "text", "name": "ranking-2"}]
    definition = Definition.model_validate({"name": "s", "pages": pages})
    assert list(definition.steps) == ["ranking", "ranking-3", "ranking-2"]


@pytest.mark.parametrize("kind", ["ranking", "mushra", "bs1116", "abx"])
def test_every_method_follows_the_studys_playback_unless_it_has_its_own(kind):
    def playback(study, own=""):
        definition = parse_definition(
            f"{MINIMAL.replace('ranking', kind)}{own}\n[playback]\n{study}"
        )
        stored = Definition.model_validate(definition.model_dump())
        return stored.playback_of(stored.parts[kind])

    looped = playback("loop = true\nhold = true")
    assert (looped.loop, looped.hold, looped.keep_position) == (True, True, kind != "ranking")
    assert not playback("keep_position = false").keep_position
    assert not playback("loop = true", "playback = {}").loop


def test_a_later_setting_is_part_of_a_studys_identity_only_once_it_is_changed():
    (plain,) = parse_definition(MINIMAL).meaning()["pages"]
    (changed,) = parse_definition(MINIMAL + 'metric = "pesq"').meaning()["pages"]
    assert "metric" not in plain
    assert changed == plain | {"metric": "pesq"}
