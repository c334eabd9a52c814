"""Checked settings: every mistake is reported with its file, line, field and cause."""

import tomllib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic_core import ErrorDetails

from matcher.common.errors import SettingError, suggest
from matcher.common.files import read_text

MAX_CHARACTERS = 1_000_000
MAX_PROBLEMS = 10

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

    def located(self, path: str | PathLike[str]) -> "InvalidSettings":
        """The same mistakes, with their lines in the TOML file that the settings came from."""
        return InvalidSettings(
            str(path), _with_lines(self.problems, read_text(Path(path), MAX_CHARACTERS))
        )


class Settings(BaseModel):
    """The base of all settings: an unknown key is an error, never silently dropped."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _suggest_spellings(cls, data: Any, info: ValidationInfo) -> Any:
        # pydantic's error for an unknown key does not say which keys were known.
        if isinstance(data, dict) and isinstance(info.context, dict):
            known = [field.alias or name for name, field in cls.model_fields.items()]
            hints = info.context.setdefault("hints", {})
            for key in [key for key in data if key not in known][:MAX_PROBLEMS]:
                hints[key] = suggest(str(key), known)
        return data

    @model_validator(mode="before")
    @classmethod
    def _ignore_case_of_choices(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        words = {key: value.lower() for key, value in data.items() if isinstance(value, str)}
        return data | {
            key: word
            for key, word in words.items()
            if key in cls.model_fields and word in _choices(cls.model_fields[key].annotation)
        }


def _choices(annotation: Any) -> tuple[Any, ...]:
    """The literal values that a type allows."""
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for member in get_args(annotation) for choice in _choices(member))


def read_settings(path: str | PathLike[str], cls: type[Checked]) -> Checked:
    """Read and check a TOML file."""
    return parse_settings(read_text(Path(path), MAX_CHARACTERS), cls, source=str(path))


def parse_settings(text: str, cls: type[Checked], *, source: str = "") -> Checked:
    """Check TOML text. `source` names it in messages."""
    if len(text) > MAX_CHARACTERS:
        raise InvalidSettings(source, [Problem((), None, f"over {MAX_CHARACTERS:,} characters")])
    try:
        return check_settings(tomllib.loads(text), cls, source=source)
    except InvalidSettings as error:
        problems = _with_lines(error.problems, text)
    except RecursionError:
        problems = [Problem((), None, "nested too deeply")]
    except ValueError as error:
        cause, _, place = str(error).partition(" (at line ")
        line = int(place.split(",")[0]) if place else None
        problems = [Problem((), line, f"not valid TOML: {cause}")]
    raise InvalidSettings(source, problems)


def check_settings(data: Any, cls: type[Checked], *, source: str = "") -> Checked:
    """Check settings that are already plain data: a form, JSON or keyword arguments."""
    hints: dict[str, str] = {}
    try:
        return cls.model_validate(data, context={"hints": hints})
    except ValidationError as error:
        details = error.errors(include_url=False)
    # A misspelt key comes first, since it often explains a missing one.
    details.sort(key=lambda each: each["type"] != "extra_forbidden")
    problems = [problem for each in details for problem in _problems(each, data, hints)]
    raise InvalidSettings(source, list(dict.fromkeys(problems))[:MAX_PROBLEMS])


def _problems(detail: ErrorDetails, data: Any, hints: Mapping[Any, str]) -> list[Problem]:
    path = _path(detail, data)
    inner = detail.get("ctx", {}).get("error")
    if isinstance(inner, InvalidSettings):  # a validator that checked a table of its own
        return [each._replace(path=path + each.path) for each in inner.problems]
    return [Problem(path, None, _cause(detail, hints))]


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


def _cause(detail: ErrorDetails, hints: Mapping[Any, str]) -> str:
    match detail["type"]:
        case "extra_forbidden":
            return "; ".join(filter(None, ["unknown setting", hints.get(detail["loc"][-1])]))
        case "missing":
            return "is required"
        case "model_type" | "dict_type" | "model_attributes_type":
            return "should be a table of settings"
        case "union_tag_invalid":
            tag, known = detail["ctx"]["tag"], detail["ctx"]["expected_tags"].replace("'", "")
            return f"there is no kind {tag!r:.60}; {suggest(tag, known.split(', '))}"
        case "union_tag_not_found":
            return f"needs a {detail['ctx']['discriminator']}"
        case "value_error":
            return detail["msg"].removeprefix("Value error, ")
    cause = detail["msg"].removeprefix("Input ").partition(", unable to")[0]
    cause = cause.replace(" after validation", "")
    cause = cause[0].lower() + cause[1:]
    given = detail["input"]
    return f"{cause}, not {given!r:.60}" if isinstance(given, str | int | float) else cause


def _with_lines(problems: Sequence[Problem], text: str) -> list[Problem]:
    return [each._replace(line=_line_of(each.path, text)) for each in problems[:MAX_PROBLEMS]]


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
