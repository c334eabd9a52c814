"""How a study's sittings stand, what they said, and whom to pay. Needs an app context."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from statistics import median
from typing import Any, NamedTuple, TextIO

from sqlalchemy import ColumnElement, and_, case, delete, func, or_, select

from evalapp.console.wording import counted
from evalapp.errors import EvalappError
from evalapp.methods.page import Page
from evalapp.sittings.admission import is_live
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import (
    HAS_COMMENT,
    Answer,
    AnyQuery,
    Invitation,
    Recording,
    Sitting,
    Study,
    db,
)
from evalapp.studies.catalogue import contents
from matcher.common.tables import write_csv

STATUSES = {
    "finished": "Finished",
    "under_way": "Under way",
    "dropped_out": "Dropped out",
    "screened_out": "Screened out",
    "no_consent": "No consent",
}
FILTERS = STATUSES | {"excluded": "Excluded", "simulated": "Simulated"}
TIMED = 200  # the latest finished sittings, of which the median time is taken
LONGEST_REASON = 500

IS_EXCLUDED = or_(Sitting.excluded_by_rule.is_not(None), Sitting.excluded_by_hand.is_not(None))


class Comment(NamedTuple):
    sitting: Sitting
    position: int
    part: str
    trial: str | None
    stimuli: list[str]  # as the participant knew them: "A: match3"
    text: str
    is_spoken: bool


def status_column(study: Study) -> ColumnElement[str]:
    started = Sitting.state == "started"
    return case((is_live(study), "under_way"), (started, "dropped_out"), else_=Sitting.state)


def tally(study: Study) -> Counter[str]:
    """Real sittings by the keys of FILTERS, with `started` for all and `included` for the quota."""
    kinds = select(
        Sitting.simulated, status_column(study).label("status"), IS_EXCLUDED.label("excluded")
    )
    columns = kinds.filter_by(study_id=study.id).subquery().columns
    counts: Counter[str] = Counter()
    groups = select(columns.simulated, columns.status, columns.excluded, func.count())
    groups = groups.group_by(*columns)
    for simulated, status, excluded, count in db.session.execute(groups):
        keys = ["started", status, "excluded" * excluded]
        keys += ["included"] * (status == "finished" and not excluded)
        counts.update(dict.fromkeys(["simulated"] if simulated else filter(None, keys), count))
    return counts


def median_time(study: Study) -> timedelta | None:
    query = select(Sitting.started_at, Sitting.active_at).filter_by(
        study_id=study.id, simulated=False, state="finished"
    )
    rows = db.session.execute(query.order_by(Sitting.started_at.desc()).limit(TIMED))
    seconds = [(ended - started).total_seconds() for started, ended in rows]
    return timedelta(seconds=median(seconds)) if seconds else None


def listing(study: Study, only: str = "") -> AnyQuery:
    """Sittings and their statuses, latest first. `only` is a key of FILTERS, or all real ones."""
    query = select(Sitting, status_column(study))
    query = query.filter_by(study_id=study.id, simulated=only == "simulated")
    if only in STATUSES:
        query = query.where(status_column(study) == only)
    query = query.where(IS_EXCLUDED) if only == "excluded" else query
    return query.order_by(Sitting.started_at.desc())


def is_called(name: str) -> ColumnElement[bool]:
    """True of the sitting with this pseudonym or recruitment identifier."""
    name = name.strip()
    prefix = name.lower().removeprefix("simulated-").removeprefix("p")
    known_as = Sitting.identifier.in_([name, name.lower(), name.upper()])
    return or_(known_as, func.substr(Sitting.id, 1, 10) == prefix)


def find_participant(study: Study, name: str) -> Sitting:
    mine = select(Sitting).filter_by(study_id=study.id)
    if sitting := db.session.scalar(mine.where(is_called(name))):
        return sitting
    raise EvalappError(f"study {study.name!r} has no participant {name!r}")


def exclude(sitting: Sitting, reason: str) -> None:
    """Leave a sitting out of the results and the quota. Reports give the reason."""
    reason = " ".join(reason.split())
    if not 0 < len(reason) <= LONGEST_REASON:
        raise EvalappError(f"give a reason, in at most {LONGEST_REASON} characters")
    sitting.excluded_by_hand = reason
    db.session.commit()


def include(sitting: Sitting) -> None:
    """Undo `exclude`. What the study's own rules decided stands."""
    sitting.excluded_by_hand = None
    db.session.commit()


def delete_simulated(study: Study) -> None:
    db.session.execute(delete(Sitting).filter_by(study_id=study.id, simulated=True))
    db.session.commit()
    data_folder().discard_exports(study.id)


def what_goes_with(study: Study) -> str:
    ours = Sitting.study_id == study.id
    queries = {
        "sitting": select(func.count()).where(ours),
        "answer": select(func.count()).select_from(Answer).join(Sitting).where(ours),
        "recording": select(func.count()).select_from(Recording).join(Sitting).where(ours),
        "invitation": select(func.count()).where(Invitation.study_id == study.id),
    }
    counts = [counted(db.session.scalar(query) or 0, noun) for noun, query in queries.items()]
    return f"{', '.join(counts)} and the study's own copy of its sounds"


def commented(study: Study) -> AnyQuery:
    """The sitting and position of each real answer with a typed or spoken comment, latest first."""
    # As a subquery and not a join, so that the database starts from the index of comments.
    study_of = select(Sitting.study_id).filter_by(id=Answer.sitting_id, simulated=False)
    query = select(Answer.sitting_id, Answer.position).where(HAS_COMMENT[db.engine.name])
    query = query.where(study_of.scalar_subquery() == study.id)
    return query.order_by(Answer.stored_at.desc(), Answer.sitting_id.desc(), Answer.position.desc())


def read_comments(places: Sequence[Sequence[Any]]) -> list[Comment]:
    """The comments at some of the rows of `commented`."""
    wanted = [tuple(place) for place in places]
    there = (and_(Answer.sitting_id == each, Answer.position == at) for each, at in wanted)
    query = select(Sitting, Sitting.plan, Answer, Recording.media_type).join_from(Answer, Sitting)
    same = and_(Recording.sitting_id == Answer.sitting_id, Recording.position == Answer.position)
    query = query.outerjoin(Recording, same).where(or_(False, *there))
    comments = {}
    for sitting, plan, answer, media_type in db.session.execute(query):
        page = Page.model_validate(plan[answer.position])
        if page.role:  # a questionnaire may have a question called "comment"
            stimuli = [f"{slot}: {sound.name}" for slot, sound in page.slots.items()]
            text, is_spoken = answer.content["comment"], media_type is not None
            comment = Comment(
                sitting, answer.position, page.step, page.trial, stimuli, text, is_spoken
            )
            comments[sitting.id, answer.position] = comment
    return [comments[place] for place in wanted if place in comments]


def write_payments(study: Study, file: TextIO) -> None:
    """Write CSV of every real sitting: who it was, how it ended and how long it took."""
    codes = contents(study).definition.closing.model_dump()
    columns = ["participant", "identifier", "status", "started_utc", "minutes", "completion_code"]
    rows = (
        [
            sitting.participant,
            sitting.identifier,
            status,
            sitting.started_at.isoformat(" ", "seconds"),
            round((sitting.active_at - sitting.started_at).total_seconds() / 60, 1),
            codes.get(f"{status}_code"),
            sitting.excluded,
            sitting.recruitment.get("SESSION_ID"),
        ]
        for sitting, status in reversed(db.session.execute(listing(study)).all())
    )
    write_csv(file, [*columns, "excluded", "prolific_session"], rows)
