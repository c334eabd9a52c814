"""A config's YAML and HTML, as people write them."""

import html

import pytest
import yaml
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from evalapp.participant.prose import markdown
from evalapp.webmushra.markup import to_markdown, to_text
from evalapp.webmushra.reading import ConfigError, read_config


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("configs") / "config.yaml"

    def read(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_config(path)

    return read


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Note: it's so", "Note: it's so"),
        ("Rate these:", "Rate these:"),
        ('<i style="color: #f00">a</i>', '<i style="color: #f00">a</i>'),
        ("&nbsp;a: b", "&nbsp;a: b"),
        ("first\n    name: second\n", "first name: second"),
        ("\n    <p>a: b</p>", "<p>a: b</p>"),
        ("plain # note: a comment", "plain"),
        ("a: b\n    # a comment", "a: b"),
        ('"quoted: already"', "quoted: already"),
        ("|\n    content: a: b\n    name: c", "content: a: b\nname: c\n"),
        ("no", "no"),
        ("007", "007"),
        ("'null'", "null"),
        ("", None),
    ],
)
def test_free_text_is_read_as_meant(read, written, meant, newline):
    text = f"\ufeffpages:\n- content: {written}\n  id: next\n".replace("\n", newline)
    assert read(text) == {"pages": [{"content": meant, "id": "next"}]}


WORDS = st.text(st.sampled_from("ab é:#'\"-|>&*\\\n{["), max_size=30)


@given(st.lists(st.fixed_dictionaries({"content": WORDS, "name": WORDS})), st.integers(10, 80))
def test_valid_yaml_is_left_as_it_is(read, pages, width):
    assert read(yaml.safe_dump({"pages": pages}, width=width)) == {"pages": pages}


DOUBLINGS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\nb: [\nc: }", "line 3: not valid YAML"),
        ("content: a: b\n  c: d\nx: 1\nx: 2", "line 4: 'x' is given twice"),
        ("a: \0", "not valid YAML"),
        ("a:\N{NO-BREAK SPACE}1\nb: 2", "non-breaking space"),
        ("a: é".encode("latin-1"), "save it as UTF-8"),
        ("", "no `pages`"),
        ("[a]: b", "a key must be a name"),
        ("<<: text", "must name a mapping"),
        pytest.param("#" * 1_000_001, "larger than the limit", id="size"),
        pytest.param("a: " + "[" * 40 + "]" * 40, "nested over 30 deep", id="depth"),
        pytest.param("- " * 5_000, "nested over 30 deep", id="stack"),
        pytest.param("a: &a [*a]", "nested over 30 deep", id="cycle"),
        pytest.param(DOUBLINGS, "once its aliases are expanded", id="aliases"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read, text, message):
    with pytest.raises(ConfigError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("a<br>b", "<p>a<br />b</p>"),
        ("<p>a<br/></p> <br/><p>b</p><br>", "<p>a</p><p>b</p>"),
        ("a<br><br>b", "<p>a</p><p>b</p>"),
        ("<ol><li>a<br></li><li><i>b</i></li></ol>", "<ol><li>a</li><li><em>b</em></li></ol>"),
        ("a<script>alert(1)</script>", "<p>a</p>"),
        ("1. &lt;b&gt; *a*", "<p>1. &lt;b&gt; *a*</p>"),
    ],
)
def test_html_is_shown_as_it_was(given, shown):
    assert markdown(to_markdown(given)[0]).replace("\n", "") == shown


@given(st.text(st.sampled_from("ab1 .*_`#-+<>&[]()!|\\=~:"), max_size=20))
def test_text_stays_text(words):
    page = BeautifulSoup(markdown(to_markdown(html.escape(words))[0]), "html.parser")
    assert page.get_text().split() == words.split() == to_text(html.escape(words)).split()
