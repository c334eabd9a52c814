import pickle
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from matcher import MatcherError, SettingError
from matcher.common.files import distinct, safe_name, whole_file, whole_folder
from matcher.common.settings import (
    InvalidSettings,
    Problem,
    Settings,
    parse_settings,
    read_settings,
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
        "s.toml, line 7: parts[1].sizes[2]: should be a valid integer, not 'two'",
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
        (b"a = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 1_000_001, "larger than the limit"),
    ],
    ids=["unfinished", "unquoted", "latin-1", "deep", "large"],
)
def test_unreadable_files_say_why(tmp_path, content, message):
    (tmp_path / "s.toml").write_bytes(content)
    with pytest.raises(SettingError, match=rf"s\.toml.*{message}"):
        read_settings(tmp_path / "s.toml", Study)


def test_a_byte_order_mark_makes_no_difference(tmp_path):
    (tmp_path / "s.toml").write_text('title = "é"', encoding="utf-8-sig")
    assert read_settings(tmp_path / "s.toml", Study).title == "é"


def test_a_failed_write_leaves_what_was_there(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyError), whole_file(tmp_path / "file") as partial:
        partial.write_text("new")
        raise KeyError
    with pytest.raises(KeyError), whole_folder(tmp_path / "folder") as partial:
        (partial / "half").touch()
        raise KeyError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_full_folder_is_replaced_only_when_asked(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "old").touch()
    with pytest.raises(MatcherError, match="already exists"), whole_folder(tmp_path / "set"):
        pass
    with whole_folder(tmp_path / "set", replace=True) as partial:
        (partial / "new").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["new", "set"]


@given(st.lists(st.text(max_size=200) | st.sampled_from(["..", "a", "A", "a-2", "NUL", "a/b"])))
def test_any_names_become_distinct_files_in_one_folder(tmp_path_factory, names):
    folder = tmp_path_factory.mktemp("names")
    for name in distinct(map(safe_name, names)):
        (folder / name).touch()
    assert len({path.name.casefold() for path in folder.iterdir()}) == len(names)
