"""Telling each file's trial, condition and metrics from a spreadsheet that lists the sounds."""

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import PurePosixPath as Name

from matcher.common.directions import Direction, is_label, known_direction
from matcher.common.errors import one_of
from matcher.common.files import inside
from matcher.common.progress import Tell
from matcher.common.tables import MISSING, Table, TableError, column_key
from matcher.common.wording import listed
from matcher.sets.importing.inventory import names_sound
from matcher.sets.importing.layouts import TARGET_NAMES
from matcher.sets.importing.plan import Column, Entry, Guess, Role

HEADINGS: dict[Role, str] = {  # the surest first
    "trial": "trial trial_name trial_id item excerpt utterance utt utterance_id utt_id",
    "target": f"{' '.join(TARGET_NAMES)} target_file reference_file ref_file clean",
    "file": "file files filename file_name path sound stimulus_file filepath file_path wav audio",
    "stimulus": "stimulus name",
    "condition": "condition system system_name system_id method model codec algorithm",
    "credit": "credit attribution",
    "licence": "licence license",
}
METRIC_ROLES: tuple[Role, ...] = ("smaller", "larger", "metric")
# Numbers that say how a sound was made or stored, and not how close it is.
_SETTING = re.compile(
    r"(\b|_)(bit_?rate|kbps|kbit|bits|(sample|sampling)_?rate|sr|fs|channels|duration|length"
    r"|seconds|size|bytes|epochs?|steps?|take|speaker|age)(\b|_)"
)
_WITH_UNIT = re.compile(r"([+−-]?[\d.,]*\d)\s*(%|[^\W\d_][^\d]{0,7})")


def lists_sounds(table: Table) -> bool:
    has_heading = table.columns.keys() & {"file", "filename", "file_name"}
    return bool(has_heading) or any(_names_sounds(column) for column in table.columns.values())


def _names_sounds(column: list[str]) -> bool:
    return any(map(names_sound, set(column)))


