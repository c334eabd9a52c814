from functools import partial
from statistics import fmean
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalapp.errors import EvalappError
from evalapp.methods.base import MOST_SOUNDS, Ear, Item, Processor, Row, Scored, spectral_errors
from evalapp.methods.columns import Columns, outside
from evalapp.methods.page import REFERENCE, Answer, Labels, Page
from evalapp.methods.processing import low_pass
from evalapp.methods.reference import ReferenceTask, with_hidden_reference
from matcher.common.wording import counted
from matcher.sets.manifest import Trial

ANCHORS = {"anchor35": 3_500, "anchor70": 7_000}  # cut-offs in hertz
SAME_SOUND = 0.01  # relative spectral error: all that the filter took was 40 dB down
NAMED_TRIALS = 8  # in one warning
HEARINGS = 6  # people switch back and forth, or they would often miss the hidden reference


class Mushra(ReferenceTask):
    """Rate sounds from 0 to 100 against a reference, which is also hidden among them."""

    label: ClassVar[str] = "MUSHRA"
    columns: ClassVar[Columns] = Columns(
        {"rating": "From 0 (bad) to 100 (excellent)."}, outside(0, 100, "rating")
    )
    unused: ClassVar[frozenset[str]] = frozenset({"catch_trials"})  # every page is one already
    added: ClassVar[frozenset[str]] = frozenset({"screening", "labels", "reference_last"})

    kind: Literal["mushra"] = "mushra"
    practice: int = Field(1, ge=0, le=20, description="Unscored pages for training.")
    anchor35: bool = Field(True, description="Add the low anchor: the reference up to 3.5 kHz.")
    anchor70: bool = Field(True, description="Add the mid anchor: the reference up to 7 kHz.")
    strict: bool = Field(True, description="Keep to the standard's 12 sounds a page, not 26.")
    labels: Labels = Field(
        [],
        description="Names for equal bands of the scale, from 0. By default, Bad to Excellent.",
    )
    reference_last: bool = Field(
        False, description="Without `shuffle_sounds`, put the hidden reference last, not first."
    )
    screening: Literal["auto", "standard", "none"] = Field(
        "auto",
        description="Post-screening. `auto` applies the standard's rule unless that would leave "
        "out over half of the listeners.",
    )

    def processors(self) -> dict[str, Processor]:
        wanted = (name for name in ANCHORS if getattr(self, name))
        return {name: partial(low_pass, cutoff=ANCHORS[name]) for name in wanted}

    def items(self, trial: Trial) -> list[Item]:
        stimuli = [s for s in trial.stimuli if s.name.casefold() != REFERENCE]
        item = with_hidden_reference(trial, *stimuli)
        if any(s.file != trial.target for s in trial.stimuli if s not in stimuli):
            raise EvalappError(
                f"trial {trial.name!r}: the stimulus named {REFERENCE!r} is not the target; "
                "rename it, since that is the hidden reference's name"
            )
        if self.strict and len(item.sounds) > MOST_SOUNDS:
            raise EvalappError(
                f"trial {trial.name!r} has {len(item.sounds)} sounds with the hidden reference and "
                f"anchors, and MUSHRA allows {MOST_SOUNDS}; use fewer, or turn `strict` off"
            )
        return [item.require_sounds(2)]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        moved = self.reference_last and not self.shuffle_sounds
        return super().arrange(item, [*order[1:], order[0]] if moved else order, turn)

    def warnings(self, trials: list[Trial]) -> list[str]:
        found = []
        for anchor, cutoff in ANCHORS.items():
            dull = [t.name for t in trials if spectral_errors(t).get(anchor, 1) < SAME_SOUND]
            if dull:
                names = ", ".join(dull[:NAMED_TRIALS]) + ", …" * (len(dull) > NAMED_TRIALS)
                found.append(
                    f"{anchor} may sound like the reference, which has next to nothing above "
                    f"{cutoff / 1000:g} kHz, in {len(dull)} of {counted(len(trials), 'trial')}: "
                    f"{names}"
                )
        return found

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Scored.checked(submitted, page)

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        return [{"slot": slot, "rating": answer["ratings"][slot]} for slot in page.slots]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """The closest sound is taken for the hidden reference, and gets 100."""
        distances = {slot: fmean(ear.distance(slot) for _ in range(HEARINGS)) for slot in ear.slots}
        least = min(distances.values())
        return {"ratings": {s: max(round(100 * (1 - d + least)), 0) for s, d in distances.items()}}


TASK = Mushra
