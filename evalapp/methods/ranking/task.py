from typing import Any, ClassVar, Literal

from evalapp.methods.base import MOST_SOUNDS, Commented, Ear, Item, Row, Task, require_target
from evalapp.methods.columns import Columns, Faults, Rows
from evalapp.methods.page import Answer, AnswerError, Page
from matcher.sets.manifest import Trial


class Ranked(Commented):
    order: list[str]  # slots, most similar first


def _faults(rows: Rows) -> Faults:
    sounds = rows.groupby("trial")["stimulus"].transform("nunique")
    beyond = (rows["rank"] < 1) | (rows["rank"] > sounds)
    yield beyond, "rank {rank:g} is out of range: from 1 to the number of sounds in {trial!r}"


class Ranking(Task):
    """Rank 2 to 12 sounds by their similarity to a target."""

    label: ClassVar[str] = "Similarity ranking"
    columns: ClassVar[Columns] = Columns(
        {"rank": "The sound’s rank in its trial; 1 is most like the target."}, _faults
    )

    kind: Literal["ranking"] = "ranking"

    def items(self, trial: Trial) -> list[Item]:
        require_target(trial)
        return [Item.of(trial, *trial.stimuli).require_sounds(2, MOST_SOUNDS)]

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        ranked = Ranked.model_validate(submitted)
        if sorted(ranked.order) != list(page.slots):
            raise AnswerError("every sound must have a rank of its own")
        return ranked.model_dump()

    def passes_catch(self, page: Page, answer: Answer) -> bool:
        return answer["order"][0] == page.hidden

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        return [{"slot": slot, "rank": answer["order"].index(slot) + 1} for slot in page.slots]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        return {"order": sorted(ear.slots, key=ear.distance)}


TASK = Ranking
