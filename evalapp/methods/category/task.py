from typing import ClassVar, Literal

from pydantic import Field

from evalapp.methods.base import Item
from evalapp.methods.scales import Scale, ScaleTask, rated_items
from matcher.sets.manifest import Trial

QUALITY = Scale(name="quality", labels=["Bad", "Poor", "Fair", "Good", "Excellent"], good="high")


class Category(ScaleTask):
    """Rate sounds on labelled steps, one to a page or a trial's all together."""

    label: ClassVar[str] = "Category rating (MOS, Likert)"

    kind: Literal["category"] = "category"
    scales: list[Scale] = Field(
        [QUALITY], min_length=1, max_length=50, description="By default, Bad to Excellent in five."
    )
    show_target: bool = Field(False, description="Offer the target too, where a trial has one.")
    together: bool = Field(False, description="Show all of a trial's sounds on one page.")

    def items(self, trial: Trial) -> list[Item]:
        return rated_items(trial, together=self.together)


TASK = Category
