"""The manual's examples run, its links lead somewhere, and it leaves no setting out."""

import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest

import evalapp.cli
import matcher.cli
from evalapp.methods.scales import Scale
from evalapp.studies import definition, steps
from matcher import ALGORITHMS, METRICS, Recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
WITH_EXAMPLES = [page for page in PAGES if re.search("^```(sh|python)$", page.read_text(), re.M)]


def manual():
    return "\n".join(page.read_text() for page in PAGES)


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    """`sh` and `python` fences run in order in an empty folder. A titled fence is a file there."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = {name: value for name, value in os.environ.items() if not name.startswith("EVALAPP_")}
    script = ["import pathlib, subprocess"]
    for language, title, text in FENCE.findall(page.read_text()):
        if title:
            script.append(f"pathlib.Path({title!r}).parent.mkdir(parents=True, exist_ok=True)")
            script.append(f"pathlib.Path({title!r}).write_text({text!r})")
        elif language == "sh":
            script.append(f"subprocess.run(['bash', '-ec', {text!r}], check=True)")
        elif language == "python":
            script.append(text)
    command = [sys.executable, "-c", "\n".join(script)]
    run = subprocess.run(command, cwd=tmp_path, env=env | {"PATH": path}, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text())
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def code_words(text):
    """The words that stand as code in their own right, such as `es`, `[exclude]` or `seed = 1`."""
    spans = re.findall("`([^`]+)`", FENCE.sub("", text))
    return {re.split(r" ?= ?", span)[0].strip("[]") for span in spans}


def test_a_short_name_is_not_found_inside_a_longer_one():
    assert code_words("`escape`, `es-x`, `ga(x)`, `[exclude]` and `seed = 1`") >= {
        "exclude",
        "seed",
    }
    assert not code_words("`escape`, `es-x` and `ga(x)`") & {"es", "ga"}


def test_every_setting_is_documented():
    tables = [definition.Exclusion, definition.Closing, definition.Playback, steps.Question, Scale]
    models = [definition.Definition, definition.Block, *definition.STEPS.values(), Recipe, *tables]
    models += [algorithm.settings for algorithm in ALGORITHMS.values()]
    names = {name for model in models for name in model.model_fields} | {*ALGORITHMS, *METRICS}
    assert sorted(names - code_words(manual())) == []


def test_the_python_reference_lists_exactly_the_matchers_public_names():
    section = (ROOT / "docs/python.md").read_text().split("## `matcher`")[1].split("## ")[0]
    assert code_words(section) == set(matcher.__all__)


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert linked == {page.name for page in PAGES[1:]}


def commands(command, name):
    if not isinstance(command, click.Group):
        yield name, command
        return
    context = click.Context(command)
    for each in command.list_commands(context):
        yield from commands(command.get_command(context, each), f"{name} {each}")


def test_the_reference_has_a_row_for_each_command_with_exactly_its_options():
    reference = (ROOT / "docs" / "commands.md").read_text()
    rows = re.findall(r"^\| `((?:matcher|evalapp)(?: [a-z-]+)+).*\|(.*)\|$", reference, re.M)
    found = [*commands(matcher.cli.main, "matcher"), *commands(evalapp.cli.main, "evalapp")]
    options = {
        name: {max(p.opts, key=len) for p in command.params if isinstance(p, click.Option)}
        for name, command in found
    }
    everywhere = {"--data"}  # explained once, above the tables
    assert {name: code_words(listed) for name, listed in rows} == {
        name: own - everywhere for name, own in options.items()
    }
