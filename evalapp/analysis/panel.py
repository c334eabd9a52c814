"""An answers table as numbers: who made what of which sound, and each sound's metrics."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from evalapp.analysis.correlation import centred_ranks, rho_of_ranks, spearman_by, tie_close
from evalapp.analysis.crossed import Crossed
from evalapp.analysis.estimate import Array, Indices, mean_by
from matcher.common.files import natural_order


def in_order(names: Iterable[str]) -> list[str]:
    """Distinct names as a person would sort them: S2 before S10."""
    return sorted(set(names), key=natural_order)


def condition_or_name(sounds: pd.DataFrame) -> pd.Series:
    """What each row's sound is compared as: its condition, or else its own name."""
    return sounds["condition"].where(sounds["condition"] != "", sounds["stimulus"])


def numbered(column: pd.Series) -> tuple[list[str], Indices]:
    """A column's distinct names in order, and each row's place among them."""
    codes, found = pd.factorize(column)
    names = in_order(found)
    return names, pd.Index(names).get_indexer(found)[codes]


@dataclass(frozen=True)
class Panel:
    """What each listener made of each sound that they heard, with repeats averaged.

    `sounds` has each sound's `trial`, `stimulus` and `condition`, and its trial's number `t`, in
    order of trial. `judgements` has the numbers of a `listener`, `trial` and `sound`, and the
    `score`, in order of trial and listener. `sign` is 1 if a larger score means further from the
    target, otherwise -1. A metric has a value for each sound, and smaller is closer.
    """

    listeners: list[str]
    trials: list[str]
    sounds: pd.DataFrame
    judgements: pd.DataFrame
    sign: int
    metrics: dict[str, Array]

    @classmethod
    def of(
        cls, rows: pd.DataFrame, score: str, sign: int = 1, metrics: Mapping[str, int] | None = None
    ) -> Self:
        """Arrange the rows of an answers table. `metrics` maps column names to their signs."""
        (listeners, listener), (trials, trial), (stimuli, stimulus) = (
            numbered(rows[name]) for name in ("participant", "trial", "stimulus")
        )
        keys = trial * len(stimuli) + stimulus
        _, first, sound = np.unique(keys, return_index=True, return_inverse=True)
        sounds = rows[["trial", "stimulus", "condition"]].iloc[first].astype(str)
        values = {
            name: tie_close(way * rows[name].groupby(sound).first().to_numpy(float))
            for name, way in (metrics or {}).items()
        }
        places = {"trial": trial, "listener": listener, "sound": sound}
        scored = pd.DataFrame(places | {"score": rows[score].to_numpy(float)}).dropna()
        judgements = scored.groupby(list(places), as_index=False).mean()
        sounds = sounds.assign(t=trial[first]).reset_index(drop=True)
        return cls(listeners, trials, sounds, judgements, sign, values)

    @property
    def listener(self) -> Indices:
        return self.judgements["listener"].to_numpy()

    @property
    def sound(self) -> Indices:
        return self.judgements["sound"].to_numpy()

    @property
    def score(self) -> Array:
        return self.judgements["score"].to_numpy()

    @property
    def distances(self) -> Array:
        """The scores, turned so that they run the same way as a metric."""
        return self.sign * self.score

    @cached_property
    def answer(self) -> Indices:
        """For each judgement, the number of its answer: all that its listener said of its trial."""
        return self.judgements.groupby(["trial", "listener"]).ngroup().to_numpy()

    @cached_property
    def answers(self) -> Crossed:
        """Each answer's listener and trial, and its mean score."""
        first = np.flatnonzero(np.diff(self.answer, prepend=-1))
        trial = self.judgements["trial"].to_numpy()
        return Crossed(self.listener[first], trial[first], mean_by(self.answer, self.score, 0))

    @cached_property
    def ranks(self) -> Array:
        """Each judgement's centred rank within its answer, with the closest sound lowest."""
        return centred_ranks(self.answer, self.distances, 0)

    def rho_with(self, values: Array) -> Array:
        """Each answer's rho with a value for each judgement."""
        count = len(self.answers.values)
        if np.isnan(values).any():
            return spearman_by(self.answer, self.distances, values, count)
        return rho_of_ranks(self.answer, self.ranks, centred_ranks(self.answer, values, 0), count)

    @property
    def means(self) -> Array:
        """Each sound's mean score."""
        return mean_by(self.sound, self.score, len(self.sounds))

    @property
    def table(self) -> Crossed:
        """The scores, as listeners x sounds."""
        return Crossed(self.listener, self.sound, self.score)

    @property
    def most_sounds(self) -> int:
        """In any one trial."""
        return int(np.bincount(self.sounds["t"]).max())

    def named(self, table: Crossed, value: str = "value") -> pd.DataFrame:
        """A listeners x trials table, with a row for each cell."""
        listeners, trials = np.array(self.listeners, object), np.array(self.trials, object)
        names = {"participant": listeners[table.rows], "trial": trials[table.columns]}
        return pd.DataFrame(names | {value: table.values})

    def by_trial(self) -> Iterator[Crossed]:
        """Each trial's share of `table`."""
        ends = np.searchsorted(self.judgements["trial"], np.arange(len(self.trials) + 1))
        table = self.table
        return (table.only(np.arange(start, end)) for start, end in pairwise(ends))

    def by_label(self, column: str) -> dict[str, Crossed]:
        """A listeners x trials table of scores for each condition, or each name of a stimulus."""
        labels, label = numbered(self.sounds[column])
        places = self.judgements.groupby(label[self.sound]).indices
        sides = self.listener, self.judgements["trial"].to_numpy(), self.score
        return {
            labels[number]: Crossed.averaging(*(side[places[number]] for side in sides))
            for number in sorted(places)
            if labels[number]
        }
