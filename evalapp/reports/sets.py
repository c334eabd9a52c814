"""What a stimulus set adds to answers about it: conditions, metrics and the sounds themselves."""

from pathlib import Path

import pandas as pd

from evalapp.errors import EvalappError
from evalapp.reports.columns import reserved_columns
from evalapp.reports.results import completed
from evalapp.reports.sections.base import Design
from matcher.common.tables import column_key
from matcher.sets.manifest import Manifest


def design_of(method: str, manifest: Manifest, folder: Path) -> Design:
    return Design(
        method,
        selection=manifest.selection,
        targets={t.name: folder / t.target for t in manifest.trials if t.target},
        sounds={(t.name, s.name): folder / s.file for t in manifest.trials for s in t.stimuli},
        seeds=tuple((manifest.recipe or {}).get("seeds", ())),
    )


def sound_facts(
    manifest: Manifest, reserved: frozenset[str]
) -> dict[tuple[str, str], dict[str, object]]:
    """Each sound's condition and metrics, by trial and stimulus. Reserved names are avoided."""
    return {
        (trial.name, stimulus.name): {
            "condition": stimulus.condition,
            **{
                f"{n}_metric" if column_key(n) in reserved else n: v
                for n, v in stimulus.metrics.items()
            },
        }
        for trial in manifest.trials
        for stimulus in trial.stimuli
    }


def with_set(rows: pd.DataFrame, manifest: Manifest, source: str) -> pd.DataFrame:
    """The rows with the set's conditions and metrics, wherever they have none of their own."""
    reserved = reserved_columns(rows["method"].unique())
    facts = sound_facts(manifest, reserved)
    sounds = list(zip(rows["trial"], rows["stimulus"], strict=True))
    if sounds and facts.keys().isdisjoint(sounds):
        raise EvalappError(f"{source}: the set has none of the table's trials and stimuli")
    added = pd.DataFrame([facts.get(sound, {}) for sound in sounds], rows.index)
    rows = rows.assign(condition=rows["condition"].where(rows["condition"] != ""))
    names = [name for name in dict.fromkeys([*rows, *added]) if name not in reserved]
    return completed(rows.combine_first(added), names)
