"""Imports run one way, as docs/architecture.md says."""

import ast
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# Top first. A name covers the modules inside it, unless a longer name does.
LAYERS = [
    "evalapp.__main__ evalapp.cli",
    "evalapp.serving.server",
    "evalapp.app evalapp.demo",
    "evalapp.console.pages",
    "evalapp.console",
    "evalapp.webmushra evalapp.simulator evalapp.serving.responses evalapp.serving.queueing",
    "evalapp.participant",
    "evalapp.jobs",
    "evalapp.studies",
    "evalapp.sittings",
    "evalapp.studies.catalogue evalapp.studies.links evalapp.studies.materials"
    " evalapp.studies.sounds",
    "evalapp.sittings.plans evalapp.sittings.counterbalancing",
    "evalapp.studies.definition evalapp.studies.contents evalapp.studies.steps"
    " evalapp.studies.huggins evalapp.studies.media",
    "evalapp.storage",
    "evalapp.reports",
    "evalapp.methods.*.report evalapp.methods.dissimilarity.spaces",
    "evalapp.reports.sections evalapp.reports.designs evalapp.reports.results"
    " evalapp.reports.columns",
    "evalapp.methods",
    "evalapp.analysis",
    "evalapp.serving evalapp.assets evalapp.errors",
    "matcher.cli",
    "matcher.experiments",
    "matcher.sets",
    "matcher.search",
    "matcher.synth",
    "matcher.sound",
    "matcher.evolution",
    "matcher.common",
]
DEPTHS = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("evalapp", "matcher")
    for path in (ROOT / package).rglob("*.py")
    if path.parent != ROOT / package or path.stem != "__init__"
}


def is_within(module, package):
    return fnmatchcase(f"{module}.", f"{package}.*")


def depth(module):
    return DEPTHS[max((name for name in DEPTHS if is_within(module, name)), key=len)]


def imports(module):
    """Every dotted name that a module imports, at its top, in a function or for a type."""
    for node in ast.walk(ast.parse(MODULES[module].read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import, which this test cannot place"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def is_public(name):
    """Whether it comes from `matcher` itself, which stands above all of its packages."""
    return is_within(name, "matcher") and ".".join(name.split(".")[:2]) not in MODULES


def runs_upward(module, name):
    if is_public(name):
        return depth(module) > depth("matcher.cli")
    is_ours = name.split(".")[0] in ("evalapp", "matcher")
    return is_ours and depth(name) < depth(module)


def test_every_module_has_a_layer_and_every_layer_a_module():
    assert [module for module in MODULES if not any(is_within(module, n) for n in DEPTHS)] == []
    assert [name for name in DEPTHS if not any(is_within(m, name) for m in MODULES)] == []


def test_no_import_runs_upward():
    assert [(m, name) for m in MODULES for name in imports(m) if runs_upward(m, name)] == []


def test_an_upward_import_would_be_found():
    assert runs_upward("evalapp.storage.tables", "evalapp.studies.catalogue.contents")
    assert runs_upward("matcher.sound.audio", "matcher.render")
    assert not runs_upward("evalapp.studies.catalogue", "evalapp.storage.tables.db")


@pytest.mark.parametrize(
    ("library", "home"),
    [("numba", "matcher.synth.compiled"), ("llvmlite", "matcher.synth.compiled")],
)
def test_a_library_stays_in_its_home(library, home):
    users = [m for m in MODULES if any(is_within(name, library) for name in imports(m))]
    assert users
    assert [module for module in users if not is_within(module, home)] == []


@pytest.mark.parametrize("package", ["evalapp.analysis", "evalapp.reports", "matcher"])
def test_what_computes_knows_no_site_or_database(package):
    names = {name for m in MODULES if is_within(m, package) for name in imports(m)}
    assert {name.split(".")[0] for name in names} & {"flask", "sqlalchemy"} == set()
