"""Choosing one of two sounds, which more than one method does."""

from typing import Any, Literal

from evalapp.methods.base import Commented
from evalapp.methods.hearing import Ear


class Chosen(Commented):
    choice: Literal["A", "B"] | None  # None is "undecided", where a method allows it


def simulated_choice(view: dict[str, Any], ear: Ear) -> dict[str, Any]:
    """The sound that seems closer to the target, or without one the better."""
    return {"choice": min(ear.slots, key=ear.distance)}
