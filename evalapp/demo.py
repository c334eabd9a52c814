"""The study `demo`: the thesis's two tests, on sounds made here or on given recordings."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import matcher
from evalapp.assets import ASSETS
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Study
from evalapp.studies import catalogue
from evalapp.studies.catalogue import FrozenError
from evalapp.studies.definition import read_definition
from evalapp.studies.materials import in_folder
from matcher import Recipe
from matcher.common.files import distinct, whole_folder
from matcher.common.progress import Progress
from matcher.search.settings import ERROR
from matcher.sets.audition import finish_set
from matcher.sets.levels import LEVELS
from matcher.sets.manifest import RECEIPT, Manifest, Selection, summarise_findings

RECIPES = ASSETS / "stimuli"
# Far less search than a real set deserves, so that the link comes within half a minute.
QUICK = {"choose": "ladder", "evaluations": 300}
# The thesis ranked matches of random FM tones, so one joins the examples. Most seeds' are shrill.
TONE = {"contrived": 1, "contrived_model": "natural-1", "seconds": 2, "seeds": 52}


class Demo(NamedTuple):
    study: Study
    notes: list[str]  # what was left out or set aside


def make_demo(sounds: Sequence[Path] = (), progress: Progress | None = None) -> Demo:
    """Make the stimuli and store the study, in an app context. No stored answer is lost.

    Without `sounds`, a demo that exists is kept as it is.
    """
    definition = read_definition(RECIPES / "thesis-study.toml")
    studies = {study.name: study for study in catalogue.all_studies()}
    earlier = studies.get(definition.name)
    if earlier and not sounds:
        return Demo(earlier, [])
    folder = data_folder().root / "demo"
    notes = _make_sets(list(sounds), folder, progress)
    if earlier:
        try:
            catalogue.update_study(earlier, definition, in_folder(folder))
            return Demo(earlier, notes)
        except FrozenError:
            (name,) = distinct([definition.name], taken=studies)
            catalogue.rename_study(earlier, name)
            notes.append(f"The earlier demo and its answers are kept as the study {name!r}.")
    return Demo(catalogue.create_study(definition, in_folder(folder), "open"), notes)


def _make_sets(sounds: list[Path], folder: Path, progress: Progress | None) -> list[str]:
    targets = {"targets": sounds or matcher.example_sounds(folder / "examples")}
    recipe = Recipe.model_validate(QUICK | targets | ({} if sounds else TONE))
    ladders = matcher.run_batch(recipe, folder / "ranking", overwrite=True, progress=progress)
    _keep_best_matches(ladders.model_copy(deep=True), folder / "ranking", folder / "ratings")
    left_out = [f"Left out: {failure.cause}" for failure in ladders.failures]
    return left_out + summarise_findings(ladders.trials)


def _keep_best_matches(manifest: Manifest, ladders: Path, out: Path) -> None:
    """Make a set of each recording's first rung, which spares a second search for its match."""
    described = f"The best matches of the recordings, {LEVELS['equal']}."
    manifest.selection = Selection(
        method="best", metrics=[ERROR], levels="equal", description=described
    )
    manifest.trials = [trial for trial in manifest.trials if trial.source]
    with whole_folder(out, replace=True) as folder:
        for trial in manifest.trials:
            best, *others = trial.stimuli
            trial.stimuli = [best]
            trial.findings = [f for f in trial.findings or [] if f.stimulus in (None, best.name)]
            unused = shutil.ignore_patterns(RECEIPT, *(f"{each.name}.*" for each in others))
            source, copy = ladders / trial.name, folder / trial.name
            shutil.copytree(source, copy, ignore=unused, copy_function=shutil.copyfile)
        finish_set(manifest, folder)
