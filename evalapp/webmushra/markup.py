"""A config's raw HTML as Markdown or plain text."""

import re
import warnings

from bs4 import BeautifulSoup, UnusualUsageWarning
from markdownify import ATX, MarkdownConverter

from evalapp.errors import EvalappError

# Participants' pages load nothing from elsewhere and run no experimenter's code.
UNSHOWN = ("img", "svg", "audio", "video", "iframe", "object", "embed", "script", "style")
CONTROLS = ("input", "select", "textarea", "button")

_CONVERTER = MarkdownConverter(heading_style=ATX, escape_misc=True, table_infer_header=True)


def to_markdown(html: str) -> tuple[str, list[str]]:
    """The Markdown, and the kinds of element that were left out of it."""
    soup, dropped = _parse(html)
    try:
        markdown = _CONVERTER.convert_soup(soup)
    except RecursionError:
        raise EvalappError("its HTML is nested too deeply") from None
    return re.sub(r"\s*\n *\n", "\n\n", markdown).strip(), dropped


def to_text(html: str) -> str:
    soup, _ = _parse(html)
    for line_break in soup("br"):
        line_break.replace_with(" ")
    return " ".join(soup.get_text().split())


def _parse(html: str) -> tuple[BeautifulSoup, list[str]]:
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        soup = BeautifulSoup(html, "html.parser")
    unwanted = soup(UNSHOWN + CONTROLS)
    for element in unwanted:
        element.extract()
    return soup, sorted({element.name for element in unwanted})
