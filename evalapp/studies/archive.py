"""A study with its sounds and answers in one file, and writing it. An archive is a zip file of:

    archive.json              a `Header`
    sittings.jsonl            an `ArchivedSitting` on each line, oldest first
    sounds/NAME.wav           the study's sounds, each named after its content
    recordings/ID-POSITION    spoken comments

No member is ever unpacked under a name that the archive chose. Sittings' cookie keys and the
tokens of links are left out.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from pydantic import Field, NaiveDatetime
from sqlalchemy import select

from evalapp.methods.page import Line, Name
from evalapp.sittings.answers import LONGEST_SECONDS, Listening
from evalapp.sittings.plans import MOST_PAGES
from evalapp.storage.folder import data_folder
from evalapp.storage.tables import (
    Answer,
    Invitation,
    Recording,
    Sitting,
    SittingState,
    Study,
    StudyMaterials,
    StudyState,
    db,
)
from evalapp.storage.wiping import batches
from evalapp.studies.catalogue import MOST_INVITATIONS, contents
from evalapp.studies.contents import Materials, Values
from evalapp.studies.definition import Definition
from evalapp.studies.withdrawal import withdrawn_sittings
from matcher.common.settings import Settings

FORMAT = 2
SUFFIX = ".evalapp.zip"
HEADER, SITTINGS = "archive.json", "sittings.jsonl"
AT_ONCE = 200  # sittings held in memory

Record = dict[str, Any]
Identifier = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Position = Annotated[int, Field(ge=0, le=MOST_PAGES)]


class AddedMetric(Settings):
    higher_is_closer: bool
    afterwards: bool = True  # real answers existed when it was added
    values: Values


class Header(Settings):
    format: Literal[1, 2]
    state: StudyState
    definition: Definition
    materials: Materials
    added_metrics: dict[Name, AddedMetric]
    invitations: list[Name] = Field(max_length=MOST_INVITATIONS)
    withdrawn: list[Identifier] = Field(max_length=100_000)


class ArchivedAnswer(Settings):
    position: Position
    content: dict[str, Any]
    listening: dict[Name, Listening]
    response_seconds: float = Field(ge=0, le=LONGEST_SECONDS)
    sample_rate: int | None = Field(ge=1, le=1_000_000)
    decibels: float | None = None
    stored_at: NaiveDatetime


class ArchivedRecording(Settings):
    position: Position
    media_type: str = Field(max_length=100, pattern=r"^(audio|video)/[ -~]+$")


class ArchivedSitting(Settings):
    id: Identifier
    withdrawal_code: str = Field(pattern=r"^[A-Z0-9]{12}$")
    identifier: Name | None
    recruitment: dict[Name, Name]
    simulated: bool
    slot: int = Field(ge=0, lt=2**31)
    position: Position
    state: SittingState
    failed_catches: Position
    excluded_by_rule: Line | None
    excluded_by_hand: Line | None
    started_at: NaiveDatetime
    active_at: NaiveDatetime
    plan: list[dict[str, Any]] = Field(min_length=1, max_length=MOST_PAGES)
    answers: list[ArchivedAnswer]
    recordings: list[ArchivedRecording]


SITTING_COLUMNS = [
    key for key in ArchivedSitting.model_fields if key not in ("answers", "recordings")
]


def sound_member(file: str) -> str:
    return f"sounds/{file}"


def recording_member(sitting_id: str, position: int) -> str:
    return f"recordings/{sitting_id}-{position}"


def write_archive(study: Study, path: str | PathLike[str]) -> int:
    """Write the study's archive, and return how many sittings it holds. It may be running."""
    count, spoken = 0, []
    with (
        data_folder().whole_file(Path(path)) as partial,
        ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as zipped,
    ):
        with zipped.open(SITTINGS, "w", force_zip64=True) as lines:
            for sitting in _sittings(study):
                lines.write(json.dumps(sitting, default=datetime.isoformat).encode() + b"\n")
                spoken += [(sitting["id"], each["position"]) for each in sitting["recordings"]]
                count += 1
        for sitting_id, position in spoken:
            query = select(Recording.audio).filter_by(sitting_id=sitting_id, position=position)
            # Empty if withdrawn this moment, which the header, written last, then says.
            audio = db.session.scalar(query) or b""
            zipped.writestr(recording_member(sitting_id, position), audio, ZIP_STORED)
        for file in sorted(contents(study).materials.files()):
            zipped.write(data_folder().sounds / file, sound_member(file), ZIP_STORED)
        zipped.writestr(HEADER, json.dumps(_header(study)))
    return count


def _header(study: Study) -> Record:
    labels = select(Invitation.label).filter_by(study_id=study.id).order_by(Invitation.label)
    return {
        "format": FORMAT,
        "state": study.state,
        "definition": study.definition,
        "materials": db.session.get_one(StudyMaterials, study.id).content,
        "added_metrics": study.added_metrics,
        "invitations": list(db.session.scalars(labels)),
        "withdrawn": sorted(withdrawn_sittings()),
    }


def _sittings(study: Study) -> Iterator[Record]:
    everyone = select(Sitting.id).filter_by(study_id=study.id)
    ids = db.session.scalars(everyone.order_by(Sitting.started_at, Sitting.id)).all()
    columns = select(*(getattr(Sitting, key) for key in SITTING_COLUMNS))
    for some in batches(ids, AT_ONCE):
        query = columns.where(Sitting.id.in_(some)).order_by(Sitting.started_at, Sitting.id)
        sittings = db.session.execute(query).mappings().all()
        answers = _by_sitting(Answer, ArchivedAnswer, some)
        recordings = _by_sitting(Recording, ArchivedRecording, some)
        for sitting in sittings:
            # Whatever was stored since the sitting's row was read is left for the next archive.
            key, position = sitting["id"], sitting["position"]
            yield dict(sitting) | {
                "answers": [each for each in answers[key] if each["position"] < position],
                "recordings": [each for each in recordings[key] if each["position"] < position],
            }


def _by_sitting(table: Any, shape: Any, ids: list[str]) -> dict[str, list[Record]]:
    keys = list(shape.model_fields)
    query = select(table.sitting_id, *(getattr(table, key) for key in keys))
    query = query.where(table.sitting_id.in_(ids)).order_by(table.sitting_id, table.position)
    found = defaultdict(list)
    for sitting_id, *values in db.session.execute(query):
        found[sitting_id].append(dict(zip(keys, values, strict=True)))
    return found
