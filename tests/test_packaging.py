"""pyproject.toml declares what the source imports."""

import sys
import tomllib
from importlib.metadata import packages_distributions

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.test_layout import MODULES, ROOT, imports


def test_every_library_that_the_source_imports_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, each in project["optional-dependencies"].items() if name != "dev"]
    lines = [line for each in (project["dependencies"], *extras) for line in each]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    imported = {name.split(".")[0] for module in MODULES for name in imports(module)}
    libraries = imported - sys.stdlib_module_names - {"evalapp", "matcher"}
    providers = packages_distributions()
    assert "numpy" in libraries
    assert [n for n in libraries if declared.isdisjoint(map(canonicalize_name, providers[n]))] == []
