"""Forms made from pydantic models, so that a new setting needs no new markup.

A control is named by its path through the data, such as `pages.2.questions.0.label`. Values go
to the model as they were typed: it alone converts and checks them.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel
from werkzeug.datastructures import MultiDict

from evalapp.errors import EvalappError
from matcher.common.settings import Problem

Schema = dict[str, Any]
Widget = Literal[
    "hidden",
    "text",
    "markdown",
    "number",
    "switch",
    "select",
    "ticks",
    "lines",
    "json",
    "group",
    "list",
]

DEEPEST = 40  # steps in a path
SCALARS = ("string", "integer", "number")
UNSET: Any = object()


@dataclass
class Control:
    """One field of a form, or a group or list of them."""

    path: str
    widget: Widget
    label: str
    help: str = ""
    value: Any = None
    placeholder: str = ""
    required: bool = False
    nullable: bool = False
    options: dict[str, str] = field(default_factory=dict)  # of a list, the kinds that it takes
    children: list["Control"] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def key(self) -> str:
        return self.path.rpartition(".")[2]

    @property
    def number(self) -> str:
        """Its place as people count, such as 2.1 for the first item inside the second."""
        return ".".join(str(int(step) + 1) for step in self.path.split(".") if step.isdecimal())

    @property
    def has_errors(self) -> bool:
        return any(each.errors for each in self.walk())

    def __getitem__(self, key: str) -> "Control":
        return {child.key: child for child in self.children}[key]

    def walk(self) -> Iterator["Control"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def blame(self, problems: Sequence[Problem]) -> list[tuple["Control", str]]:
        """Give each problem to the nearest control that it concerns."""
        shown = {each.path: each for each in self.walk() if each.widget != "hidden"}
        blamed = []
        for problem in problems:
            paths = (".".join(map(str, problem.path[:n])) for n in range(len(problem.path), -1, -1))
            control = next(shown[path] for path in paths if path in shown)
            control.errors.append(problem.cause)
            blamed.append((control, problem.cause))
        return blamed


@cache
def _schema_of(model: type[BaseModel]) -> Schema:
    return model.model_json_schema()


class Form:
    """`choices` gives, by a field's name, the values that it offers and their labels.

    A name that begins with a dot is for nested fields only.
    """

    def __init__(self, model: type[BaseModel], choices: Mapping[str, dict[str, str]] = {}) -> None:
        self.schema, self.choices = _schema_of(model), dict(choices)

    def controls(self, data: dict[str, Any]) -> Control:
        """The controls that show `data`. What it leaves out is shown as its default."""
        return self._control("", self.schema, data, required=True)

    def read(self, form: MultiDict[str, str]) -> dict[str, Any]:
        """The data of a submitted form, as yet unchecked."""
        return self._read("", self.schema, form)

    def _key(self, path: str) -> str:
        outer, _, key = path.rpartition(".")
        return f".{key}" if outer and f".{key}" in self.choices else key

    def _resolved(self, schema: Schema) -> Schema:
        """With any reference followed, and `X | None` as X marked nullable."""
        kinds = [each for each in schema.get("anyOf", []) if each.get("type") != "null"]
        if len(kinds) == 1:
            outer = {key: value for key, value in schema.items() if key != "anyOf"}
            return self._resolved(kinds[0] | outer | {"nullable": True})
        if reference := schema.get("$ref"):
            named = self.schema["$defs"][reference.rpartition("/")[2]]
            return named | {"title": ""} | {k: v for k, v in schema.items() if k != "$ref"}
        return schema

    def _options(self, key: str, schema: Schema) -> dict[str, Any]:
        """The values that a field or its items may take, by their text in the form."""
        values = self._resolved(schema.get("items", schema)).get("enum", self.choices.get(key, []))
        return {str(value): value for value in values}

    def _widget(self, key: str, schema: Schema) -> Widget:
        kind, item = schema.get("type"), self._resolved(schema.get("items", {}))
        if "const" in schema:
            return "hidden"
        if "properties" in schema:
            return "group"
        if "properties" in item or "discriminator" in item:
            return "list"
        if key in self.choices or self._options(key, schema):
            return "ticks" if kind == "array" else "select"
        if item.get("type") in SCALARS:
            return "lines"
        if kind == "string":
            return "markdown" if schema.get("format") == "markdown" else "text"
        plain: dict[Any, Widget] = {"boolean": "switch", "integer": "number", "number": "number"}
        return plain.get(kind, "json")

    def _kinds(self, schema: Schema) -> dict[str, Schema]:
        """What a list may hold, by `kind`. A list of one sort of thing has only the kind ""."""
        item = schema["items"]
        references = item.get("discriminator", {}).get("mapping") or {"": item["$ref"]}
        return {kind: self._resolved({"$ref": to}) for kind, to in references.items()}

    def _control(self, path: str, schema: Schema, value: Any, *, required: bool) -> Control:
        schema, key = self._resolved(schema), self._key(path)
        label = (schema.get("title") or key.lstrip(".")).replace("_", " ").capitalize()
        control = Control(path, self._widget(key, schema), label, schema.get("description", ""))
        control.required, control.nullable = required, schema.get("nullable", False)
        if control.widget == "number":
            control.placeholder = _text(schema.get("default"))
        elif value is UNSET:
            value = schema.get("default")
        self._fill(control, schema, None if value is UNSET else value)
        return control

    def _fill(self, control: Control, schema: Schema, value: Any) -> None:
        match control.widget:
            case "group":
                control.value = value is not None
                control.children = self._fields(control.path, schema, value or {})
            case "list":
                kinds = self._kinds(schema)
                control.options = {kind: self._name_of(kind, control.label) for kind in kinds}
                control.children = [
                    self._item(control, index, item, kinds)
                    for index, item in enumerate(value or [])
                ]
            case "select" | "ticks":
                labels = self.choices.get(self._key(control.path), {})
                chosen = [_text(each) for each in (value if isinstance(value, list) else [value])]
                offered = [*self._options(self._key(control.path), schema), *filter(None, chosen)]
                control.options = {each: labels.get(each, each) for each in offered}
                control.value, control.placeholder = chosen, labels.get("", "")
            case "switch":
                control.value = bool(value)
            case "lines":
                control.value = "\n".join(map(_text, value or []))
            case "json":
                control.value = "" if value is None else json.dumps(value, ensure_ascii=False)
            case _:
                control.value = _text(value)

    def _fields(self, path: str, schema: Schema, data: dict[str, Any]) -> list[Control]:
        needed = schema.get("required", [])
        return [
            self._control(_join(path, key), each, data.get(key, UNSET), required=key in needed)
            for key, each in schema["properties"].items()
        ]

    def _item(self, parent: Control, index: int, item: Any, kinds: dict[str, Schema]) -> Control:
        kind = item.get("kind") if "" not in kinds else ""
        path, about = f"{parent.path}.{index}", kinds[kind].get("description", "")
        control = Control(path, "group", parent.options[kind], about.partition("\n\n")[0], kind)
        control.children = self._fields(path, kinds[kind], item)
        return control

    def _name_of(self, kind: str, plural: str) -> str:
        return self.choices.get("kind", {}).get(kind) or kind.capitalize() or plural.rstrip("s")

    def _read(self, path: str, schema: Schema, form: MultiDict[str, str]) -> Any:
        if path.count(".") > DEEPEST:
            raise EvalappError("the form is nested too deeply")
        schema, key = self._resolved(schema), self._key(path)
        typed = form.get(path, "").replace("\r\n", "\n")
        match self._widget(key, schema):
            case "hidden":
                return schema["const"]
            case "group":
                is_off = schema.get("nullable") and path not in form
                return UNSET if is_off else self._read_fields(path, schema, form)
            case "list":
                return list(self._read_items(path, self._kinds(schema), form))
            case "switch":
                return path in form
            case "ticks":
                return [self._options(key, schema).get(each, each) for each in form.getlist(path)]
            case "select":
                return self._options(key, schema).get(typed, typed) if typed else UNSET
            case "lines":
                return (
                    [line.strip() for line in typed.rstrip().split("\n")] if typed.strip() else []
                )
            case "number":
                return typed.strip() or UNSET
            case "json":
                with suppress(ValueError, RecursionError):
                    return json.loads(typed)
                return typed.strip() or UNSET
        return typed if typed or schema.get("default") else UNSET

    def _read_fields(self, path: str, schema: Schema, form: MultiDict[str, str]) -> dict[str, Any]:
        fields = schema["properties"].items()
        values = {key: self._read(_join(path, key), each, form) for key, each in fields}
        return {key: value for key, value in values.items() if value is not UNSET}

    def _read_items(
        self, path: str, kinds: dict[str, Schema], form: MultiDict[str, str]
    ) -> Iterator[dict[str, Any]]:
        """Each item has a hidden control of its own, which holds its kind."""
        index = 0
        while (kind := form.get(f"{path}.{index}")) in kinds:
            yield self._read_fields(f"{path}.{index}", kinds[kind], form)
            index += 1


class Removed(NamedTuple):
    """An item that was taken out of a list, for Undo to put back."""

    path: str
    label: str
    item: dict[str, Any]


def rearrange(
    root: Control, data: dict[str, Any], action: str, kind: str, removed: list[Removed]
) -> str:
    """Add, remove or move an item of a list in `data`. Returns the path to show next.

    `action` is `add` and a list's path; or `remove`, `up`, `down`, `in` or `out` and an item's;
    or `undo`, which puts back the last of `removed`.
    """
    verb, _, path = action.partition(" ")
    lists = {each.path: each for each in root.walk() if each.widget == "list"}
    if verb == "add" and path in lists and kind in lists[path].options:
        items = _items(data, path)
        items.append({"kind": kind} if kind else {})
        return f"{path}.{len(items) - 1}"
    if verb == "undo" and removed:
        return _put_back(removed.pop(), data, lists)
    parent, _, last = path.rpartition(".")
    if parent not in lists or path not in (child.path for child in lists[parent].children):
        return ""
    items, index = _items(data, parent), int(last)
    if verb == "remove":
        gone = lists[parent].children[index]
        removed.append(Removed(path, f"{gone.label} {gone.number}", items.pop(index)))
        return parent
    to, place = _destination(verb, parent, index, lists)
    _items(data, to).insert(place, items.pop(index))
    # An inner item's path may lead elsewhere now.
    removed[:] = [each for each in removed if each.path.count(".") == 1]
    return f"{to}.{place}"


def _put_back(removed: Removed, data: dict[str, Any], lists: dict[str, Control]) -> str:
    parent, _, last = removed.path.rpartition(".")
    if parent not in lists:
        return ""
    items = _items(data, parent)
    place = min(int(last), len(items))
    items.insert(place, removed.item)
    return f"{parent}.{place}"


def _destination(verb: str, parent: str, index: int, lists: dict[str, Control]) -> tuple[str, int]:
    """The list that an item moves to, and its place there. A block holds a list like its own."""
    steps = parent.split(".")
    inner, outer = f"{parent}.{index - 1}.{steps[-1]}", ".".join(steps[:-2])
    if verb == "in" and inner in lists:
        return inner, len(lists[inner].children)
    if verb == "out" and outer in lists and lists[outer].options == lists[parent].options:
        return outer, int(steps[-2]) + 1
    place = index + {"up": -1, "down": 1}.get(verb, 0)
    return parent, min(max(place, 0), len(lists[parent].children) - 1)


def at(data: Any, path: str) -> Any:
    """The table at a path, which is made if it is not there."""
    for step in filter(None, path.split(".")):
        data = data[int(step)] if isinstance(data, list) else data.setdefault(step, {})
    return data


def _items(data: Any, path: str) -> list[Any]:
    table, _, last = path.rpartition(".")
    return at(data, table).setdefault(last, [])


def _join(path: str, key: str) -> str:
    return f"{path}.{key}" if path else key


def _text(value: Any) -> str:
    if value is None:
        return ""
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
