"""Finding the trials in a folder of sounds: by its subfolders, a spreadsheet or a manifest."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from matcher.common.errors import MatcherError
from matcher.common.files import distinct, inside, natural_order, printable
from matcher.common.tables import Table, TableError, read_table
from matcher.sets.manifest import MAX_NAME, Manifest
from matcher.sound.audio import SUFFIXES, is_sound
from matcher.sound.metrics import METRICS

TARGET_NAMES = ("target", "reference", "ref", "original")
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
MAX_FILES = 20_000
HEADINGS = {
    "trial": ("trial", "trial_name", "trial_id"),
    "target": (*TARGET_NAMES, "target_file", "reference_file"),
    "file": ("file", "files", "filename", "file_name", "path", "sound", "stimulus_file"),
    "stimulus": ("stimulus", "name"),
    "condition": ("condition",),
}


@dataclass(frozen=True)
class SourceSound:
    """A file that is to become a stimulus, with any metrics of the experimenter's own."""

    name: str
    path: Path
    condition: str | None = None
    metrics: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class SourceTrial:
    name: str
    target: Path | None
    sounds: Sequence[SourceSound]

    @property
    def paths(self) -> list[Path]:
        return [*filter(None, [self.target]), *(sound.path for sound in self.sounds)]


def list_files(folder: Path) -> list[Path]:
    """Every file under a folder, but for those that systems and editors hide there."""
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name) for name in names if not name.startswith((".", "~$"))]
        if len(files) > MAX_FILES:
            raise MatcherError(f"{folder.name}: holds more than the limit of {MAX_FILES:,} files")
    return sorted(files, key=natural_order)


def from_folders(root: Path, files: Sequence[Path]) -> list[SourceTrial]:
    """A trial for each folder that holds sounds. A file's name is its stimulus and condition."""
    folders = defaultdict(list)
    for path in filter(is_sound, files):
        folders[path.parent].append(path)
    trials = []
    for folder, paths in folders.items():
        targets = [path for name in TARGET_NAMES for path in paths if path.stem.lower() == name]
        target = targets[0] if targets else None
        paths = [path for path in paths if path != target]
        names = distinct(_name(path.stem) for path in paths)
        sounds = [SourceSound(name, path, name) for name, path in zip(names, paths, strict=True)]
        name = "-".join(folder.relative_to(root).parts) or root.name
        trials.append(SourceTrial(_name(name), target, sounds))
    return trials


def from_manifest(root: Path, manifest: Manifest) -> list[SourceTrial]:
    def own(metrics: dict[str, float]) -> dict[str, float]:
        return {name: value for name, value in metrics.items() if name not in METRICS}

    return [
        SourceTrial(
            trial.name,
            root / trial.target if trial.target else None,
            [
                SourceSound(s.name, root / s.file, s.condition, own(s.metrics))
                for s in trial.stimuli
            ],
        )
        for trial in manifest.trials
    ]


def from_sheet(path: Path) -> list[SourceTrial]:
    """The trials of a spreadsheet with a row for each stimulus, or a column for each condition."""
    known = [heading for headings in HEADINGS.values() for heading in headings]
    sheet = _Sheet(read_table(path, name=printable(path.name), expect=known), path.parent)
    targets: dict[str, Path] = {}
    sounds: dict[str, list[SourceSound]] = defaultdict(list)
    trial = ""
    for row in range(len(sheet.table)):
        trial = sheet.trial(row, above=trial)
        target = sheet.path(row, sheet.cell(row, "target")) if sheet.cell(row, "target") else None
        if target and targets.setdefault(trial, target) != target:
            raise sheet.table.error(row, f"trial {trial!r} already has another target")
        sounds[trial] += sheet.sounds(row)
    return [SourceTrial(name, targets.get(name), each) for name, each in sounds.items()]


class _Sheet:
    def __init__(self, table: Table, folder: Path) -> None:
        self.table, self.folder = table, folder
        self.listing = cache(_listing)
        self.spellings: dict[tuple[str, str], str] = {}
        self.keys = {
            role: key
            for role, headings in HEADINGS.items()
            for key in reversed(headings)
            if key in table.columns
        }
        if "file" not in self.keys and self.names_sounds(self.keys.get("stimulus", "")):
            self.keys["file"] = self.keys.pop("stimulus")
        rest = [key for key in table.columns if key not in self.keys.values()]
        self.conditions = [] if "file" in self.keys else list(filter(self.names_sounds, rest))
        if not self.conditions and "file" not in self.keys:
            table.require("file")
        if "target" not in self.keys:
            table.require(self.keys.get("trial", "trial"))
        self.metrics = {key: table.numbers(key) for key in rest if table.is_numeric(key)}
        if self.conditions and self.metrics:
            raise TableError(
                f"{table.source}: {min(self.metrics)!r} cannot be a metric of several files; "
                "give each file its own row, in a column called 'file'"
            )

    def names_sounds(self, key: str) -> bool:
        return any(
            cell.lower().endswith(tuple(SUFFIXES)) for cell in self.table.columns.get(key, [])
        )

    def cell(self, row: int, role: str) -> str:
        return self.table.columns[self.keys[role]][row] if role in self.keys else ""

    def label(self, row: int, role: str) -> str:
        """A name as it was first typed, so that letter case and spacing do not split a group."""
        text = " ".join(self.cell(row, role).split())
        spelling = unicodedata.normalize("NFKC", text).casefold()
        return self.spellings.setdefault((role, spelling), _name(text))

    def trial(self, row: int, above: str) -> str:
        """An empty cell, as under merged ones, continues the trial above."""
        if "trial" in self.keys:
            name = self.label(row, "trial")
        else:
            name = os.path.splitext(inside(self.cell(row, "target")) or "")[0]  # noqa: PTH122
        if not name and not above:
            raise self.table.error(row, "no trial is named")
        return _name(name) if name else above

    def sounds(self, row: int) -> list[SourceSound]:
        if self.conditions:
            cells = {key: self.table.columns[key][row] for key in self.conditions}
            return [
                SourceSound(_name(k), self.path(row, c), _name(k)) for k, c in cells.items() if c
            ]
        if not self.cell(row, "file"):
            if self.cell(row, "target"):
                return []
            raise self.table.error(row, "no file is named")
        path, condition = self.path(row, self.cell(row, "file")), self.label(row, "condition")
        values = {_name(key): column[row] for key, column in self.metrics.items()}
        metrics = {key: value for key, value in values.items() if not math.isnan(value)}
        name = _name(self.cell(row, "stimulus") or condition or path.stem)
        return [SourceSound(name, path, condition or None, metrics)]

    def path(self, row: int, cell: str) -> Path:
        """The file that a cell names. As on Windows and macOS, letter case need not agree."""
        relative = inside(cell)
        if relative is None:
            raise self.table.error(row, f"{cell!r} is not a path inside the spreadsheet's folder")
        path = self.folder
        for part in relative.split("/"):
            names = self.listing(path)
            path /= names.get(part) or names.get(part.casefold(), part)
        return path


def _listing(folder: Path) -> dict[str, str]:
    names = next((files + folders for _, folders, files in os.walk(folder)), [])
    return {printable(name).casefold(): name for name in names} | {name: name for name in names}


def _name(text: str) -> str:
    return printable(text)[: MAX_NAME - 10]  # leaves room to number a repeated name
