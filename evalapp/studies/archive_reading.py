"""Opening an archive, and checking the whole of it before anything is stored."""

import io
import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import PurePath
from typing import Any

from pydantic_core import from_json

import matcher
from evalapp.errors import EvalappError
from evalapp.methods.base import Commented
from evalapp.methods.page import REFERENCE, Page
from evalapp.studies import archive as layout
from evalapp.studies import media
from evalapp.studies.archive import ArchivedSitting, Header
from evalapp.studies.contents import Contents
from evalapp.studies.materials import group_plans
from evalapp.studies.sounds import sound_name
from matcher import MatcherError
from matcher.common.settings import check_settings
from matcher.common.zips import Zip, open_zip

LONGEST_LINE = 20_000_000

# What a method raises on a page or answer that it could not have made.
_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, StopIteration)


class ArchiveError(EvalappError):
    """A file is not an archive, is damaged, or does not fit the study that it is meant for."""


@contextmanager
def open_archive(path: str | PathLike[str], name: str | None = None) -> Iterator["Archive"]:
    """An archive that has been checked throughout. `name` stands for the file in messages."""
    with open_zip(path, name=name or str(path)) as zipped:
        yield Archive(zipped)


class Archive:
    def __init__(self, zipped: Zip) -> None:
        self._zipped, self.name, self.read = zipped, zipped.name, zipped.read
        self.header = self._read_header()
        materials = self.header.materials.model_copy(update={"levels": {}})  # ours to measure
        self.contents = Contents(self.header.definition, materials)
        self._files = self.contents.materials.files()
        self._stimuli = {
            (part, trial.name): {REFERENCE, *(stimulus.name for stimulus in trial.stimuli)}
            for part, manifest in self.contents.materials.parts.items()
            for trial in manifest.trials
        }
        self.codes: dict[str, str] = {}  # for withdrawal, by sitting
        self.exclusions: dict[str, str] = {}  # the experimenter's reasons, by sitting
        self._check_study()
        self._check_sittings()

    def sittings(self) -> Iterator[ArchivedSitting]:
        for number, line in enumerate(self._zipped.lines(layout.SITTINGS, LONGEST_LINE), 1):
            place = f"{layout.SITTINGS}, line {number}"
            data = self._json(line, place)
            yield check_settings(data, ArchivedSitting, source=f"{self.name}: {place}")

    def _error(self, cause: str) -> ArchiveError:
        return ArchiveError(f"{self.name}: {cause}")

    def _json(self, text: bytes, place: str) -> Any:
        try:
            data = from_json(text, allow_inf_nan=False)
            json.dumps(data, allow_nan=False)  # 1e999 is read as infinity
        except ValueError as error:
            raise self._error(f"{place}: not valid JSON: {error}") from None
        return data

    def _read_header(self) -> Header:
        data = self._json(self.read(layout.HEADER), layout.HEADER)
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > layout.FORMAT:
            raise self._error(f"its format, {version}, needs a newer version of evalapp")
        return check_settings(data, Header, source=f"{self.name}: {layout.HEADER}")

    def _check_study(self) -> None:
        for file in self._files:
            content, suffix = self.read(layout.sound_member(file)), PurePath(file).suffix
            if sound_name(content, suffix) != file:
                raise self._error(f"the sound {file!r:.80} is damaged")
            if suffix == ".wav":
                matcher.read_sound(io.BytesIO(content), name=f"{self.name}: {file}")
            elif suffix not in media.PICTURES or media.picture_suffix(content) != suffix:
                raise self._error(f"{file!r:.80} is neither a sound nor a picture")
        definition, materials = self.contents.definition, self.contents.materials
        try:
            _require(materials.sources.keys() <= materials.sets.keys())
            _require(materials.parts.keys() == definition.parts.keys())
            for name, task in definition.parts.items():
                given = [trial.name for trial in materials.sets[task.stimuli].trials]
                heard = {trial.name for trial in materials.parts[name].trials}
                _require({*(task.trials or given), *task.practice_trials} == heard <= set(given))
            for plan in group_plans(self.contents):
                for page in plan:
                    self._check_page(page)
        except (*_MISSHAPEN, EvalappError, MatcherError):
            raise self._error("its sounds do not fit its study") from None

    def _check_sittings(self) -> None:
        number = 0
        for number, sitting in enumerate(self.sittings(), 1):
            try:
                self._check_sitting(sitting)
            except _MISSHAPEN:
                place = f"{layout.SITTINGS}, line {number}"
                raise self._error(f"{place}: the sitting does not fit the study") from None
            for recording in sitting.recordings:
                self.read(layout.recording_member(sitting.id, recording.position))
            self.codes[sitting.id] = sitting.withdrawal_code
            if sitting.excluded_by_hand:
                self.exclusions[sitting.id] = sitting.excluded_by_hand
        if len(set(self.codes.values())) < number:
            raise self._error(f"{layout.SITTINGS} holds a sitting twice")

    def _check_sitting(self, sitting: ArchivedSitting) -> None:
        plan = [Page.model_validate(page) for page in sitting.plan]
        _require(sitting.position + (sitting.state == "started") <= len(plan))
        for page in plan:
            self._check_page(page)
        for rows in (sitting.answers, sitting.recordings):
            positions = {row.position for row in rows}
            _require(len(positions) == len(rows) and max(positions, default=-1) < sitting.position)
        for answer in sitting.answers:
            self._check_answer(plan[answer.position], answer.content)

    def _check_page(self, page: Page) -> None:
        self.contents.step_of(page).view(page)
        _require(all(sound.file in self._files for sound in page.playable.values()))
        if page.role:
            known = self._stimuli[page.step, page.trial or ""]
            _require(all(sound.name in known for sound in page.sounds))

    def _check_answer(self, page: Page, content: dict[str, Any]) -> None:
        _require(not _holds_null(content))
        self.contents.step_of(page).outcome(page, content)
        if page.role:
            Commented.model_validate({key: content[key] for key in Commented.model_fields})
            task = self.contents.definition.parts[page.step]
            scores = [task.score_of(row) for row in task.rows(page, content)]
            _require(all(score is None or math.isfinite(score) for score in scores))


def _require(condition: bool) -> None:
    if not condition:
        raise ValueError


def _holds_null(value: Any) -> bool:
    """PostgreSQL cannot query JSON that holds a null character."""
    if isinstance(value, dict):
        return _holds_null([*value, *value.values()])
    if isinstance(value, list):
        return any(map(_holds_null, value))
    return isinstance(value, str) and "\0" in value
