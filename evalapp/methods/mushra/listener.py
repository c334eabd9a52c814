from typing import Any

from evalapp.methods.hearing import Ear


def answer(view: dict[str, Any], ear: Ear) -> dict[str, Any]:
    """The closest sound is taken for the hidden reference, and gets 100."""
    distances = {slot: ear.distance(slot) for slot in ear.slots}
    least = min(distances.values())
    return {"ratings": {s: max(round(100 * (1 - d + least)), 0) for s, d in distances.items()}}
