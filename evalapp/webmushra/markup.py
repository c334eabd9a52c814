"""A config's raw HTML as Markdown or plain text."""

import re
import warnings
from collections.abc import Callable
from itertools import groupby

from bs4 import BeautifulSoup, Comment, Tag, UnusualUsageWarning
from bs4.element import NavigableString
from markdownify import ATX, MarkdownConverter

from evalapp.errors import EvalappError

# Participants' pages load nothing from elsewhere and run no experimenter's code.
UNSHOWN = ("img", "svg", "audio", "video", "iframe", "object", "embed", "script", "style")
CONTROLS = ("input", "select", "textarea", "button")
INVISIBLE = ("template", "noscript", "title")
HIDING = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
BLOCKS = ("center", "header", "footer", "main", "aside", "address", "figure", "details", "summary")
EMPHASES = {"s": "del", "strike": "del", "del": "del", "b": "b", "strong": "b", "i": "i", "em": "i"}
SCRIPTS = {
    "sup": ("^", str.maketrans("0123456789+-−=()adehinorst", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ᵃᵈᵉʰⁱⁿᵒʳˢᵗ")),
    "sub": ("_", str.maketrans("0123456789+-−=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")),
}

Keep = Callable[[str, str, str], tuple[str, str] | None]  # see `to_markdown`

_CONVERTER = MarkdownConverter(
    heading_style=ATX,
    escape_misc=True,
    table_infer_header=True,
    keep_inline_images_in=["td", "th", "a", "p", "h1", "h2", "h3", "h4", "h5", "h6"],
)


def to_markdown(html: str, keep: Keep = lambda *_: None) -> tuple[str, list[str]]:
    """The Markdown, and the kinds of element that were left out of it.

    `keep` is given a picture's or sound's element name, address and description. It returns the
    path and description to write, or None to leave it out.
    """
    soup, dropped = _parse(html, keep)
    for element in soup(BLOCKS):
        element.name = "p"
    _tighten_emphasis(soup)
    try:
        markdown = _CONVERTER.convert_soup(soup)
    except RecursionError:
        raise EvalappError("its HTML is nested too deeply") from None
    return re.sub(r"\s*\n *\n", "\n\n", markdown).strip(), dropped


def to_text(html: str) -> str:
    soup, _ = _parse(html, lambda *_: None)
    for element in soup(["br", "p", "div", *BLOCKS]):
        element.insert_after(" ")
    return " ".join(soup.get_text().split())


def _parse(html: str, keep: Keep) -> tuple[BeautifulSoup, list[str]]:
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        soup = BeautifulSoup(html, "html.parser")
    comments = soup(string=lambda text: isinstance(text, Comment))
    for unseen in [*comments, *soup(_is_hidden)]:
        unseen.extract()
    dropped = set()
    for element in soup(UNSHOWN + CONTROLS):
        if kept := element.name in ("img", "audio") and keep(*_source_of(element)):
            description = re.sub(r"([\\\[\]*_`])", r"\\\1", kept[1])
            element.replace_with(soup.new_tag("img", src=kept[0], alt=description))
        else:
            dropped.add(element.extract().name)
    for element in soup(list(SCRIPTS)):
        mark, small = SCRIPTS[element.name]
        text = element.get_text()
        fits = set(map(ord, text)) <= small.keys()
        element.replace_with(text.translate(small) if fits else f"{mark}({text})")
    return soup, sorted(dropped)


def _is_hidden(element: Tag) -> bool:
    styled = HIDING.search(str(element.get("style", "")))
    return bool(styled) or element.has_attr("hidden") or element.name in INVISIBLE


def _source_of(element: Tag) -> tuple[str, str, str]:
    address = (element.find("source") or element).get("src") or ""
    description = element.get("alt") or element.get("title") or element.get("aria-label") or ""
    return element.name, str(address), " ".join(str(description).split())


def _tighten_emphasis(soup: BeautifulSoup) -> None:
    """Emphasise each run of text by itself, without the punctuation at its ends.

    Markdown's marks cannot span paragraphs, and `**Note:**Use` shows its asterisks.
    """
    styles = {
        id(text): frozenset(EMPHASES[tag.name] for tag in text.parents if tag.name in EMPHASES)
        for text in soup(string=True)
    }
    for element in soup(list(EMPHASES)):
        element.unwrap()
    for parent in [soup, *soup(True)]:
        children = list(parent.children)
        for style, run in groupby(children, key=lambda child: styles.get(id(child))):
            if style:
                _emphasise(soup, [each for each in run if isinstance(each, NavigableString)], style)


def _emphasise(soup: BeautifulSoup, run: list[NavigableString], style: frozenset[str]) -> None:
    text = "".join(run)
    words = [found.span() for found in re.finditer(r"[^\W_]+", text)]
    if not words:
        return
    start, end = words[0][0], words[-1][1]
    inner = NavigableString(text[start:end])
    for each in run[1:]:
        each.extract()
    run[0].replace_with(*filter(None, [text[:start], inner, text[end:]]))
    for name in sorted(style, key=["del", "b", "i"].index):
        inner.wrap(soup.new_tag(name))
