from dataclasses import replace
from itertools import combinations
from math import ceil, comb, exp, gcd
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.base import MOST_SLOTS, Commented, Ear, Item, Row, Task
from evalapp.methods.columns import Columns, Faults, Rows
from evalapp.methods.dissimilarity.tables import MOST_SOUNDS, from_matrix, with_metrics
from evalapp.methods.page import REFERENCE, Answer, AnswerError, Line, Page, Sound
from matcher.sets.manifest import Trial

RANGE = 1  # the variant of an item that is only to be heard
SAME_BELOW = 1 / 3  # of the scale, for an identical pair to pass


def _faults(rows: Rows) -> Faults:
    rating, points = rows["dissimilarity"], rows["points"]
    beyond = (rating > points) | (points.notna() & (rating < 1))
    yield beyond, "dissimilarity {dissimilarity:g} is out of range: from 1 to {points:g}"
    many = rows.groupby("trial")["stimulus"].transform("nunique") > MOST_SOUNDS
    yield many, f"the trial {{trial!r}} has over {MOST_SOUNDS} sounds, which is the limit"
    identical = rows["stimulus"] == rows["opponent"]
    yield identical & identical.all(), "every sound is its own opponent, as {stimulus!r} is here"


class Rated(Commented):
    rating: int | None  # None on a page that is only to be heard


class Dissimilarity(Task):
    """Hear a trial's sounds, then rate how different they are, pair by pair."""

    label: ClassVar[str] = "Dissimilarity of pairs (timbre space)"
    columns: ClassVar[Columns] = Columns(
        {"dissimilarity": "How different the pair was rated. Larger is more different."},
        _faults,
        texts={"opponent": "The other stimulus of the pair, which has a row of its own."},
        extras={"points": "How many points the scale has."},
        judged=("trial", "stimulus", "opponent"),
        against="opponent",
        measured=with_metrics,
        layout=from_matrix,
    )
    same_in_pool: ClassVar[tuple[str, ...]] = ("points",)

    kind: Literal["dissimilarity"] = "dissimilarity"
    catch_trials: int = Field(
        3, ge=0, le=50, description="Extra pages on which both sounds are the same."
    )
    question: Line = Field("", description="Shown above the scale.")
    low: Line = Field("", description="The pole at point 1. By default: The same.")
    high: Line = Field("", description="The pole at the last point. By default: Very different.")
    points: int = Field(9, ge=3, le=101, description="How many points the scale has.")
    pairs_per_sitting: int = Field(
        200, ge=1, description="A trial that has more pairs is dealt to sittings in balanced parts."
    )
    hear_range: bool = Field(True, description="Begin by hearing all of the sounds.")
    include_target: bool = Field(True, description="Count a trial's target among its sounds.")

    def _sounds(self, trial: Trial) -> list[Sound]:
        sounds = {each.name: each.file for each in trial.stimuli}
        if self.include_target and trial.target:
            sounds.setdefault(REFERENCE, trial.target)
        if not 3 <= len(sounds) <= MOST_SOUNDS:
            raise EvalappError(
                f"trial {trial.name!r} has {len(sounds)} sounds to pair; this method takes 3 to "
                f"{MOST_SOUNDS}. Sounds are paired within a trial, so import them in one folder"
            )
        return [Sound(name=name, file=file) for name, file in sounds.items()]

    def items(self, trial: Trial) -> list[Item]:
        return [Item(trial.name, None, pair) for pair in combinations(self._sounds(trial), 2)]

    def share(self, trial: Trial, turn: int, seed: str) -> dict[int, int]:
        """Successive sittings take successive runs of a round-robin tournament.

        Each sound plays once in a round, so a run holds every sound about equally often. The
        sounds are drawn afresh whenever a run ends with the tournament.
        """
        size = len(self._sounds(trial))
        total = comb(size, 2)
        count = min(self.pairs_per_sitting, total)
        draw = Random(f"{seed}/{turn // (total // gcd(total, count))}").sample(range(size), size)
        rounds = [_round(min(pair), max(pair), size) for pair in combinations(draw, 2)]
        order = sorted(range(total), key=rounds.__getitem__)
        matches = range(turn * count, (turn + 1) * count)
        return dict(sorted((order[match % total], match // total) for match in matches))

    def opening(self, trials: list[Trial]) -> list[Item]:
        items = []
        for trial in trials if self.hear_range else ():
            sounds = self._sounds(trial)
            pages = ceil(len(sounds) / MOST_SLOTS)
            items += [Item(trial.name, None, tuple(sounds[n::pages]), RANGE) for n in range(pages)]
        return items

    def warnings(self, trials: list[Trial]) -> list[str]:
        pairs = max(comb(len(self._sounds(trial)), 2) for trial in trials)
        if pairs <= self.pairs_per_sitting:
            return []
        sittings = ceil(pairs / self.pairs_per_sitting)
        return [f"it takes {sittings} sittings to rate each of {pairs:,} pairs once"]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        return super().arrange(item, order, turn) | {"extra": {"rated": item.variant != RANGE}}

    def view(self, page: Page) -> dict[str, Any]:
        return {"points": self.points, "rated": page.extra["rated"]}

    def catch(self, item: Item, trial: Trial) -> Item:
        sound = Random(repr(item.sounds)).choice(item.sounds)
        return replace(item, sounds=(sound, sound))

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        rated = Rated.model_validate(submitted)
        if not page.extra["rated"]:
            return rated.model_dump() | {"rating": None}
        if rated.rating not in range(1, self.points + 1):
            raise AnswerError(f"the pair must be rated from 1 to {self.points}")
        return rated.model_dump()

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return (answer["rating"] - 1) / (self.points - 1) < SAME_BELOW

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        rating = {"dissimilarity": answer["rating"], "points": self.points}
        if not page.extra["rated"]:  # it needs rows only to carry a comment
            slots = page.slots if answer["comment"].strip() else {}
            return [{"slot": slot, "opponent": ""} | rating for slot in slots]
        a, b = (sound.name for sound in page.sounds)
        opponents = {"A": b, "B": a} if a != b else {"B": a}  # identical sounds make one row
        return [{"slot": slot, "opponent": name} | rating for slot, name in opponents.items()]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        if not view["rated"]:
            return {"rating": None}
        apart = (ear.distance("A", "B") + ear.distance("B", "A")) / 2
        share = 1 - exp(-max(apart, 0))  # not clipped, or all distant pairs would be rated alike
        return {"rating": 1 + round(share * (view["points"] - 1))}


def _round(first: int, second: int, size: int) -> int:
    """When two of `size` players meet, by the circle method. The first is the lower."""
    rounds = size - 1 + size % 2
    return (first + (first if second == rounds else second)) % rounds


TASK = Dissimilarity
