"""Letting participants in: one sitting each, within the quota, on the next free order."""

from datetime import timedelta
from itertools import count
from typing import Literal

from sqlalchemy import ColumnElement, and_, func, or_, select

from evalapp.errors import EvalappError
from evalapp.studies.catalogue import contents, lock
from evalapp.studies.plans import make_plan
from evalapp.studies.tables import Sitting, Study, db, new_id, new_token, new_withdrawal_code, now

Refusal = Literal["draft", "paused", "closed", "full", "busy"]

INCLUDED = and_(
    Sitting.simulated.is_(False),
    Sitting.excluded_by_rule.is_(None),
    Sitting.excluded_by_hand.is_(None),
)


class NotAdmitted(EvalappError):
    """The study takes nobody now. `busy` means that its last places are held but not yet filled."""

    def __init__(self, why: Refusal) -> None:
        super().__init__(f"the study is {why}")
        self.why = why


def find_sitting(study: Study, identifier: str) -> Sitting | None:
    return db.session.scalar(select(Sitting).filter_by(study_id=study.id, identifier=identifier))


def admit(
    study: Study,
    *,
    identifier: str | None = None,
    key: str | None = None,
    recruitment: dict[str, str] | None = None,
) -> Sitting:
    """Begin a real sitting, unless the person (`identifier`) or else their browser (`key`) has one.

    Raises NotAdmitted.
    """
    lock(study)
    key = key or new_token()
    same = Sitting.identifier == identifier if identifier else Sitting.key == key
    try:
        sitting = db.session.scalar(select(Sitting).where(Sitting.study_id == study.id, same))
        if sitting is None:
            sitting = new_sitting(study, next_slot(study))
            sitting.identifier, sitting.key = identifier, key
            sitting.recruitment = recruitment or {}
            db.session.add(sitting)
    except NotAdmitted:
        db.session.rollback()
        raise
    db.session.commit()
    return sitting


def admit_simulated(study: Study) -> Sitting:
    """Begin a simulated sitting. These go through the orders apart, and use no quota."""
    lock(study)
    earlier = select(func.count(Sitting.id)).filter_by(study_id=study.id, simulated=True)
    sitting = new_sitting(study, db.session.scalar(earlier) or 0, simulated=True)
    db.session.add(sitting)
    db.session.commit()
    return sitting


def next_slot(study: Study) -> int:
    """The first order that no finished or live sitting holds. Raises NotAdmitted."""
    if study.state != "open":
        raise NotAdmitted(study.state)
    query = select(Sitting.slot, Sitting.state).where(Sitting.study_id == study.id, _holds(study))
    holders = db.session.execute(query).all()
    quota = contents(study).definition.quota
    if quota and len(holders) >= quota:
        finished = sum(state == "finished" for _, state in holders)
        raise NotAdmitted("full" if finished >= quota else "busy")
    held = {slot for slot, _ in holders}
    return next(slot for slot in count() if slot not in held)


def is_live(study: Study) -> ColumnElement[bool]:
    """True of the study's sittings that are under way and not abandoned."""
    patience = timedelta(minutes=contents(study).definition.abandoned_after_minutes)
    return and_(Sitting.state == "started", Sitting.active_at > now() - patience)


def _holds(study: Study) -> ColumnElement[bool]:
    return and_(INCLUDED, or_(Sitting.state == "finished", is_live(study)))


def new_sitting(
    study: Study, slot: int, *, simulated: bool = False, sitting_id: str = ""
) -> Sitting:
    """A sitting with its whole plan, not yet stored."""
    sitting_id = sitting_id or new_id()
    plan = make_plan(contents(study), slot, sitting_id)
    return Sitting(
        id=sitting_id,
        study_id=study.id,
        key=new_token(),
        withdrawal_code=new_withdrawal_code(),
        simulated=simulated,
        slot=slot,
        position=0,
        state="started",
        failed_catches=0,
        started_at=now(),
        plan=[page.model_dump(mode="json", exclude_defaults=True) for page in plan],
    )
