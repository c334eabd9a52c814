"""Checked settings: every mistake is reported with its file, line, field and cause."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails, SchemaValidator, core_schema

from matcher.common.errors import SettingError, no_such, suggest
from matcher.common.files import read_text

MAX_CHARACTERS = 1_000_000
MAX_PROBLEMS = 10
BACKSLASH_HINT = r"write a Windows path with forward slashes, or in single quotes: 'C:\sounds'"
# What pydantic's kinds of error ask for, to follow "should be".
WANTED = {
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "string": "text",
    "path": "the path of a file or folder",
    "list": "a list",
    "tuple": "a list",
    "set": "a list",
    "dict": "a table of settings",
    "model": "a table of settings",
    "datetime": "a date and time",
    "literal": "{expected}",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
}

Checked = TypeVar("Checked", bound=BaseModel)
Place = tuple[str | int, ...]


class Problem(NamedTuple):
    """One mistake. `path` leads to it through the data: ("parts", 0, "method")."""

    path: Place
    line: int | None
    cause: str

    @property
    def field(self) -> str:
        """The path as people read it, counting from one: parts[1].method."""
        steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    def describe(self, source: str) -> str:
        place = f"{source}, line {self.line}" if self.line else source
        return ": ".join(filter(None, [place, self.field, self.cause]))


class InvalidSettings(SettingError):
    """The mistakes found in one source, kept apart in `problems` for forms."""

    def __init__(self, source: str, problems: Sequence[Problem]) -> None:
        super().__init__(source, problems)
        self.source, self.problems = source, list(problems)

    def __str__(self) -> str:
        return "\n".join(problem.describe(self.source) for problem in self.problems)

    def by_field(self) -> dict[str, str]:
        return {problem.field: problem.cause for problem in self.problems}

    def within(self, *place: str | int) -> "InvalidSettings":
        """The same mistakes, seen from the settings that hold these at `place`."""
        moved = [each._replace(path=place + each.path) for each in self.problems]
        return InvalidSettings(self.source, moved)

    def located(self, path: str | PathLike[str]) -> "InvalidSettings":
        """The same mistakes, with their lines in the TOML file that the settings came from."""
        return self.located_in(read_text(Path(path), MAX_CHARACTERS), str(path))

    def located_in(self, text: str, source: str = "") -> "InvalidSettings":
        problems = self.problems[:MAX_PROBLEMS]
        return InvalidSettings(source, [p._replace(line=_line_of(p.path, text)) for p in problems])


def mistake(place: Place | str, cause: str) -> InvalidSettings:
    """The error for one setting. A validator raises it to blame a field of its own model."""
    return mistakes({(place,) if isinstance(place, str) else place: cause})


def mistakes(causes: Mapping[Place, str]) -> InvalidSettings:
    return InvalidSettings("", [Problem(place, None, cause) for place, cause in causes.items()])


class Settings(BaseModel):
    """The base of all settings.

    An unknown key is an error, never silently dropped. Choices are taken in any letter case,
    before any validator of a subclass sees them. A bad value raises InvalidSettings.
    """

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    if not TYPE_CHECKING:

        def __init__(self, /, **data):
            try:
                super().__init__(**data)
            except ValidationError as error:
                raise explain(error, data) from None

        __init__.__pydantic_base_init__ = True  # or pydantic would call it for each nested table

    @model_validator(mode="wrap")
    @classmethod
    def _check(cls, data: Any, validate: Callable[[Any], Any]) -> Any:
        if not isinstance(data, dict):
            return validate(data)
        choices = _choices_of(cls)
        spelt = {key: _as_chosen(data[key], choices[key]) for key in choices.keys() & data.keys()}
        try:
            return validate(data | spelt)
        except ValidationError as error:  # only here is it known which keys there are
            known = [field.alias or name for name, field in cls.model_fields.items()]
            raise explain(error, data, known=known) from None


@cache
def _choices_of(cls: type[BaseModel]) -> dict[str, dict[str, str]]:
    """For each field that takes fixed words, those words by their lower case."""
    found = {f.alias or name: _words(f.annotation) for name, f in cls.model_fields.items()}
    return {key: {word.lower(): word for word in words} for key, words in found.items() if words}


def _words(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [each for each in get_args(annotation) if isinstance(each, str)]
    return [word for member in get_args(annotation) for word in _words(member)]


def _as_chosen(value: Any, words: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _as_chosen(v, words) if isinstance(v, str) else v for key, v in value.items()}
    if isinstance(value, list):
        return [each if isinstance(each, list) else _as_chosen(each, words) for each in value]
    return words.get(value.strip().lower(), value) if isinstance(value, str) else value


def spelt(pattern: str, rule: str) -> AfterValidator:
    """Annotates text that must match `pattern`. `rule` says so in words: "may hold only digits"."""

    # pydantic's engine, because Python's \w leaves out accents that are characters of their own.
    spelling = SchemaValidator(core_schema.str_schema(pattern=f"^(?:{pattern})$"))

    def check(text: str) -> str:
        if not spelling.isinstance_python(text):
            raise ValueError(f"{rule}, not {text!r:.60}")
        return text

    return AfterValidator(check)


def _check_typed_path(path: Any) -> Any:
    if isinstance(path, str) and re.search(r"[\b\f\n\r\t]", path):
        raise ValueError(f"a backslash has turned part of it into a control code; {BACKSLASH_HINT}")
    return path


# Annotates a path in TOML, which reads "sounds\tone.wav" as "sounds", a tab and "one.wav".
TypedPath = BeforeValidator(_check_typed_path)


def read_settings(path: str | PathLike[str], cls: type[Checked]) -> Checked:
    """Read and check a TOML file."""
    return parse_settings(read_text(Path(path), MAX_CHARACTERS), cls, source=str(path))


def parse_settings(text: str, cls: type[Checked], *, source: str = "") -> Checked:
    """Check TOML text. `source` names it in messages."""
    if len(text) > MAX_CHARACTERS:
        raise InvalidSettings(source, [Problem((), None, f"over {MAX_CHARACTERS:,} characters")])
    try:
        return check_settings(tomllib.loads(text), cls)
    except InvalidSettings as error:
        raise error.located_in(text, source) from None
    except RecursionError:
        problem = Problem((), None, "nested too deeply")
    except ValueError as error:
        problem = _not_toml(error, text)
    raise InvalidSettings(source, [problem])


def _not_toml(error: ValueError, text: str) -> Problem:
    cause, _, place = str(error).partition(" (at line ")  # tomllib has no `lineno` before 3.14
    line = int(place.split(",")[0]) if place else None
    typed = text.split("\n")[line - 1] if line else ""
    if re.search(r'"[^"]*\\[^"\\]', typed) and re.search("hex|scape", cause):
        cause = f"a backslash between double quotes begins a code; {BACKSLASH_HINT}"
    elif re.search(r"[=\[,]\s*[“”„‘’]", typed):
        cause = 'it has curly quotes, as word processors make; use straight ones (")'
    elif re.search(r"[^\S \t\r]", typed):
        cause = "it has a non-breaking space, as web pages do; type the spaces again"
    return Problem((), line, f"not valid TOML: {cause}")


def check_settings(data: Any, cls: type[Checked], *, source: str = "") -> Checked:
    """Check settings that are already plain data: a form, JSON or keyword arguments."""
    try:
        return cls.model_validate(data)
    except ValidationError as error:
        raise explain(error, data, source=source) from None


def explain(
    error: ValidationError, data: Any, *, source: str = "", known: Sequence[str] = ()
) -> InvalidSettings:
    """pydantic's findings about `data`, in plain words. `known` are the keys that it may have."""
    # A misspelt key comes first, since it often explains a missing one.
    details = sorted(error.errors(include_url=False), key=lambda d: d["type"] != "extra_forbidden")
    by_place = defaultdict(list)  # a value that fits no member of a union fails once for each
    for detail in details[: 10 * MAX_PROBLEMS]:
        by_place[_path(detail, data)].append(detail)
    problems = [
        each for place, found in by_place.items() for each in _problems(place, found, known)
    ]
    return InvalidSettings(source, list(dict.fromkeys(problems))[:MAX_PROBLEMS])


