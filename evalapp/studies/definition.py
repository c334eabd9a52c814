"""A study's definition: the one validated form behind `study.toml` and the console's builder."""

from collections.abc import Iterator
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import tomlkit
from pydantic import BeforeValidator, Field, model_validator

from evalapp import methods
from evalapp.methods.base import Task
from evalapp.methods.page import Line, Markdown, Name, Playback, Step, StudySettings
from evalapp.methods.reference import ReferenceTask, Switching
from evalapp.studies.steps import Consent, Headphones, Questionnaire, Text, Volume
from matcher.common.errors import no_such
from matcher.common.settings import (
    Place,
    Settings,
    mistake,
    mistakes,
    parse_settings,
    read_settings,
    spelt,
)

DEEPEST_BLOCK = 10
MOST_STEPS = 1_000
MOST_GROUPS = 50

TASKS: dict[str, type[Task]] = {name: methods.task_of(name) for name in methods.NAMES}
STEPS: dict[str, type[Step]] = {
    "text": Text,
    "consent": Consent,
    "volume": Volume,
    "headphones": Headphones,
    "questionnaire": Questionnaire,
    **TASKS,
}

Code = Annotated[
    str,
    Field(max_length=100),
    spelt(r"[\w -]*", "may hold only letters, digits, spaces and dashes"),
]
StudyName = Annotated[
    str,
    Field(max_length=100),
    spelt(
        r"\w[\w.-]*",
        "may hold only letters, digits, dots and dashes, and must begin with a letter or digit",
    ),
]


class Block(StudySettings):
    """Pages and parts that stay together."""

    added: ClassVar[frozenset[str]] = frozenset({"groups"})

    kind: Literal["block"] = "block"
    groups: list[Name] = Field([], description="Show it only to these groups. By default, to all.")
    shuffle: bool = Field(False, description="Counterbalance the order of what it holds.")
    pages: list["Entry"] = Field(min_length=1, description="Its pages, parts and blocks.")


def _kind_in_any_case(entry: Any) -> Any:
    is_typed = isinstance(entry, dict) and isinstance(entry.get("kind"), str)
    return entry | {"kind": entry["kind"].lower()} if is_typed else entry


if TYPE_CHECKING:
    Entry = Step | Block
else:
    Entry = Annotated[
        reduce(or_, STEPS.values(), Block),
        Field(discriminator="kind"),
        BeforeValidator(_kind_in_any_case),
    ]


class Exclusion(StudySettings):
    """Rules that leave a sitting out of the results, fixed before anyone takes part."""

    failed_catches: int = Field(
        1, ge=0, description="Exclude whoever fails this many catch trials. 0 excludes nobody."
    )
    faster_than_minutes: float | None = Field(
        None, gt=0, description="Exclude whoever finishes in less time than this."
    )
    retest_below: float | None = Field(
        None,
        ge=-1,
        le=1,
        description="Exclude whoever's repeats correlate less than this with their first answers.",
    )
    declined_consent: bool = Field(
        True, description="Exclude whoever declines a consent that is not required."
    )

    def meaning(self) -> dict[str, Any]:
        """A study that was frozen before `declined_consent` existed must be able to set it."""
        return {key: value for key, value in super().meaning().items() if key != "declined_consent"}


class Closing(Settings):
    """The last page. With entry from Prolific, each code sends its participants back there."""

    text: Markdown = Field("", description="Shown to whoever finishes, in Markdown.")
    finished_code: Code = Field("", description="The completion code.")
    screened_out_code: Code = Field("", description="The code of whoever is screened out.")
    no_consent_code: Code = Field("", description="The code of whoever declines consent.")
    full_code: Code = Field(
        "", description="The code of whoever finds the study full, paused or closed."
    )
    withdrawn_code: Code = Field(
        "", description="The code of whoever stops and deletes their answers."
    )

    @model_validator(mode="after")
    def _keeps_completion_code_secret(self) -> Self:
        for key in ("full_code", "withdrawn_code"):
            if self.finished_code and getattr(self, key) == self.finished_code:
                raise mistake(key, "must differ from the completion code, or it gives that away")
        return self


