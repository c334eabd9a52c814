"""What a method's simulated listener may know of a page: only what a browser is sent.

A method's `listener` module has `answer(view, ear)`, which returns what the page would submit.
"""

from random import Random
from typing import Protocol


class Ear(Protocol):
    """One simulated listener on one page."""

    slots: list[str]  # the letters of the page's sounds, without the target
    has_target: bool
    random: Random

    def distance(self, slot: str, other: str = "target") -> float:
        """How unlike two of the page's sounds seem: a metric plus noise.

        Near 0 for the same sound and near 1 for very different ones. On a page without a target,
        the distance to "target" is a quality of the sound alone, on the same scale.
        """
        ...
