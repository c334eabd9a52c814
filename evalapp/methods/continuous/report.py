from typing import ClassVar

from evalapp.reports.sections.conditions import Score
from evalapp.reports.sections.ratings import RatingsReport


class ContinuousReport(RatingsReport):
    title: ClassVar = "Continuous rating"
    procedure: ClassVar = "rated each sound on a slider from 0 to 100"
    score: ClassVar = Score("rating", 0, 100, 1)

    def task_sentences(self) -> list[str]:
        settings = self.part.design.settings
        if not settings:
            return []
        labels = settings["labels"] or ["Bad", "Poor", "Fair", "Good", "Excellent"]
        what = "ends" if len(labels) == 2 else "equal bands"
        return [
            f"They were asked “{settings['question']}”" if settings["question"] else "",
            f"The slider’s {what} were labelled {', '.join(labels)}.",
        ]


REPORT = ContinuousReport
