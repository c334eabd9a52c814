"""A function from outside this package, named as `module:function`, that any worker can call."""

import hashlib
import importlib
import sys
import traceback
from dataclasses import dataclass, field, replace
from functools import cache
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import numpy as np

from matcher.common.errors import MatcherError, SettingError, SoundError, suggest
from matcher.common.files import read_text

MAX_BYTES = 10_000_000


@dataclass(frozen=True)
class Plugin:
    """`module` is an installed module's name, or the path of a script.

    A script carries its `source` along, since a cluster's machines do not have the file.
    """

    module: str
    attribute: str
    source: str | None = field(default=None, repr=False)

    @classmethod
    def find(cls, reference: str, folder: Path) -> Self:
        """A script in `folder` comes before an installed module, as it does for Python."""
        module, _, attribute = (each.strip() for each in reference.rpartition(":"))
        if not module or not attribute:
            raise SettingError(f"{reference!r} should name a module and a function: mine:distance")
        is_file = module.endswith(".py")
        script = folder / Path(module if is_file else f"{module.replace('.', '/')}.py").expanduser()
        if is_file or script.is_file():
            return cls(str(script.resolve()), attribute, read_text(script, MAX_BYTES))
        return cls(module, attribute)

    @property
    def version(self) -> str:
        return hashlib.sha256((self.source or self.module).encode()).hexdigest()[:16]

    def part(self, name: str) -> Self:
        return replace(self, attribute=f"{self.attribute}.{name}")

    def load(self) -> Any:
        try:
            module = _import(self.module, self.source)
        except Exception as error:
            raise SettingError(f"{self.module}: cannot be imported: {_cause(error)}") from error
        try:
            found = attrgetter(self.attribute)(module)
        except AttributeError:
            names = [name for name, value in vars(module).items() if callable(value)]
            hint = suggest(self.attribute, names)
            raise SettingError(f"{self.module} has no {self.attribute!r}; {hint}") from None
        if not callable(found):
            raise SettingError(f"{self.module}: {self.attribute} is not a function")
        return found

    def __call__(self, *arguments: Any) -> Any:
        function = self.load()
        try:
            # Copies, since the same samples go on to other metrics and into files.
            return function(*(a.copy() if isinstance(a, np.ndarray) else a for a in arguments))
        except SoundError:
            raise
        except Exception as error:
            raise MatcherError(f"the metric {self.attribute} failed: {_cause(error)}") from error


@cache
def _import(name: str, source: str | None) -> ModuleType:
    if source is None:
        return importlib.import_module(name)
    path = Path(name)
    module = sys.modules[name] = ModuleType(name)  # under its path, so that it hides no module
    module.__file__ = name
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    exec(compile(source, name, "exec"), vars(module))
    return module


def _cause(error: Exception) -> str:
    """The error, and the first line of the user's code that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if f.filename != __file__ and "importlib" not in f.filename]
    place = f" ({Path(theirs[0].filename).name}, line {theirs[0].lineno})" if theirs else ""
    return f"{type(error).__name__}: {error}{place}"
