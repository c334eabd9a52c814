"""A config's nested pages as a study's blocks and parts, with the trials that those need."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import matcher
from evalapp.errors import EvalappError
from evalapp.studies.definition import MOST_STEPS, STEPS
from evalapp.webmushra import schema
from evalapp.webmushra.pages import LONGEST_NAME, TYPES, Converted, Entry
from evalapp.webmushra.reading import ConfigError, Keys
from matcher.common.files import distinct

TRAINING = re.compile(r"training|practi[cs]e", re.IGNORECASE)
OWN_SETTINGS = ("name", "trials", "shuffle_trials")  # all that may differ between merged pages


class Outline:
    """Converts pages in order. Each method gets one stimulus set, named after it."""

    def __init__(self, pages: list[Any], root: Path) -> None:
        self.root = root
        self.sets: dict[str, list[matcher.SourceTrial]] = defaultdict(list)
        self.notes: dict[str, list[str]] = defaultdict(list)  # the pages that each note concerns
        self.closing = ""
        self._names: list[str] = []
        self._one_screen: set[str] = set()
        self._scales: list[Any] = []
        self.entries = self._group(pages)

    def _group(self, items: list[Any]) -> list[Entry]:
        """A list's entries, to be shown in order. A `random` list is one shuffled block."""
        shuffled = items[:1] == ["random"]
        children = list(filter(None, map(self._child, items[shuffled:])))
        if not shuffled or len(children) < 2:
            return self._merged([entry for child in children for entry in child])
        entries = [c[0] if len(c) == 1 else {"kind": "block", "pages": c} for c in children]
        if all(self._alike(entries[0], entry) for entry in entries):
            return [_joined(entries, shuffled=True)]
        return [{"kind": "block", "shuffle": True, "pages": entries}]

    def _child(self, item: Any) -> list[Entry]:
        match item:
            case list():
                return self._group(item)
            case Keys():
                return self._page(item)
            case None:
                return []
        raise ConfigError(
            None, f"{item!r:.60} is no page; only a list's first item may be `random`"
        )

    def _merged(self, entries: list[Entry]) -> list[Entry]:
        runs: list[list[Entry]] = []
        for entry in entries:
            if runs and self._alike(runs[-1][0], entry):
                runs[-1].append(entry)
            else:
                runs.append([entry])
        return [run[0] if len(run) == 1 else _joined(run, shuffled=False) for run in runs]

    def _alike(self, first: Entry, second: Entry) -> bool:
        """Whether two parts can be trials of one, with nothing changed for a participant."""
        pair = first, second
        if not all(p.get("name") in self._one_screen and len(p["trials"]) == 1 for p in pair):
            return False
        return first | dict.fromkeys(OWN_SETTINGS) == second | dict.fromkeys(OWN_SETTINGS)

    def _page(self, keys: Keys) -> list[Entry]:
        heading = schema.checked(keys, schema.Generic, keys.line)
        page = Converted(self._name(heading, keys.line), self.root)
        if heading.type in TYPES:
            self._convert(keys, heading.type, page)
        else:
            page.notes.append(f"LEFT OUT, since pages of type `{heading.type}` are not supported")
        for note in dict.fromkeys(page.notes):
            self.notes[note].append(page.name)
        self.closing = page.closing or self.closing
        return [page.step] if page.step else []

    def _name(self, page: schema.Generic, line: int) -> str:
        if len(self._names) >= MOST_STEPS:
            raise ConfigError(line, f"more than {MOST_STEPS:,} pages")
        wanted = page.id.strip() or page.type
        (name,) = distinct([wanted[:LONGEST_NAME]], taken=self._names)
        self._names.append(name)
        if name != wanted and "stimuli" in (page.model_extra or {}):
            self.notes["renamed, so that each trial has a name of its own"].append(name)
        return name

    def _convert(self, keys: Keys, kind: str, page: Converted) -> None:
        cls, convert = TYPES[kind]
        try:
            given = schema.checked(keys, cls, None)
            convert(given, page)
            page.note_unknown(given)
            if page.trials:
                self._as_part(page)
            if page.step:
                schema.checked(page.step, STEPS[page.step["kind"]], None)
        except (EvalappError, matcher.MatcherError) as error:
            raise ConfigError(keys.line, f"page {page.name!r}: {error}") from None

    def _as_part(self, page: Converted) -> None:
        kind = page.step["kind"]
        wanted = (trial.name[:LONGEST_NAME] for trial in page.trials)
        names = distinct(wanted, taken=(trial.name for trial in self.sets[kind]))
        self.sets[kind] += [replace(t, name=n) for t, n in zip(page.trials, names, strict=True)]
        # A config has its own pages of instructions and training.
        page.step |= {"stimuli": kind, "introduction": False, "practice": 0}
        page.step |= {"trials": names, "report_as": self._pool(page)}
        if page.screens == 1:
            self._one_screen.add(page.name)

    def _pool(self, page: Converted) -> str:
        """Pages of a type are reported together, if they ask the same and are not for training."""
        pool = page.step["kind"]
        if scales := page.step.get("scales"):
            if scales not in self._scales:
                self._scales.append(scales)
            pool += f"-{self._scales.index(scales) + 1}" if scales != self._scales[0] else ""
        if TRAINING.search(page.name):
            pool += "-training"
            page.notes.append(f"taken for training by its `id`, and reported apart as {pool!r}")
        return pool


def _joined(parts: list[Entry], *, shuffled: bool) -> Entry:
    trials = [trial for part in parts for trial in part["trials"]]
    return parts[0] | {"trials": trials, "shuffle_trials": shuffled}
