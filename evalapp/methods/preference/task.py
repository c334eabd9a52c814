from itertools import combinations
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.base import Chosen, Commented, Ear, Item, OptionalTarget, Row, spectral_errors
from evalapp.methods.columns import Columns, Faults, Rows, outside
from evalapp.methods.page import Answer, Line, Name, Page
from matcher.common.errors import suggest
from matcher.sets.manifest import Trial

TIE = 0.5
BEST = 3  # of the comparison scale, ITU-T P.800
GRADE_STEP = 0.1  # the difference that a simulated listener calls one grade


class Compared(Commented):
    grade: int = Field(ge=-BEST, le=BEST)  # how much better B is than A


def _faults(rows: Rows) -> Faults:
    yield ~rows["preferred"].isin([0, TIE, 1]), "preferred must be 1 or 0, or 0.5 for a tie"
    yield from outside(-BEST, BEST, "grade")(rows)
    yield rows["stimulus"] == rows["opponent"], "{stimulus!r} is its own opponent"
    ordered = rows["stimulus"] < rows["opponent"]
    pair = [rows["stimulus"].where(side, rows["opponent"]) for side in (ordered, ~ordered)]
    answers = [rows["participant"], rows["trial"], rows["role"], *pair]
    unpaired = (ordered.groupby(answers).transform("mean") != 0.5) | (
        rows["preferred"].groupby(answers).transform("mean") != 0.5
    )
    yield unpaired, "a choice needs two rows, one preferred: for {stimulus!r} and {opponent!r}"


class Preference(OptionalTarget):
    """Choose one sound from each pair of a trial's stimuli."""

    label: ClassVar[str] = "Paired preference"
    columns: ClassVar[Columns] = Columns(
        {"preferred": "1 if this stimulus was chosen over its opponent, 0 if not, 0.5 for a tie."},
        _faults,
        texts={"opponent": "The other stimulus of the pair, which has a row of its own."},
        extras={"grade": "In a graded part: how much better it was than its opponent, -3 to 3."},
        judged=("trial", "stimulus", "opponent"),
    )
    same_in_pool: ClassVar[tuple[str, ...]] = ("graded",)
    added: ClassVar[frozenset[str]] = frozenset({"tie", "graded"})

    kind: Literal["preference"] = "preference"
    question: Line = Field(
        "", description="By default: which is more like the target, or without one, preferred."
    )
    show_target: bool = Field(True, description="Offer the target too, where a trial has one.")
    baseline: Name | None = Field(
        None, description="Pair this stimulus with each other one. By default, all pairs are heard."
    )
    tie: bool = Field(False, description="Offer a third answer: no preference.")
    graded: bool = Field(
        False, description="Ask by how much, in seven steps (comparison rating, or CMOS)."
    )

    def items(self, trial: Trial) -> list[Item]:
        names = [sound.name for sound in Item.of(trial, *trial.stimuli).require_sounds(2).sounds]
        if self.baseline and self.baseline not in names:
            hint = suggest(self.baseline, names)
            raise EvalappError(f"trial {trial.name!r} has no stimulus {self.baseline!r}; {hint}")
        pairs = combinations(trial.stimuli, 2)
        return [Item.of(trial, a, b) for a, b in pairs if self.baseline in (None, a.name, b.name)]

    def catch(self, item: Item, trial: Trial) -> Item:
        """The hidden target against the trial's furthest stimulus, the easiest pair there is."""
        errors = spectral_errors(trial)
        *_, other, furthest = sorted(trial.stimuli, key=lambda s: errors.get(s.name, 0))
        return super().catch(Item.of(trial, other, furthest), trial)

    def view(self, page: Page) -> dict[str, Any]:
        return {"tie": self.tie, "graded": self.graded}

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        if self.graded:
            return Compared.model_validate(submitted).model_dump()
        return Chosen.checked(submitted, may_be_undecided=self.tie)

    def _leads(self, answer: Answer) -> dict[str, int]:
        """By how much each sound was better than the other."""
        lead = answer["grade"] if self.graded else {"A": -1, None: 0, "B": 1}[answer["choice"]]
        return {"A": -lead, "B": lead}

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return self._leads(answer)[page.hidden] > 0

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        leads = self._leads(answer).items()
        return [
            {"slot": slot, "opponent": other.name, "preferred": int(lead > 0) if lead else TIE}
            | ({"grade": lead} if self.graded else {})
            for (slot, lead), other in zip(leads, page.sounds[::-1], strict=True)
        ]

    def score_of(self, row: Row) -> float:
        return row["grade" if self.graded else "preferred"]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """The sound that seems closer to the target, or without one the better."""
        lead = ear.distance("A") - ear.distance("B")
        grade = min(max(round(lead / GRADE_STEP), -BEST), BEST)
        if view["graded"]:
            return {"grade": grade}
        return {"choice": None if view["tie"] and not grade else "AB"[lead > 0]}


TASK = Preference
