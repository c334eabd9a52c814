"""Rating sounds on scales of numbered points, which more than one method does."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evalapp.methods.base import Commented, Ear, Item, OptionalTarget, Row
from evalapp.methods.columns import Columns, Faults, Rows
from evalapp.methods.page import Answer, AnswerError, Line, Name, Page
from matcher.common.settings import Settings
from matcher.sets.manifest import Trial


class Scale(Settings):
    """Points numbered from 1 at the low end, named by two poles or by a label for each."""

    name: Name = Field(description="Names the scale in results.")
    question: Line = Field("", description="Shown above the scale.")
    low: Line = Field("", description="The pole at point 1.")
    high: Line = Field("", description="The pole at the last point.")
    labels: list[Line] = Field([], description="A label for every point, from point 1.")
    points: int = Field(7, ge=2, le=101, description="By default, as many as there are labels.")
    good: Literal["low", "high"] | None = Field(
        None, description="The end that means good or close to the target, if either does."
    )

    @model_validator(mode="before")
    @classmethod
    def _count_labels(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("labels"), list) and given["labels"]:
            return {"points": len(given["labels"])} | given
        return given

    @model_validator(mode="after")
    def _is_labelled(self) -> Self:
        if self.labels and len(self.labels) != self.points:
            raise ValueError(f"has {self.points} points but {len(self.labels)} labels")
        if not self.labels and not (self.low and self.high):
            raise ValueError("needs both `low` and `high`, or `labels`")
        return self

    def badness(self, rating: int) -> float:
        """0 at the good end and 1 at the other."""
        share = (rating - 1) / (self.points - 1)
        return 1 - share if self.good == "high" else share


class Rated(Commented):
    ratings: dict[str, list[int]]  # for each slot, the place chosen on each scale as shown, from 1


def _faults(rows: Rows) -> Faults:
    beyond = (rows["rating"] > rows["points"]) | (rows["points"].notna() & (rows["rating"] < 1))
    yield beyond, "rating {rating:g} is out of range: the scale runs from 1 to {points:g}"
    unknown = ~rows["good_end"].isin(["", "low", "high", "neither"])
    yield unknown, "good_end is {good_end!r}; write low, high or neither"
    first = rows["good_end"].where(rows["good_end"] != "").groupby(rows["scale"])
    other = (rows["good_end"] != "") & (rows["good_end"] != first.transform("first"))
    yield other, "good_end is {good_end!r}, unlike in earlier rows of the scale {scale!r}"


RATINGS = Columns(
    {"rating": "The point chosen, counted from the scale’s low end."},
    _faults,
    texts={
        "scale": "The name of the scale.",
        "good_end": "The end of the scale that means good or close: low, high or neither.",
    },
    extras={
        "points": "How many points the scale has.",
        "flipped": "1 if the scale was mirrored on screen. The rating is stored unmirrored.",
    },
    defaults={"scale": "rating", "good_end": ""},
    judged=("trial", "stimulus", "scale"),
)


class ScaleTask(OptionalTarget):
    """A task whose every sound is rated on every scale."""

    columns: ClassVar[Columns] = RATINGS

    scales: list[Scale] = Field(min_length=1, max_length=50, description="The scales, in order.")
    show_target: bool = Field(True, description="Offer the target too, where a trial has one.")
    flip_poles: bool = Field(False, description="Mirror each scale in every other sitting.")

    @model_validator(mode="after")
    def _scales_fit(self) -> Self:
        if len({scale.name for scale in self.scales}) < len(self.scales):
            raise ValueError("two scales have the same name")
        if self.catch_trials and not any(scale.good for scale in self.scales):
            raise ValueError("catch trials need a scale with a `good` end")
        return self

    @property
    def standard_scales(self) -> bool:
        """Whether the scales are the method's own, whose words are translated."""
        return self.scales == type(self).model_fields["scales"].default

    def items(self, trial: Trial) -> list[Item]:
        return rated_items(trial, together=False)

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        # Neighbouring scales flip in different sittings, so that no side is always the good one.
        flipped = [self.flip_poles and (turn + i) % 2 == 1 for i in range(len(self.scales))]
        return super().arrange(item, order, turn) | {"extra": {"flipped": flipped}}

    def view(self, page: Page) -> dict[str, Any]:
        shown = zip(self.scales, page.extra["flipped"], strict=True)
        return {"scales": [_as_shown(scale, flipped) for scale, flipped in shown]}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        rated = Rated.model_validate(submitted)
        counts = {slot: len(places) for slot, places in rated.ratings.items()}
        if counts != dict.fromkeys(page.slots, len(self.scales)):
            raise AnswerError("every sound must be rated on every scale")
        ratings = {
            slot: list(map(_rating, self.scales, places, page.extra["flipped"]))
            for slot, places in rated.ratings.items()
        }
        return rated.model_dump() | {"ratings": ratings}

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        """The hidden target must be in the better half of every scale that has one."""
        ratings = zip(self.scales, answer["ratings"][page.hidden], strict=True)
        return all(scale.badness(rating) < 0.5 for scale, rating in ratings if scale.good)

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        return [
            {"slot": slot, "scale": scale.name, "rating": rating, "flipped": flipped}
            | {"points": scale.points, "good_end": scale.good or "neither"}
            for slot in page.slots
            for scale, rating, flipped in zip(
                self.scales, answer["ratings"][slot], page.extra["flipped"], strict=True
            )
        ]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """Close sounds go to a scale's good end. A scale without one is answered at random."""

        def place(slot: str, scale: dict[str, Any]) -> int:
            badness = ear.distance(slot) if scale["good"] else ear.random.random()
            steps = round(min(max(badness, 0), 1) * (scale["points"] - 1))
            return scale["points"] - steps if scale["good"] == "right" else 1 + steps

        return {"ratings": {slot: [place(slot, s) for s in view["scales"]] for slot in ear.slots}}


def rated_items(trial: Trial, *, together: bool) -> list[Item]:
    """One page for all of a trial's sounds, or a page for each."""
    if together:
        return [Item.of(trial, *trial.stimuli).require_sounds(1)]
    return [Item.of(trial, stimulus) for stimulus in trial.stimuli]


def _as_shown(scale: Scale, flipped: bool) -> dict[str, Any]:
    way = -1 if flipped else 1
    left, right = (scale.low, scale.high)[::way]
    sides = dict(zip(("low", "high")[::way], ("left", "right"), strict=True))
    return {
        "question": scale.question,
        "left": left,
        "right": right,
        "labels": scale.labels[::way],
        "points": scale.points,
        "good": sides[scale.good] if scale.good else None,
    }


def _rating(scale: Scale, place: int, flipped: bool) -> int:
    """A place on the screen as a point of the scale, which always runs from its low end."""
    if not 1 <= place <= scale.points:
        raise AnswerError(f"a rating must be from 1 to {scale.points}")
    return scale.points + 1 - place if flipped else place
