from typing import Any, ClassVar, Literal

from evalapp.methods.base import Commented, Item, Row, Task, require_sounds, require_target
from evalapp.methods.page import REFERENCE, Answer, AnswerError, Page
from matcher.sets.manifest import Trial


class Ranked(Commented):
    order: list[str]  # slots, most similar first


class Ranking(Task):
    """Rank 2 to 12 sounds by their similarity to a target."""

    label: ClassVar[str] = "Similarity ranking"
    score: ClassVar[str] = "rank"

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
        return [
            {"stimulus": sound.name, "rank": answer["order"].index(slot) + 1}
            for slot, sound in page.slots.items()
        ]


TASK = Ranking
