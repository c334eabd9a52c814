import pickle
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field, model_validator

from matcher import MatcherError, SettingError
from matcher.common.errors import one_of
from matcher.common.settings import (
    InvalidSettings,
    Problem,
    Settings,
    TypedPath,
    mistake,
    parse_settings,
    read_settings,
    spelt,
)


class Part(Settings):
    method: Literal["ranking", "semantic"]
    sizes: tuple[int, ...] = ()


class Study(Settings):
    title: str
    parts: tuple[Part, ...] = ()


TEXT = """# a comment
titel = "Tones"

[[parts]]
method = "ranking"
sizes = [1,
  "two"]

[[parts]]
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_mistake_is_named_with_its_line_field_and_cause(newline):
    with pytest.raises(InvalidSettings) as caught:
        parse_settings(TEXT.replace("\n", newline), Study, source="s.toml")
    assert str(pickle.loads(pickle.dumps(caught.value))).splitlines() == [
        "s.toml, line 2: titel: unknown setting; did you mean 'title'?",
        "s.toml: title: is required",
        "s.toml, line 7: parts[1].sizes[2]: should be a whole number, not 'two'",
        "s.toml, line 9: parts[2].method: is required",
    ]


def test_a_mistake_found_later_gets_its_line(tmp_path):
    (tmp_path / "s.toml").write_text(TEXT)
    problems = [Problem(("parts", 0, "method"), None, "no"), Problem(("parts", 7, "x"), None, "no")]
    located = InvalidSettings("", problems).located(tmp_path / "s.toml")
    assert [problem.line for problem in located.problems] == [5, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'title = "a"\ntitle', "not valid TOML"),
        (b"\n\ntitle = tones\n", "line 3: not valid TOML"),
        ('title = "é"'.encode("latin-1"), "not UTF-8"),
        ("title = “a”".encode(), "curly quotes"),
        ('title =\xa0"a"'.encode(), "non-breaking space"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 1_000_001, "larger than the limit"),
    ],
    ids=["unfinished", "unquoted", "latin-1", "curly", "space", "deep", "large"],
)
def test_unreadable_files_say_why(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(SettingError, match=rf"s\.toml.*{message}"):
        read_settings(tmp_path / "s.toml", Study)


def test_a_byte_order_mark_makes_no_difference(tmp_path):
    (tmp_path / "s.toml").write_text('title = "é"', encoding="utf-8-sig")
    assert read_settings(tmp_path / "s.toml", Study).title == "é"


class Search(Settings):
    choose: Literal["best", "ladder"] = "best"
    seen: str = ""
    units: list[Literal["dB", "Hz"]] = Field(["dB"], min_length=1, max_length=2)
    frames: Annotated[int, Field(ge=1)] | Literal["all"] = "all"
    step: float = Field(0.1, gt=0, le=1)
    name: Annotated[str, spelt(r"\w+", "may hold only letters and digits")] = "a"
    code: str = Field("1", pattern=r"^\d$", min_length=1)
    quick: bool = False
    target: Annotated[Path, TypedPath] | None = None
    study: Study | None = None

    @model_validator(mode="before")
    @classmethod
    def _see_the_choice(cls, data):
        return data | {"seen": data.get("choose", "")}

    @model_validator(mode="after")
    def _check_together(self):
        if self.quick and self.step > 0.5:
            raise mistake("step", "is too large to be quick")
        return self


def test_choices_are_respelt_before_any_validator_sees_them():
    search = Search(choose=" Ladder", units=["DB", "hz"], frames="ALL")
    assert (search.seen, search.units, search.frames) == ("ladder", ["dB", "Hz"], "all")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"chose": 1}, "chose: unknown setting; did you mean 'choose'?"),
        ({"choose": "all"}, "choose: should be 'best' or 'ladder', not 'all'"),
        ({"units": []}, "units: cannot be empty"),
        ({"units": ["dB"] * 3}, "units: is too long; the limit is 2 entries"),
        ({"units": 3}, "units: should be a list, not 3"),
        ({"frames": 0}, "frames: should be at least 1 or 'all', not 0"),
        ({"step": 2}, "step: should be at most 1, not 2"),
        ({"step": "a lot"}, "step: should be a number, not 'a lot'"),
        ({"name": "a b"}, "name: may hold only letters and digits, not 'a b'"),
        ({"code": "x"}, "code: should be in another form, not 'x'"),
        ({"quick": "very"}, "quick: should be true or false, not 'very'"),
        ({"quick": True, "step": 1}, "step: is too large to be quick"),
        ({"study": 1}, "study: should be a table of settings, not 1"),
        ({"study": {"title": "", "part": 1}}, "study.part: unknown setting; did you mean 'parts'?"),
    ],
)
def test_constructing_settings_raises_our_own_error_in_plain_words(given, message):
    with pytest.raises(MatcherError) as caught:
        Search(**given)
    assert str(caught.value) == message


@pytest.mark.parametrize("path", [r"C:\Users\a.wav", r"sounds\oboe.wav", r"sounds\tuba.wav"])
def test_a_windows_path_gets_a_hint_that_works(path):
    with pytest.raises(InvalidSettings, match=r"line 2: .*backslash.*single quotes"):
        parse_settings(f'\ntarget = "{path}"', Search, source="s.toml")
    assert str(parse_settings(f"target = '{path}'", Search).target) == path


def test_a_name_is_found_in_any_case_or_its_spelling_is_suggested():
    assert one_of("metric", "visqol ", ["PESQ", "ViSQOL"]) == "ViSQOL"
    with pytest.raises(SettingError, match=r"there is no metric 'visql'; did you mean 'ViSQOL'\?"):
        one_of("metric", "visql", ["PESQ", "ViSQOL"])