def _problems(place: Place, details: list[ErrorDetails], known: Sequence[str]) -> list[Problem]:
    for detail in details:
        inner = detail.get("ctx", {}).get("error")
        if isinstance(inner, InvalidSettings):  # a table of its own, already explained
            return inner.within(*place).problems
        if cause := _cause(detail, known):
            return [Problem(place, None, cause)]
    wanted = " or ".join(dict.fromkeys(filter(None, map(_wanted, details))))
    given = details[0]["input"]
    instead = f", not {given!r:.60}" if isinstance(given, str | int | float) else ""
    return [Problem(place, None, f"should be {wanted or 'in another form'}{instead}")]


def _path(detail: ErrorDetails, data: Any) -> Place:
    """pydantic's location, less the steps that name a member of a union."""
    path: list[str | int] = []
    for step in detail["loc"]:
        if _holds(data, step):
            path.append(step)
            data = data[step]
    if detail["type"] == "missing" and path[-1:] != [detail["loc"][-1]]:
        path.append(detail["loc"][-1])
    return tuple(path)


def _holds(data: Any, step: str | int) -> bool:
    if isinstance(data, list | tuple):
        return step in range(len(data))
    return isinstance(data, Mapping) and step in data


def _cause(detail: ErrorDetails, known: Sequence[str]) -> str | None:
    """The cause, unless it is of the kind that `_wanted` words."""
    context = detail.get("ctx", {})
    unit = "characters" if detail["type"].startswith("string") else "entries"
    match detail["type"]:
        case "extra_forbidden":
            is_ours = known and len(detail["loc"]) == 1
            hint = f"; {suggest(str(detail['loc'][0]), known)}" if is_ours else ""
            return f"unknown setting{hint}"
        case "missing":
            return "is required"
        case "too_short" | "string_too_short":
            least = context["min_length"]
            return "cannot be empty" if least == 1 else f"needs {least:,} or more {unit}"
        case "too_long" | "string_too_long":
            return f"is too long; the limit is {context['max_length']:,} {unit}"
        case "union_tag_invalid":
            kinds = context["expected_tags"].replace("'", "").split(", ")
            return no_such("kind", context["tag"], kinds)
        case "union_tag_not_found":
            return f"needs a {context['discriminator']}"
        case "value_error" | "assertion_error":
            return str(context["error"])
        case "recursion_loop":
            return "is nested too deeply"
    return None


def _wanted(detail: ErrorDetails) -> str:
    kind, context = detail["type"], detail.get("ctx", {})
    if kind == "string_pattern_mismatch":
        return ""
    values = {key: str(value).removesuffix(".0") for key, value in context.items()}
    return WANTED.get(kind, WANTED.get(kind.partition("_")[0], "")).format(**values)


def _line_of(path: Place, text: str) -> int | None:
    """Mark the nearest item that exists, and see where the mark is printed."""
    import tomlkit
    from tomlkit.items import AoT, Table

    mark = "line-of-the-mistake"
    try:
        document = tomlkit.parse(text)
    except tomlkit.exceptions.TOMLKitError:  # it allows less nesting than tomllib
        return None
    item: Any = document
    parent: Any = None
    key: Any = None
    for step in path:
        if _holds(item, step):
            parent, key, item = item, step, item[step]
    if parent is None:
        return None
    if isinstance(item, AoT | Table):
        (item[0] if isinstance(item, AoT) else item).comment(mark)
    else:
        parent[key] = mark
    before, found, _ = document.as_string().partition(mark)
    return before.count("\n") + 1 if found else None
