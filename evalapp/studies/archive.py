"""Writing a study, with its sounds and answers, to one file. Needs an app context."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from os import PathLike
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

from sqlalchemy import select

from evalapp.storage.folder import data_folder
from evalapp.storage.tables import Answer, Invitation, Recording, Sitting, Study, db
from evalapp.studies import archive_format as layout
from evalapp.studies.catalogue import contents
from evalapp.studies.withdrawal import withdrawn_sittings
from matcher.common.files import whole_file

AT_ONCE = 200  # sittings held in memory

Record = dict[str, Any]


def write_archive(study: Study, path: str | PathLike[str]) -> int:
    """Write the study's archive, and return how many sittings it holds. It may be running."""
    count, spoken = 0, []
    with (
        whole_file(path) as partial,
        ZipFile(partial, "w", ZIP_DEFLATED, compresslevel=1) as zipped,
    ):
        with zipped.open(layout.SITTINGS, "w", force_zip64=True) as lines:
            for sitting in _sittings(study):
                lines.write(json.dumps(sitting, default=datetime.isoformat).encode() + b"\n")
                spoken += [(sitting["id"], each["position"]) for each in sitting["recordings"]]
                count += 1
        for sitting_id, position in spoken:
            query = select(Recording.audio).filter_by(sitting_id=sitting_id, position=position)
            # Empty if withdrawn this moment, which the header, written last, then says.
            audio = db.session.scalar(query) or b""
            zipped.writestr(layout.recording_member(sitting_id, position), audio, ZIP_STORED)
        for file in sorted(contents(study).materials.files()):
            zipped.write(data_folder().sounds / file, layout.sound_member(file), ZIP_STORED)
        zipped.writestr(layout.HEADER, json.dumps(_header(study)))
    return count


def _header(study: Study) -> Record:
    labels = select(Invitation.label).filter_by(study_id=study.id).order_by(Invitation.label)
    return {
        "format": layout.FORMAT,
        "state": study.state,
        "definition": study.definition,
        "materials": study.materials,
        "added_metrics": study.added_metrics,
        "invitations": list(db.session.scalars(labels)),
        "withdrawn": sorted(withdrawn_sittings()),
    }


def _sittings(study: Study) -> Iterator[Record]:
    everyone = select(Sitting.id).filter_by(study_id=study.id)
    ids = db.session.scalars(everyone.order_by(Sitting.started_at, Sitting.id)).all()
    columns = select(*(getattr(Sitting, key) for key in layout.SITTING_COLUMNS))
    for start in range(0, len(ids), AT_ONCE):
        some = list(ids[start : start + AT_ONCE])
        query = columns.where(Sitting.id.in_(some)).order_by(Sitting.started_at, Sitting.id)
        sittings = db.session.execute(query).mappings().all()
        answers = _by_sitting(Answer, layout.ArchivedAnswer, some)
        recordings = _by_sitting(Recording, layout.ArchivedRecording, some)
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
