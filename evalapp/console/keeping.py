"""Duplicating and deleting a study, for the console and the command line. Needs an app context."""

from sqlalchemy import func, select

from evalapp.console.exports import discard_exports
from evalapp.console.wording import counted
from evalapp.storage.engines import empty_log
from evalapp.storage.tables import Answer, Invitation, Recording, Sitting, Study, db
from evalapp.studies import catalogue
from evalapp.studies.contents import Contents
from evalapp.studies.definition import Definition
from matcher.common.settings import check_settings


def duplicate_study(study: Study, name: str) -> Study:
    """A draft with the same settings, sounds and added metrics, and no sittings."""
    original = catalogue.contents(study)
    definition = check_settings(original.definition.model_dump() | {"name": name}, Definition)
    copy = catalogue.add_study(Contents(definition, original.materials))
    copy.added_metrics = study.added_metrics
    db.session.commit()
    return copy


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


def delete_study(study: Study) -> None:
    """Delete a study and every trace of its answers, short of backups and archives."""
    catalogue.delete_study(study)
    db.session.commit()
    discard_exports(study)
    empty_log(db.engine)
