"""Letting participants in: one sitting each, within the quota, on the next free order."""

from collections.abc import Callable
from datetime import timedelta
from itertools import count, filterfalse
from typing import Literal

from sqlalchemy import ColumnElement, Text, and_, cast, func, or_, select

from evalapp.errors import EvalappError
from evalapp.sittings.marks import is_marked
from evalapp.sittings.plans import make_plan
from evalapp.storage.group_commit import committed
from evalapp.storage.tables import Sitting, Study, db, new_id, new_token, new_withdrawal_code, now
from evalapp.studies.catalogue import contents, lock

Refusal = Literal["draft", "paused", "closed", "full", "busy", "withdrawn"]

INCLUDED = and_(
    Sitting.simulated.is_(False),
    Sitting.excluded_by_rule.is_(None),
    Sitting.excluded_by_hand.is_(None),
)


class NotAdmitted(EvalappError):
    """The study takes nobody now, or with `withdrawn` not this person again.

    `busy` means that its last places are held but not yet filled.
    """

    def __init__(self, why: Refusal) -> None:
        super().__init__(f"not admitted: {why}")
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

    def choose(study: Study) -> Sitting:
        sitting = find_sitting(study, identifier) if identifier else _by_key(study, key)
        if sitting is None:
            require_room(study, identifier)
            sitting = new_sitting(study, next_slot(study))
            sitting.identifier, sitting.recruitment = identifier, recruitment or {}
            _add(sitting, key)
        return sitting

    return _in_turn(study.id, choose)


def admit_simulated(study: Study, key: str | None = None) -> Sitting:
    """Begin a simulated sitting, unless `key` has one. These have their own orders and no quota."""

    def choose(study: Study) -> Sitting:
        sitting = _by_key(study, key)
        if sitting is None:
            earlier = select(func.count()).select_from(Sitting)
            slot = db.session.scalar(earlier.filter_by(study_id=study.id, simulated=True))
            sitting = new_sitting(study, slot or 0, simulated=True)
            _add(sitting, key)
        return sitting

    return _in_turn(study.id, choose)


def _in_turn(study_id: str, choose: Callable[[Study], Sitting]) -> Sitting:
    """Store the sitting that is chosen while nobody else, in any process, can be admitted."""

    def write() -> str:
        study = db.session.get(Study, study_id)
        if study is None:
            raise NotAdmitted("closed")
        lock(study)
        return choose(study).id

    sitting = db.session.get(Sitting, committed(write))
    if sitting is None:  # the study was changed or deleted this moment
        raise NotAdmitted("paused")
    return sitting


def _by_key(study: Study, key: str | None) -> Sitting | None:
    return db.session.scalar(select(Sitting).filter_by(study_id=study.id, key=key)) if key else None


def _add(sitting: Sitting, key: str | None) -> None:
    if key and not db.session.scalar(select(Sitting.id).filter_by(key=key)):  # in another study
        sitting.key = key
    db.session.add(sitting)


def require_room(study: Study, identifier: str | None = None) -> None:
    """Raise NotAdmitted if this person, or anyone, could not begin a sitting now."""
    if identifier and is_marked(study.id, "person", identifier):
        raise NotAdmitted("withdrawn")
    if study.state != "open":
        raise NotAdmitted(study.state)
    definition = contents(study).definition
    if definition.quota:
        states = select(Sitting.state, func.count()).where(_holds(study)).group_by(Sitting.state)
        holders = dict(db.session.execute(states).all())
        if holders.get("finished", 0) >= definition.quota:
            raise NotAdmitted("full")
        # Prolific holds places itself, and refills one without telling us that it was given up.
        if definition.entry != "prolific" and sum(holders.values()) >= definition.quota:
            raise NotAdmitted("busy")


def next_slot(study: Study) -> int:
    """The first order that no finished or live sitting holds."""
    # As one string, since thousands of rows would take far longer to fetch.
    slots = select(func.aggregate_strings(cast(Sitting.slot, Text), " ")).where(_holds(study))
    held = set(map(int, (db.session.scalar(slots) or "").split()))
    return next(filterfalse(held.__contains__, count()))


def is_live(study: Study) -> ColumnElement[bool]:
    """True of the study's sittings that are under way and not abandoned."""
    patience = timedelta(minutes=contents(study).definition.abandoned_after_minutes)
    return and_(Sitting.state == "started", Sitting.active_at > now() - patience)


def _holds(study: Study) -> ColumnElement[bool]:
    counts = or_(Sitting.state == "finished", is_live(study))
    return and_(Sitting.study_id == study.id, INCLUDED, counts)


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
        active_at=now(),
        plan=[page.model_dump(mode="json", exclude_defaults=True) for page in plan],
    )
