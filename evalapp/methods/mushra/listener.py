from statistics import fmean
from typing import Any

from evalapp.methods.hearing import Ear

HEARINGS = 6  # people switch back and forth, or they would often miss the hidden reference


def answer(view: dict[str, Any], ear: Ear) -> dict[str, Any]:
    """The closest sound is taken for the hidden reference, and gets 100."""
    distances = {slot: fmean(ear.distance(slot) for _ in range(HEARINGS)) for slot in ear.slots}
    least = min(distances.values())
    return {"ratings": {s: max(round(100 * (1 - d + least)), 0) for s, d in distances.items()}}
