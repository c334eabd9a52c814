"""Every name that a release's manual shows is still there, and takes the arguments shown."""

import inspect
from importlib import import_module
from pathlib import Path

import pytest

SHOWN = [
    (module, call)
    for path in Path(__file__).parent.glob("*/names.txt")
    for module, calls in (line.split(":") for line in path.read_text().splitlines())
    for call in calls.split()
]


@pytest.mark.parametrize(("module", "call"), SHOWN)
def test_a_documented_name_can_be_imported_and_called_as_shown(module, call):
    name, _, arguments = call.rstrip(")").partition("(")
    found = getattr(import_module(module), name)
    if arguments:
        inspect.signature(found).bind_partial(**dict.fromkeys(arguments.split(",")))
