"""An experimenter's Markdown as participants see it, with its pictures and example sounds."""

from functools import lru_cache
from pathlib import PurePosixPath

from flask import Response, abort, g, get_template_attribute, send_file
from markdown_it.token import Token
from markupsafe import Markup, escape

from evalapp.methods.page import example_slot
from evalapp.participant.visit import blueprint, current
from evalapp.storage.folder import data_folder
from evalapp.studies.media import MARKDOWN, PICTURES, Inclusion, examples, included

PICTURE_LIFE = 86_400  # seconds in a browser's cache; its address is the hash of its content


@blueprint.app_template_filter()
def markdown(text: str) -> Markup:
    """With its headings below the page's own, and its links opening a new tab."""
    return _rendered(text, tuple(_shown(each, text) for each in included(text)))


@lru_cache(maxsize=256)
def _rendered(text: str, inclusions: tuple[str, ...]) -> Markup:
    tokens, shown = MARKDOWN.parse(text), iter(inclusions)
    levels = sorted({token.tag for token in tokens if token.type == "heading_open"})
    for token in tokens:
        if token.type.startswith("heading_"):
            token.tag = f"h{min(levels.index(token.tag) + 2, 6)}"
        token.attrs.pop("style", None)  # a table's alignment, which the security policy forbids
        children = token.children or []
        for place, child in enumerate(children):
            if child.type == "link_open":
                child.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
            elif child.type == "image":
                children[place] = Token("html_inline", "", 0, content=next(shown))
    return Markup(MARKDOWN.renderer.render(tokens, MARKDOWN.options, {}))


def _shown(each: Inclusion, text: str) -> str:
    media = g.visit.contents.materials.media if "visit" in g else {}
    if each.path not in media:  # in a study of the first release, which stored none
        return str(escape(each.description))
    if each.is_sound:
        play = get_template_attribute("participant/controls.html", "play")
        return str(play(example_slot(examples(text, media).index(each.path)), each.description))
    address = f"{g.visit.path}/pictures/{media[each.path]}"
    return str(Markup('<img src="{}" alt="{}">').format(address, each.description))


@blueprint.get("/pictures/<name>")
def picture(name: str) -> Response:
    kind = PICTURES.get(PurePosixPath(name).suffix)
    if not kind or name not in current().contents.materials.media.values():
        abort(404)
    return send_file(data_folder().sounds / name, kind, max_age=PICTURE_LIFE)
