"""Imports run one way, as docs/architecture.md says."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(folder):
    """Every dotted name that the modules of a folder import, with the module that does."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                within = [node.module] if isinstance(node, ast.ImportFrom) else []
                yield from ((".".join([*within, a.name]), path.name) for a in node.names)


def reaching(folder, *prefixes):
    dotted = tuple(f"{prefix}." for prefix in prefixes)
    return {(name, file) for name, file in imports(folder) if f"{name}.".startswith(dotted)}


def test_the_lowest_layers_stand_alone():
    assert reaching("matcher", "evalapp") == set()
    assert reaching("evalapp/analysis", "flask", "sqlalchemy") == set()
    allowed = reaching("matcher/evolution", "matcher.evolution", "matcher.common")
    assert reaching("matcher/evolution", "matcher") == allowed
