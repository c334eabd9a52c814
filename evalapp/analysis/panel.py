"""An answers table as arrays: listeners x trials x sounds."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from evalapp.analysis.correlation import tie_close
from evalapp.analysis.estimate import NAN, Array
from evalapp.errors import EvalappError

MAX_CELLS = 20_000_000


def in_order(names: Iterable[str]) -> list[str]:
    """Distinct names as a person would sort them: S2 before S10."""

    def key(name: str) -> tuple[list[Any], str]:
        return re.split(r"(\d+)", re.sub(r"\d+", lambda m: m[0].zfill(20), name.casefold())), name

    return sorted(set(names), key=key)


@dataclass(frozen=True)
class Panel:
    """What each listener made of each sound, with repeats averaged.

    `sounds` has a row for each sound: its `trial`, `stimulus` and `condition`, and its place in the
    arrays (`t`, `k`). `sign` is 1 if a larger score means further from the target, otherwise -1.
    Each metric is trials x sounds, and smaller is closer.
    """

    listeners: list[str]
    trials: list[str]
    sounds: pd.DataFrame
    scores: Array
    sign: int
    metrics: dict[str, Array]

    @classmethod
    def of(
        cls, rows: pd.DataFrame, score: str, sign: int = 1, metrics: Mapping[str, int] | None = None
    ) -> Self:
        """Arrange the rows of an answers table. `metrics` maps column names to their signs."""
        metrics = metrics or {}
        listeners, trials, stimuli = (
            pd.Index(in_order(rows[name].unique())) for name in ("participant", "trial", "stimulus")
        )
        trial = trials.get_indexer(rows["trial"])
        keys = trial * len(stimuli) + stimuli.get_indexer(rows["stimulus"])
        _, sound = np.unique(keys, return_inverse=True)
        sounds = rows[["trial", "stimulus", "condition", *metrics]].groupby(sound).first()
        t = trials.get_indexer(sounds["trial"])
        k = np.arange(len(t)) - np.searchsorted(t, t)
        shape = (len(listeners), len(trials), k.max() + 1)
        if np.prod(shape) > MAX_CELLS:
            raise EvalappError(
                f"{' x '.join(map(str, shape))} listeners, trials and sounds are too many for one "
                f"part of a report, which takes {MAX_CELLS:,}"
            )
        cells = np.ravel_multi_index(
            (listeners.get_indexer(rows["participant"]), trial, k[sound]), shape
        )
        means = rows[score].groupby(cells).mean()
        scores = np.full(shape, NAN)
        scores.flat[means.index] = means
        grids = {name: np.full(shape[1:], NAN) for name in metrics}
        for name, grid in grids.items():
            grid[t, k] = tie_close(sounds[name].to_numpy(float) * metrics[name])
        sounds = sounds[["trial", "stimulus", "condition"]].assign(t=t, k=k)
        return cls(list(listeners), list(trials), sounds, scores, sign, grids)

    @property
    def distances(self) -> Array:
        """The scores, turned so that they run the same way as a metric."""
        return self.sign * self.scores

    def by_sound(self, values: Array) -> Array:
        """An array that ends in trials x sounds, flattened to the rows of `sounds`."""
        return values[..., self.sounds["t"].to_numpy(), self.sounds["k"].to_numpy()]

    def by_label(self, column: str) -> dict[str, Array]:
        """A listeners x trials table of scores for each condition, or each name of a stimulus."""
        if self.sounds[column].nunique() * self.scores[..., 0].size > 2 * MAX_CELLS:
            raise EvalappError(f"too many values of {column} to summarise for this many answers")
        scores, trials = self.by_sound(self.scores), self.sounds["t"].to_numpy()
        places, tables = self.sounds.groupby(column).indices, {}
        for label in in_order(places.keys() - {""}):
            chosen = places[label]
            means = pd.DataFrame(scores[:, chosen].T).groupby(trials[chosen]).mean()
            tables[label] = np.full(self.scores.shape[:2], NAN)
            tables[label][:, means.index] = means.T
        return tables
