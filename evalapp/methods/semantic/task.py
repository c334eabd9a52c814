from typing import ClassVar, Literal

from pydantic import Field

from evalapp.methods.scales import Scale, ScaleTask

GOOD_BAD = Scale(name="good-bad", low="Good", high="Bad", points=6, good="low")


class Semantic(ScaleTask):
    """Rate one sound at a time on bipolar scales, with or without a target."""

    label: ClassVar[str] = "Semantic differential"

    kind: Literal["semantic"] = "semantic"
    scales: list[Scale] = Field(
        [GOOD_BAD], min_length=1, max_length=50, description="By default, six points, Good to Bad."
    )
    comments: Literal["none", "typed", "spoken"] = Field(
        "typed", description="Invite a comment on each page; `spoken` also allows recording one."
    )


TASK = Semantic
