"""Pictures and example sounds in a study's texts. Both are written `![description](file)`."""

import io
import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from evalapp.errors import EvalappError
from evalapp.methods.base import Task
from evalapp.studies.definition import Definition
from evalapp.studies.steps import Text
from matcher.common.files import SOUND_SUFFIXES, inside
from matcher.common.settings import Place, mistakes

PICTURES = {".png": "image/png", ".jpg": "image/jpeg", ".gif": "image/gif", ".webp": "image/webp"}
PICTURE_BYTES = 5_000_000  # every participant downloads it, some on a phone
PICTURE_PIXELS = 50_000_000
MOST_EXAMPLES = 26  # on one page

_IMAGE = re.compile(r'(!\[[^\]]{0,1000}\]\()((?:[^<>"()\n]|\([^()\n]{0,50}\)){1,200}\.\w{2,4})\)')


def _allow_spaces(state: StateCore) -> None:
    """CommonMark takes `![A bell](big bell.wav)` for text, unless the path is in angle brackets."""
    state.src = _IMAGE.sub(lambda m: f"{m[1]}<{m[2].strip()}>)" if " " in m[2] else m[0], state.src)


MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
MARKDOWN.core.ruler.before("block", "spaces_in_paths", _allow_spaces)


class Inclusion(NamedTuple):
    """A picture or sound in a text. `path` is as written, and is its key in `Materials.media`."""

    path: str
    description: str

    @classmethod
    def of(cls, image: Token) -> "Inclusion":
        words = (child.content for child in image.children or [])
        return cls(unquote(str(image.attrs["src"])), "".join(words).strip())

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.path).suffix.lower().replace(".jpeg", ".jpg")

    @property
    def is_sound(self) -> bool:
        return self.suffix in SOUND_SUFFIXES


@lru_cache(maxsize=256)
def included(text: str) -> tuple[Inclusion, ...]:
    inline = (child for token in MARKDOWN.parse(text) for child in token.children or [])
    return tuple(Inclusion.of(child) for child in inline if child.type == "image")


def examples(text: str, media: dict[str, str]) -> list[str]:
    """The paths of a text's stored sounds, each once, in the order of their slots."""
    return list(dict.fromkeys(i.path for i in included(text) if i.is_sound and i.path in media))


def wanted(definition: Definition, but: Collection[str] = ()) -> dict[str, tuple[Place, Inclusion]]:
    """Each file that the study's texts include, by its path, `but` some. Raises InvalidSettings."""
    found: dict[str, tuple[Place, Inclusion]] = {}
    for place, text, can_play in texts(definition):
        for each in (each for each in included(text) if each.path not in but):
            if cause := _fault(each, can_play):
                raise mistakes({place: f"{each.path:.200}: {cause}"})
            found.setdefault(each.path, (place, each))
        if len({each.path for each in included(text) if each.is_sound}) > MOST_EXAMPLES:
            raise mistakes({place: f"a page may have at most {MOST_EXAMPLES} example sounds"})
    return found


def texts(definition: Definition) -> Iterator[tuple[Place, str, bool]]:
    """Every text, and whether it is on a page where the volume is set and nothing is judged."""
    yield ("welcome",), definition.welcome, False
    yield ("closing", "text"), definition.closing.text, False
    for name, step in definition.steps.items():
        can_play = isinstance(step, Text) or (isinstance(step, Task) and step.introduction)
        yield (*definition.places[name], "text"), step.text, can_play


def _fault(each: Inclusion, can_play: bool) -> str:
    if re.match(r"[a-z][a-z0-9+.-]+:|//", each.path, re.IGNORECASE):
        return "nothing is loaded from other sites; download the file and give its path"
    if not inside(each.path):
        return "must be in the study file's folder, or below it"
    if not each.is_sound and each.suffix not in PICTURES:
        return "is neither a picture (PNG, JPEG, GIF or WebP) nor a sound"
    if each.is_sound and not each.description:
        return "needs a label for its button, between the square brackets"
    if not each.description:
        return "needs a description for those who cannot see it, between the square brackets"
    if each.is_sound and not can_play:
        return "a sound can be played only on a text page, or in a part's introduction"
    return ""


def picture_suffix(data: bytes) -> str:
    """The suffix under which to store a picture. Raises EvalappError if it cannot be shown."""
    from PIL import Image

    if len(data) > PICTURE_BYTES:
        raise EvalappError(f"a picture may hold at most {PICTURE_BYTES // 10**6} MB")
    try:
        with Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "GIF", "WEBP"]) as picture:
            if picture.width * picture.height > PICTURE_PIXELS:
                raise Image.DecompressionBombError
            picture.load()
            return {"PNG": ".png", "GIF": ".gif", "WEBP": ".webp"}.get(picture.format or "", ".jpg")
    except Image.DecompressionBombError:
        raise EvalappError(f"a picture may have at most {PICTURE_PIXELS:,} pixels") from None
    except (OSError, SyntaxError, ValueError):
        raise EvalappError("this is not a whole PNG, JPEG, GIF or WebP picture") from None
