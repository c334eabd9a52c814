from typing import Any

from evalapp.methods.hearing import Ear


def answer(view: dict[str, Any], ear: Ear) -> dict[str, Any]:
    """The closer sound is taken for the reference. The other loses by how much further it is."""
    (near, reference), (far, other) = sorted((ear.distance(slot), slot) for slot in ear.slots)
    return {"ratings": {reference: 5.0, other: round(max(5 - 4 * (far - near), 1.0), 1)}}
