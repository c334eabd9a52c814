"""Reading a sitting's plan a page at a time, at a cost that does not grow with its length."""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from evalapp.errors import EvalappError
from evalapp.methods.page import Page
from evalapp.storage.tables import Sitting, db

STRETCH = 64  # pages cached together; a plan of 2,000 takes 10 ms to load, and is 1 MB
CACHED_STRETCHES = 2048


class SittingGone(EvalappError):
    """The sitting was withdrawn while a request was using it."""


def page_count(sitting: Sitting) -> int:
    if _in_hand(sitting):
        return len(sitting.plan)
    return _stretch(sitting.id, sitting.position // STRETCH)[0]


def page_at(sitting: Sitting, position: int) -> Page:
    if _in_hand(sitting):
        return Page.model_validate(sitting.plan[position])
    number, place = divmod(position, STRETCH)
    page = Page.model_validate_json(_stretch(sitting.id, number)[1][place])
    if page.pending and position <= sitting.position:  # settled since it was cached
        return Page.model_validate(_read(Sitting.plan[position], sitting.id))
    return page


def whole_plan(sitting: Sitting) -> list[dict[str, Any]]:
    return sitting.plan if _in_hand(sitting) else _read(Sitting.plan, sitting.id)


def upcoming(sitting: Sitting, position: int) -> int | None:
    """The page likeliest to follow, which a browser may load ahead."""
    for later in range(position + 1, page_count(sitting)):
        page = page_at(sitting, later)
        if not page.retry:
            return None if page.pending else later
    return None


def _in_hand(sitting: Sitting) -> bool:
    """Whether the plan is loaded already, as a preview's always is."""
    return "plan" in vars(sitting)


@lru_cache(maxsize=CACHED_STRETCHES)
def _stretch(sitting_id: str, number: int) -> tuple[int, Sequence[str]]:
    """The plan's length and some of its pages, as text since that takes the least memory."""
    plan = _read(Sitting.plan, sitting_id)
    return len(plan), [json.dumps(page) for page in plan[number * STRETCH :][:STRETCH]]


def _read(column: Any, sitting_id: str) -> Any:
    found = db.session.scalar(select(column).where(Sitting.id == sitting_id))
    if found is None:
        raise SittingGone("the sitting has been withdrawn")
    return found
