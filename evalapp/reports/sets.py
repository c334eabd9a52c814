"""What a stimulus set adds to answers about it: conditions, metrics and the sounds themselves."""

from pathlib import Path

import pandas as pd

from evalapp import methods
from evalapp.errors import EvalappError
from evalapp.reports.columns import reserved_columns
from evalapp.reports.designs import Design
from evalapp.reports.results import completed
from matcher.common.tables import column_key
from matcher.common.wording import listed
from matcher.sets.manifest import MANIFEST, Manifest, Stimulus, Trial, read_manifest

Facts = dict[tuple[str, str], dict[str, object]]


def manifest_of(folder: Path, rows: pd.DataFrame) -> Manifest:
    """A stimulus set's manifest, or for a plain folder one that finds the rows' sounds by name."""
    if (folder / MANIFEST).exists() or not folder.is_dir():
        return read_manifest(folder)
    files: dict[str, str] = {}
    for path in sorted(folder.iterdir()):
        if path.suffix.casefold() in (".wav", ".flac", ".aif", ".aiff", ".mp3", ".ogg", ".m4a"):
            files |= dict.fromkeys([column_key(path.stem), column_key(path.name)], path.name)
    sounds = rows[["trial", "stimulus"]].drop_duplicates()
    if missing := [name for name in sounds["stimulus"].unique() if column_key(name) not in files]:
        raise EvalappError(f"{folder}: there is no {MANIFEST}, and no sound for {listed(missing)}")
    trials = [
        Trial(name=trial, stimuli=[Stimulus(name=n, file=files[column_key(n)]) for n in names])
        for trial, names in sounds.groupby("trial", sort=False)["stimulus"]
    ]
    return Manifest(trials=trials)


def sound_facts(manifest: Manifest, reserved: frozenset[str]) -> Facts:
    """Each sound's condition and metrics, by trial and stimulus. Reserved names are avoided."""
    names = {name for t in manifest.trials for stimulus in t.stimuli for name in stimulus.metrics}
    column = {name: f"{name}_metric" if column_key(name) in reserved else name for name in names}
    return {
        (trial.name, stimulus.name): {
            "condition": stimulus.condition,
            **{column[name]: value for name, value in stimulus.metrics.items()},
        }
        for trial in manifest.trials
        for stimulus in trial.stimuli
    }


def facts_of(rows: pd.DataFrame, facts: Facts) -> pd.DataFrame:
    """What is known of each row's sound. Metrics against a target do not describe a pair."""
    known = pd.DataFrame(facts.values(), pd.MultiIndex.from_tuples(facts, names=[0, 1]))
    found = known.reindex(pd.MultiIndex.from_frame(rows[["trial", "stimulus"]]))
    found = found.set_axis(rows.index)
    pairs = [name for name in rows["method"].unique() if methods.columns_of(name).against]
    found.loc[rows["method"].isin(pairs), found.columns != "condition"] = None
    return found.loc[:, found.notna().any() | (found.columns == "condition")]


def with_set(rows: pd.DataFrame, manifest: Manifest, source: str) -> pd.DataFrame:
    """The rows with the set's conditions and metrics, wherever they have none of their own."""
    reserved = reserved_columns(rows["method"].unique())
    facts = sound_facts(manifest, reserved)
    if len(rows) and facts.keys().isdisjoint(zip(rows["trial"], rows["stimulus"], strict=True)):
        raise EvalappError(f"{source}: the set has none of the table's trials and stimuli")
    added = facts_of(rows, facts)
    rows = rows.assign(condition=rows["condition"].where(rows["condition"] != ""))
    names = [name for name in dict.fromkeys([*rows, *added]) if name not in reserved]
    return completed(rows.combine_first(added), names)


def with_pair_metrics(rows: pd.DataFrame, designs: dict[str, Design]) -> pd.DataFrame:
    """The rows with the metrics of the methods that measure one sound against another."""
    reserved = reserved_columns(design.method for design in designs.values())
    for part, design in designs.items():
        measured = methods.columns_of(design.method).measured
        if measured and (own := rows["part"] == part).any():
            rows = pd.concat([rows[~own], measured(rows[own], design.files)]).loc[rows.index]
            rows = completed(rows, [name for name in rows if name not in reserved])
    return rows
