"""Tables that users may add to, such as the metrics, and how their additions reach workers."""

import inspect
import pkgutil
import sysconfig
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import TypeVar

import cloudpickle

Entry = TypeVar("Entry")

_REGISTRIES: dict[str, "Registry"] = {}


class Registry(dict[str, Entry]):
    """A dict that knows its built-in entries. `home` says where it is, as `module:NAME`."""

    def __init__(self, home: str, built_in: Mapping[str, Entry]) -> None:
        super().__init__(built_in)
        self.built_in = dict(built_in)
        _REGISTRIES[home] = self

    @property
    def added(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.items() if entry is not self.built_in.get(name)}


def pack_additions(*, with_code: bool) -> bytes:
    """What has been added to every registry, for `adopt_additions` in another process.

    Another machine cannot import the user's own modules, so `with_code` sends their functions too.
    """
    additions = {home: each.added for home, each in _REGISTRIES.items() if each.added}
    entries = [entry for added in additions.values() for entry in added.values()]
    with ExitStack() as stack:
        for module in _own_modules(entries) if with_code else ():
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(additions)


def adopt_additions(packed: bytes) -> None:
    """Take up these additions, and drop any that earlier work left in this process."""
    additions = cloudpickle.loads(packed)
    for home in {*additions, *_REGISTRIES}:
        registry = pkgutil.resolve_name(home)
        wanted = registry.built_in | additions.get(home, {})
        registry.update(wanted)
        for name in registry.keys() - wanted.keys():
            registry.pop(name, None)


def _own_modules(entries: list[object]) -> set[ModuleType]:
    """The modules, neither installed nor ours, that define the entries or their fields."""
    parts = [
        part for entry in entries for part in (entry, *getattr(entry, "__dict__", {}).values())
    ]
    installed = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]
    homes = [str(Path(__file__).parents[1]), *installed]
    modules = {inspect.getmodule(getattr(part, "func", part)) for part in parts}
    return {
        module
        for module in modules
        if module and (file := getattr(module, "__file__", None))
        if not any(map(Path(file).is_relative_to, homes))
    }