class Sheet:
    """A row for each stimulus, or a column of files for each condition.

    `told` gives the roles of any columns that are not to be guessed, by their headings.
    """

    def __init__(self, table: Table, told: Mapping[str, Role]) -> None:
        self.typed, self.table = table, _without_units(table)
        self.told = {one_of("column", column_key(k), table.columns): v for k, v in told.items()}
        self.roles: dict[str, Role] = dict(self.told)
        self._find_named_columns()
        for key in table.columns:
            self.roles.setdefault(key, self._role_by_content(key))
        self._keep_conditions_apart()

    def _find_named_columns(self) -> None:
        for role, headings in HEADINGS.items():
            free = [k for k in headings.split() if k in self.table.columns and k not in self.roles]
            if role in ("trial", "condition", "stimulus"):  # `stimulus` may hold the files
                named = [key for key in free if not _names_sounds(self.table.columns[key])]
                free = free[:1] if free[:1] in (["trial"], ["condition"]) else named
            elif role == "target" and any(map(_names_sounds, self.table.columns.values())):
                # A speech test's `reference` may be the text that was read.
                free = [key for key in free if _names_sounds(self.table.columns[key])]
            if free and not self.keys(role):
                self.roles[free[0]] = role
        if self.keys("file") in ([], ["wav"], ["audio"]):
            for key, column in self.table.columns.items():
                if key not in self.roles and _names_sounds(column):
                    self.roles[key] = "file"

    def _role_by_content(self, key: str) -> Role:
        is_setting = is_label(key) or (_SETTING.search(key) and not known_direction(key))
        if is_setting or len(self.keys("file")) > 1 or not self.table.is_numeric(key):
            return "ignore"
        return known_direction(self.table.headings[key]) or "metric"

    def _keep_conditions_apart(self) -> None:
        """A codec that appears at two bit rates is two conditions."""
        naming = self.keys("trial") or self.keys("target")
        if not naming or self.keys("condition") in ([], ["condition"]):
            return

        def groups(*more: str) -> int:
            keys = [*naming, *self.keys("condition"), *more]
            return len(set(zip(*(self.table.columns[key] for key in keys), strict=True)))

        for key in self.keys("ignore"):
            names_one = key in HEADINGS["condition"].split() or re.search("rate|kbps", key)
            if key not in self.told and names_one and groups(key) > groups():
                self.roles[key] = "condition"

    def keys(self, *roles: Role) -> list[str]:
        return [key for key in self.table.columns if self.roles.get(key) in roles]

    @property
    def columns(self) -> list[Column]:
        return [
            Column(self.table.headings[key], self.roles[key], next(filter(None, cells), "")[:60])
            for key, cells in self.typed.columns.items()
        ]

    @property
    def directions(self) -> dict[str, Direction]:
        metrics = self.keys("smaller", "larger")
        return {key: "larger" if self.roles[key] == "larger" else "smaller" for key in metrics}

    @property
    def notes(self) -> list[str]:
        unused = [self.table.headings[key] for key in self.keys("ignore")]
        unused += [f"column {number} (no heading)" for number in self.table.unnamed]
        return [f"Columns of {self.table.source} not used: {listed(unused)}."] if unused else []

    @property
    def guesses(self) -> Iterator[Guess]:
        for key in self.keys("metric", "ignore"):
            heading = self.table.headings[key]
            if key in self.told or is_label(key) or not self.table.is_numeric(key):
                continue
            if self.roles[key] == "metric":
                text = "is taken as a metric; say whether smaller or larger is closer."
                yield Guess("column", f"{heading} {text}")
            elif len(self.keys("file")) > 1:
                why = "for a metric, give each file its own row"
                yield Guess(
                    "column", f"{heading} is not used, as its row has several files; {why}."
                )

    @property
    def files(self) -> dict[str, int]:
        """Each cell that names a file, and the index of the first row that has it."""
        rows = zip(*(self.table.columns[key] for key in self.keys("target", "file")), strict=True)
        cells = [(cell, row) for row, found in enumerate(rows) for cell in found if cell]
        return dict(reversed(cells))

    def entries(self, tell: Tell) -> Iterator[Entry]:
        """Their `file` is the cell as it was typed."""
        self._check_roles()
        metrics = {key: self.table.metric(key, tell) for key in self.keys(*METRIC_ROLES)}
        targets: dict[str, str] = {}
        trial = ""
        for row in range(len(self.table)):
            trial = self._trial(row, above=trial)
            of_trial = Entry(trial, "", credit=self._text(row, "credit"))
            of_trial = of_trial._replace(licence=self._text(row, "licence"))
            if target := self._cell(row, "target"):
                if targets.setdefault(trial.casefold(), _path(target)) != _path(target):
                    raise self.table.error(row, f"trial {trial!r} already has another target")
                yield of_trial._replace(file=target, is_target=True)
            values = {key: each[row] for key, each in metrics.items() if not math.isnan(each[row])}
            yield from self._stimuli(
                row, of_trial._replace(metrics=values), has_target=bool(target)
            )

    def _check_roles(self) -> None:
        source = self.table.source
        if not self.keys("file"):
            found = listed(self.table.headings.values())
            raise TableError(f"{source}: no column names the stimuli's files; it has {found}")
        if not len(self.table):
            raise TableError(f"{source}: there are no rows under the headings")
        if len(self.keys("target")) > 1:
            raise TableError(f"{source}: only one column can name the targets' files")
        if len(self.keys("file")) > 1 and (metrics := self.keys(*METRIC_ROLES)):
            raise TableError(
                f"{source}: {metrics[0]!r} cannot be a metric of several files; "
                "give each file its own row"
            )

    def _stimuli(self, row: int, entry: Entry, *, has_target: bool) -> Iterator[Entry]:
        cells = {key: self.table.columns[key][row] for key in self.keys("file")}
        if not any(cells.values()) and not has_target:
            raise self.table.error(row, "no file is named")
        for key, cell in cells.items():
            is_plain = key in f"{HEADINGS['file']} {HEADINGS['stimulus']}".split()
            is_wide = len(cells) > 1 or not (is_plain or self.keys("condition"))
            condition = f"{key if is_wide else ''} {self._text(row, 'condition')}".strip()
            name = self._text(row, "stimulus") or condition or Name(_bare(cell)).name
            if cell:
                yield entry._replace(file=cell, stimulus=name, condition=condition)

    def _cell(self, row: int, role: Role) -> str:
        return next((self.table.columns[key][row] for key in self.keys(role)), "")

    def _text(self, row: int, role: Role) -> str:
        return " ".join(" ".join(self.typed.columns[key][row] for key in self.keys(role)).split())

    def _trial(self, row: int, above: str) -> str:
        """An empty cell, as under merged ones, continues the trial above."""
        if self.keys("trial"):
            name = self._text(row, "trial")
        elif self.keys("target"):
            name = _bare(self._cell(row, "target"))
        elif self.keys("condition") or len(self.keys("file")) > 1:
            name = Name(_bare(self._cell(row, "file"))).name  # each system's own has this name
        else:
            name = _bare(self._cell(row, "file"))
        if not name and not above:
            raise self.table.error(row, "no trial is named")
        return name or above


def _bare(cell: str) -> str:
    """A file's path without its suffix, or only its name if the path is another machine's."""
    path = inside(cell) or cell.replace("\\", "/").rpartition("/")[2]
    return path.rpartition(".")[0] if names_sound(path) else path


def _path(cell: str) -> str:
    return (inside(cell) or cell).casefold()


def _without_units(table: Table) -> Table:
    """With bare numbers in each column whose numbers have one unit, such as dB or %."""
    columns = dict(table.columns)
    for key, cells in table.columns.items():
        filled = {cell for cell in cells if cell.casefold() not in MISSING}
        found = {cell: match for cell in filled if (match := _WITH_UNIT.fullmatch(cell))}
        if 2 * len(found) < len(filled) or _names_sounds(cells):
            continue
        if len({match[2].casefold() for match in found.values()}) == 1:
            columns[key] = [found[cell][1] if cell in found else cell for cell in cells]
    return replace(table, columns=columns)
