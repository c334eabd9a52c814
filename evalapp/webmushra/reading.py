"""Reading a config's YAML as webMUSHRA's authors mean it, within limits."""

import re
from pathlib import Path
from typing import Any

import yaml

from evalapp.errors import EvalappError

MOST_BYTES = 1_000_000
MOST_VALUES = 200_000  # with aliases expanded
MOST_CHARACTERS = 10_000_000  # likewise
DEEPEST = 30

# A key that holds text, with its value: the rest of the line and the lines indented under it.
_TEXT = re.compile(
    r"^(?P<key>(?P<indent>[ -]*)(?:(?:content|popupContent|name|testname|label|unforced):"
    r"|\w[\w .-]*:(?=[ \t]+[^\s\"'|>&*!#{\[])))"
    r"(?P<value>(?:[ \t].*)?)$"
)
_NOT_PLAIN = re.compile(r"""["'|>]|-\s|[&*][\w-]+(\s|$)""")
_COLON = re.compile(r":(\s|$)")


class ConfigError(EvalappError):
    """A mistake in a config, at a line if it has one."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {cause}" if line else cause)
        self.line = line


class Keys(dict[str, Any]):
    """A YAML mapping that knows the line on which it begins."""

    line: int


def read_config(path: Path) -> Keys:
    """Lists, mappings, text and None. Nothing else is guessed, so `no` and `007` stay text."""
    if path.stat().st_size > MOST_BYTES:
        raise ConfigError(f"larger than the limit of {MOST_BYTES:,} bytes")
    try:
        text = _quote_free_text(path.read_text(encoding="utf-8-sig"))
        config = _Builder().build(yaml.compose(text, yaml.BaseLoader), 0)
    except UnicodeDecodeError:
        raise ConfigError("not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise ConfigError(f"nested over {DEEPEST} deep") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        hint = "; it has a non-breaking space after a colon" * (":\N{NO-BREAK SPACE}" in text)
        raise ConfigError(f"not valid YAML: {error.problem}{hint}", line) from None
    except yaml.YAMLError as error:
        raise ConfigError(f"not valid YAML: {str(error).splitlines()[0]}") from None
    if not isinstance(config, Keys):
        raise ConfigError("not a webMUSHRA config: it has no `pages`")
    return config


def _quote_free_text(text: str) -> str:
    """webMUSHRA allows ": " in unquoted text, and YAML does not. Line numbers are kept."""
    lines = [line.rstrip() for line in text.split("\n")]
    index = 0
    while index < len(lines):
        found, end = _TEXT.match(lines[index]), index + 1
        if found:
            margin = " " * (len(found["indent"]) + 1)
            while end < len(lines) and (not lines[end] or lines[end].startswith(margin)):
                end += 1
            while lines[end - 1].lstrip().startswith("#") or not lines[end - 1]:
                end -= 1  # comments may follow the text
            value = "\n".join([found["value"], *lines[index + 1 : end]])
            lines[index:end] = (found["key"] + _quoted(value)).split("\n")
        index = end
    return "\n".join(lines)


def _quoted(value: str) -> str:
    words = value.strip()
    uncommented = re.sub(r"(^|\s)#.*", "", words)
    if _NOT_PLAIN.match(words) or not _COLON.search(uncommented):
        return value
    return value.replace(words, "'" + words.replace("'", "''") + "'", 1)


class _Builder:
    """Makes plain data of YAML's nodes, counting as it goes, since aliases can multiply them."""

    def __init__(self) -> None:
        self.values = self.characters = 0

    def build(self, node: yaml.Node | None, depth: int) -> Any:
        if node is None:
            return None
        line = node.start_mark.line + 1
        self.values += 1
        self.characters += len(node.value)
        if depth > DEEPEST:
            raise ConfigError(f"nested over {DEEPEST} deep", line)
        if self.values > MOST_VALUES or self.characters > MOST_CHARACTERS:
            raise ConfigError("too large once its aliases are expanded", line)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else _text(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(each, depth + 1) for each in node.value]
        return self._mapping(node, depth + 1)

    def _mapping(self, node: yaml.Node, depth: int) -> Keys:
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise ConfigError("a key must be a name", line)
            built = self.build(value, depth)
            if own.setdefault(_text(key), built) != built:
                raise ConfigError(f"{key.value!r} is given twice, with different values", line)
        keys = Keys()
        keys.line = node.start_mark.line + 1
        merged = own.pop("<<", [])
        for base in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(base, Keys):
                raise ConfigError("`<<` must name a mapping", keys.line)
            keys.update(base)
        keys.update(own)
        return keys


def _text(node: yaml.ScalarNode) -> str:
    """Join an emoji written as two escapes, as JSON does, and replace half of one."""
    return node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
