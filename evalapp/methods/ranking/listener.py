from typing import Any

from evalapp.methods.hearing import Ear


def answer(view: dict[str, Any], ear: Ear) -> dict[str, Any]:
    return {"order": sorted(ear.slots, key=ear.distance)}