class Definition(StudySettings):
    """All the settings of a study."""

    added: ClassVar[frozenset[str]] = frozenset({"groups"})

    format: Literal[1] = Field(1, description="The version of this file format.")
    name: StudyName = Field(
        description="Names the study in commands: letters, digits, dots, dashes and underscores.",
    )
    title: Line = Field("", description="The heading that participants see.")
    welcome: Markdown = Field("", description="The first page, in Markdown.")
    language: Literal["en", "de", "fr", "es"] = Field(
        "en", description="The language of buttons and standard instructions."
    )
    entry: Literal["open", "invitation", "prolific", "lab"] = Field(
        "open", description="Anyone with the link, personal links, Prolific, or a typed code."
    )
    quota: int | None = Field(
        None, ge=1, description="Stop at this many finished, included sittings."
    )
    abandoned_after_minutes: float = Field(
        30, gt=0, le=100_000, description="A sitting idle this long gives up its order and place."
    )
    groups: list[Name] = Field(
        [],
        max_length=MOST_GROUPS,
        description="Groups that sittings are assigned to evenly. A page can be for some only.",
    )
    seed: int = Field(0, description="Settles the counterbalanced orders.")
    loudness_ceiling: float = Field(
        -18,
        ge=-50,
        le=-10,
        description="In LUFS. If any sound is louder, all are lowered by one gain.",
    )
    set_volume: bool = Field(
        True, description="Have participants set the volume. Turn off only for a calibrated lab."
    )
    playback: Playback = Field(Playback(), description="How sounds are played.")
    exclude: Exclusion = Field(Exclusion(), description="Rules for excluding a sitting.")
    closing: Closing = Field(Closing(), description="The last page.")
    pages: list[Entry] = Field(min_length=1, description="Pages, parts and blocks, in order.")

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if problems := dict(self._problems()):
            raise mistakes(problems)
        return self

    def _problems(self) -> Iterator[tuple[Place, str]]:
        if len(self.places) > MOST_STEPS:
            yield ("pages",), f"more than {MOST_STEPS:,} pages and parts"
        if not self.parts:
            yield ("pages",), f"needs a listening test: one of {', '.join(TASKS)}"
        if self.entry == "prolific" and not self.closing.finished_code:
            yield ("closing", "finished_code"), "is needed to send participants back to Prolific"
        yield from self._group_problems()
        for name, step in self.steps.items():
            if isinstance(step, Volume) and not self.set_volume:
                yield self.places[name], "a volume page needs `set_volume`"
        yield from self._pool_problems()

    def _pool_problems(self) -> Iterator[tuple[Place, str]]:
        pooled: dict[str, Task] = {}
        for name, task in self.parts.items():
            first, place = pooled.setdefault(task.report_as or name, task), self.places[name]
            if first.kind != task.kind:
                yield place, f"cannot be reported with a {first.kind} part"
                continue
            for key in task.same_in_pool:
                if getattr(task, key) != getattr(first, key):
                    yield (*place, key), "must be the same in parts that are reported together"

    def _group_problems(self) -> Iterator[tuple[Place, str]]:
        if len(self.groups) == 1 or len(set(map(str.casefold, self.groups))) < len(self.groups):
            yield ("groups",), "needs two or more different names, or none"
        for place, entry in _walk(self.pages):
            for name in set(entry.groups).difference(self.groups):
                yield (*place, "groups"), no_such("group", name, self.groups)
        for group in self.groups if self.parts else ():
            if not any(isinstance(entry, Task) for _, entry in _walk(self.pages, group=group)):
                yield ("groups",), f"the group {group!r} has no listening test"

    @cached_property
    def _named(self) -> dict[str, tuple[Place, Step]]:
        found = [(place, entry) for place, entry in _walk(self.pages) if isinstance(entry, Step)]
        given = {step.name for _, step in found}
        named: dict[str, tuple[Place, Step]] = {}
        for place, step in found:
            if step.name in named:
                raise mistake((*place, "name"), f"{step.name!r} is used twice")
            named[step.name or _unused(step.kind, given | named.keys())] = place, step
        return named

    @cached_property
    def steps(self) -> dict[str, Step]:
        """Every page and part by its name, in the order written."""
        return {name: step for name, (_, step) in self._named.items()}

    @cached_property
    def places(self) -> dict[str, Place]:
        """Where each step stands in the definition, such as ("pages", 2, "pages", 0)."""
        return {name: place for name, (place, _) in self._named.items()}

    @cached_property
    def parts(self) -> dict[str, Task]:
        return {name: step for name, step in self.steps.items() if isinstance(step, Task)}

    def playback_of(self, task: Task) -> Playback:
        return task.playback_under(self.playback)

    def meaning(self) -> dict[str, Any]:
        """The settings that real answers freeze."""
        free = {"name", "title", "quota", "abandoned_after_minutes", "closing"}
        meant = {key: value for key, value in super().meaning().items() if key not in free}
        switching = ((n, t) for n, t in self.parts.items() if isinstance(t, ReferenceTask))
        following = [name for name, task in switching if not task.playback]
        # Such a part's own meaning is the same whether or not it follows the study's playback.
        if following and (self.playback.loop or self.playback.hold):
            meant["playback"] |= {"followed_by": following}
        return meant

    def to_toml(self) -> str:
        """The text of a `study.toml`, without the settings that have their defaults."""
        return tomlkit.dumps({"format": self.format} | _written(self))


def is_for(entry: Entry, group: str | None) -> bool:
    return group is None or not entry.groups or group in entry.groups


def _walk(
    entries: list[Entry], place: Place = (), group: str | None = None
) -> Iterator[tuple[Place, Entry]]:
    """Every step and block, or those that one group meets."""
    if len(place) > 2 * DEEPEST_BLOCK:
        raise mistake(place, f"nested over {DEEPEST_BLOCK} deep")
    for index, entry in enumerate(entries):
        if is_for(entry, group):
            yield (*place, "pages", index), entry
            if isinstance(entry, Block):
                yield from _walk(entry.pages, (*place, "pages", index), group)


def _unused(kind: str, taken: set[str | None]) -> str:
    names = (kind, *(f"{kind}-{number}" for number in range(2, len(taken) + 2)))
    return next(name for name in names if name not in taken)


def _written(value: Any) -> Any:
    match value:
        case Settings():
            fields = type(value).model_fields
            return {
                key: _written(getattr(value, key))
                for key, field in fields.items()
                if key == "kind" or getattr(value, key) != field.default
            }
        case list():
            return [_written(each) for each in value]
        case str() if "\n" in value and "\r" not in value and not value.startswith("\n"):
            return tomlkit.string(value, multiline=True)
    return value


def read_definition(path: str | Path) -> Definition:
    """Read and check a `study.toml`. Mistakes are named by line and field."""
    return _as_typed(read_settings(path, Definition))


def parse_definition(text: str, *, source: str = "study.toml") -> Definition:
    return _as_typed(parse_settings(text, Definition, source=source))


def _as_typed(definition: Definition) -> Definition:
    """Pass a typed `keep_position = false` to the parts that would otherwise keep the position.

    Only in a file can it be told from the default.
    """
    playback = definition.playback
    if "keep_position" in playback.model_fields_set and not playback.keep_position:
        for task in definition.parts.values():
            if isinstance(task, ReferenceTask):
                task.playback = task.playback or Switching(**playback.model_dump())
    return definition
