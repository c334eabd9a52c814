from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from evalapp.methods.base import Commented, Ear, Item, Row, Task, require_sounds, require_target
from evalapp.methods.columns import Columns, Fault
from evalapp.methods.page import REFERENCE, Answer, AnswerError, Page
from matcher.sets.manifest import Trial

if TYPE_CHECKING:
    import pandas as pd


class Ranked(Commented):
    order: list[str]  # slots, most similar first


def _faults(rows: "pd.DataFrame") -> Iterator[Fault]:
    sounds = rows.groupby("trial")["stimulus"].transform("nunique")
    outside = (rows["rank"] < 1) | (rows["rank"] > sounds)
    yield outside, "rank {rank:g} is out of range: from 1 to the number of sounds in {trial!r}"


class Ranking(Task):
    """Rank 2 to 12 sounds by their similarity to a target."""

    label: ClassVar[str] = "Similarity ranking"
    columns: ClassVar[Columns] = Columns(
        {"rank": "The sound’s rank in its trial; 1 is most like the target."}, _faults
    )

    kind: Literal["ranking"] = "ranking"

    def items(self, trial: Trial) -> list[Item]:
        require_target(trial)
        require_sounds(trial, len(trial.stimuli), least=2)
        return [Item.of(trial, *trial.stimuli)]

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        ranked = Ranked.model_validate(submitted)
        if sorted(ranked.order) != list(page.slots):
            raise AnswerError("every sound must have a rank of its own")
        return ranked.model_dump()

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return page.slots[answer["order"][0]].name == REFERENCE

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        return [{"slot": slot, "rank": answer["order"].index(slot) + 1} for slot in page.slots]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        return {"order": sorted(ear.slots, key=ear.distance)}


TASK = Ranking
