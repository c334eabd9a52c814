"""How a study's sittings stand, what they said, and whom to pay. Needs an app context."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from statistics import median
from typing import Any, NamedTuple, TextIO

from sqlalchemy import ColumnElement, and_, case, delete, func, or_, select

from evalapp.errors import EvalappError
from evalapp.methods.page import Page
from evalapp.sittings.admission import INCLUDED, NotAdmitted, is_live, require_room
from evalapp.sittings.exclusion import declined_consents
from evalapp.sittings.plans import group_of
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
from matcher.common.wording import counted

STATUSES = {
    "finished": "Finished",
    "under_way": "Under way",
    "dropped_out": "Dropped out",
    "screened_out": "Screened out",
    "no_consent": "No consent",
}
TIMED = 200  # the latest finished sittings, of which the median time is taken
LONGEST_REASON = 500
NARROW_BAND = 32_000  # a sample rate below this

IS_FINISHED = Sitting.state == "finished"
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
    """Nobody is under way in a closed study, since it takes no more answers."""
    started = Sitting.state == "started"
    if study.state == "closed":
        return case((started, "dropped_out"), else_=Sitting.state)
    return case((is_live(study), "under_way"), (started, "dropped_out"), else_=Sitting.state)


def statuses(study: Study) -> dict[str, str]:
    """The label of each status. Whoever a closing stopped did not choose to drop out."""
    return STATUSES | ({"dropped_out": "Unfinished"} if study.state == "closed" else {})


def standing(study: Study) -> str:
    """The study's state, or `full` if it is open and has met its quota."""
    quota = study.state == "open" and contents(study).definition.quota
    counted_in = select(func.count()).where(Sitting.study_id == study.id, INCLUDED, IS_FINISHED)
    return "full" if quota and (db.session.scalar(counted_in) or 0) >= quota else study.state


def is_held(study: Study) -> bool:
    """Whether newcomers are being turned away only because others are under way."""
    try:
        require_room(study)
    except NotAdmitted as refusal:
        return refusal.why == "busy"
    return False


def tally(study: Study) -> Counter[str]:
    """Real sittings by status and filter, with `started` for all and `included` for the quota."""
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
    """Sittings and their statuses, latest first. `only` picks a status or another filter."""
    query = select(Sitting, status_column(study))
    query = query.filter_by(study_id=study.id, simulated=only == "simulated")
    if only in STATUSES:
        query = query.where(status_column(study) == only)
    query = query.where(IS_EXCLUDED) if only == "excluded" else query
    return query.order_by(Sitting.started_at.desc())


def remarks(study: Study, shown: Sequence[Sitting]) -> dict[str, list[str]]:
    """By sitting, what its status and its reason for exclusion leave unsaid."""
    lowest = select(Answer.sitting_id, func.min(Answer.sample_rate)).group_by(Answer.sitting_id)
    rows = db.session.execute(lowest.where(Answer.sitting_id.in_([each.id for each in shown])))
    rates = {sitting_id: rate for sitting_id, rate in rows if rate and rate < NARROW_BAND}
    definition, declined = contents(study).definition, declined_consents(study)
    found: dict[str, list[str]] = {}
    for sitting in shown:
        said = found[sitting.id] = []
        if group := group_of(definition, sitting.slot):
            said.append(f"Group: {group}")
        for name in declined.get(sitting.id, []):
            if repr(name) not in (sitting.excluded or ""):
                said.append(f"Did not consent to {name!r}")
        if rate := rates.get(sitting.id):
            said.append(f"Narrow band: played at {rate / 1000:g} kHz, as by a headset in call mode")
    return found


def called(study: Study, name: str, *, partly: bool = False) -> list[str]:
    """The ids of sittings with this pseudonym or identifier, in any case, spacing or accents."""
    sought, found = _folded(name), []
    pseudonym = sought.removeprefix("simulated-").removeprefix("p")
    everyone = select(Sitting.id, Sitting.identifier).filter_by(study_id=study.id)
    for sitting_id, identifier in db.session.execute(everyone):
        known_as = _folded(identifier or "")
        is_near = sought in known_as or (len(pseudonym) > 3 and sitting_id.startswith(pseudonym))
        if sought and (sought == known_as or pseudonym == sitting_id[:10] or (partly and is_near)):
            found.append(sitting_id)
    return found


def _folded(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.upper().casefold())
    return "".join(c for c in letters if not (c.isspace() or unicodedata.combining(c)))


def find_participant(study: Study, name: str) -> Sitting:
    found = [db.session.get_one(Sitting, each) for each in called(study, name)]
    found = [each for each in found if each.identifier == name] or found
    if len(found) == 1:
        return found[0]
    if found:
        choices = " or ".join(f"{each.participant} ({each.identifier})" for each in found)
        raise EvalappError(f"{name!r} could be {choices}; give the pseudonym")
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
