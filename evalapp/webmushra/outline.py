"""A config's nested pages as a study's blocks and parts, with the trials that those need."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import matcher
from evalapp.errors import EvalappError
from evalapp.reports.reading.naming import TRAINING
from evalapp.studies.definition import MOST_STEPS, STEPS
from evalapp.webmushra import schema
from evalapp.webmushra.pages import LONGEST_NAME, TYPES, Converted, Entry
from evalapp.webmushra.reading import ConfigError, Keys
from matcher.common.files import distinct

EXAMPLE = re.compile(r"(?<![a-z])(example|demo)(?![a-z])", re.IGNORECASE)
MOST_EXAMPLES = 0.5  # of a config's tests: any more, and "Example 1" is what it calls a trial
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
        self.media: dict[Path, str] = {}  # pictures and example sounds, with their new paths
        self._questions: dict[str, list[Any]] = defaultdict(list)  # what each method's pages ask
        self._titles: dict[tuple[Any, ...], str] = {}  # the first under which sounds were judged
        self._asking: set[str] = set()  # the titles that ask something else of the same sounds
        self._training = _training(pages)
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
        raise ConfigError(f"{item!r:.60} is no page; only a list's first item may be `random`")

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
        heading = schema.checked(keys, schema.Heading, keys.line)
        page = Converted(self._name(heading, keys.line), self.root, self.media)
        if heading.type in TYPES:
            self._convert(keys, heading.type, page)
        else:
            page.notes.append(f"LEFT OUT, since pages of type `{heading.type}` are not supported")
        for note in dict.fromkeys(page.notes):
            self.notes[note].append(page.name)
        self.closing = page.closing or self.closing
        return [page.step] if page.step else []

    def _name(self, page: schema.Heading, line: int) -> str:
        if len(self._names) >= MOST_STEPS:
            raise ConfigError(f"more than {MOST_STEPS:,} pages", line)
        wanted = page.id.strip() or page.type
        (name,) = distinct([wanted[:LONGEST_NAME]], taken=self._names)
        self._names.append(name)
        if name != wanted and "stimuli" in (page.model_extra or {}):
            self.notes["renamed, so that each trial has a name of its own"].append(name)
        return name

    def _convert(self, keys: Keys, kind: str, page: Converted) -> None:
        cls, convert = TYPES[kind]
        try:
            given = schema.checked(keys, cls)
            convert(given, page)
            page.note_unknown(given)
            if page.trials:
                self._as_part(page, is_training=id(keys) in self._training)
            if page.step:
                schema.checked(page.step, STEPS[page.step["kind"]])
        except (EvalappError, matcher.MatcherError) as error:
            raise ConfigError(f"page {page.name!r}: {error}", keys.line) from None

    def _as_part(self, page: Converted, *, is_training: bool) -> None:
        kind = page.step["kind"]
        wanted = (trial.name[:LONGEST_NAME] for trial in page.trials)
        names = distinct(wanted, taken=(trial.name for trial in self.sets[kind]))
        self.sets[kind] += [replace(t, name=n) for t, n in zip(page.trials, names, strict=True)]
        # A config has its own pages of instructions and training.
        page.step |= {"stimuli": kind, "introduction": False, "practice": 0}
        page.step["trials"] = names
        if is_training:
            page.step |= {"practice_trials": names, "trials_per_sitting": None, "report_as": kind}
            page.notes.append("taken for training by its `id` or `name`, and not scored")
            return
        page.step["report_as"] = self._pool(page)
        if page.screens == 1:
            self._one_screen.add(page.name)

    def _pool(self, page: Converted) -> str:
        """Pages of a type are reported together if they ask the same."""
        kind, title = page.step["kind"], _gist(page.step["title"])
        sounds = frozenset(sound.path for trial in page.trials for sound in trial.sounds)
        if title.endswith("?") or self._titles.setdefault((kind, sounds), title) != title:
            self._asking.add(title)
        asking_title = title if title in self._asking else ""
        question = _gist(page.step["text"]), asking_title, page.step.get("scales")
        if question not in (known := self._questions[kind]):
            known.append(question)
        if question == known[0]:
            return kind
        pool = f"{kind}-{known.index(question) + 1}"
        page.notes.append(
            f"reported apart as {pool!r}, for asking something else; to pool it, change `report_as`"
        )
        return pool


def _gist(text: str) -> str:
    """What a text asks: its questions if it has any, without the numbers that count its pages."""
    sentences = re.findall(r"[^.!?\n]+[.!?]?", re.sub(r"[*#\\]|\d", "", text.casefold()))
    asked = [each for each in sentences if each.endswith("?")] or sentences
    return " ".join(" ".join(asked).split())


def _training(pages: list[Any]) -> set[int]:
    """The identities of the pages whose `id` or `name` says that they are not the test itself."""
    tests = {id(page): f"{page.get('id')} {page.get('name')}" for page in _tests(pages)}
    training = {key for key, words in tests.items() if TRAINING.search(words)}
    examples = {key for key, words in tests.items() if EXAMPLE.search(words)}
    if len(examples) <= MOST_EXAMPLES * len(tests):
        training |= examples
    return training if len(training) < len(tests) else set()


def _tests(items: list[Any]) -> Iterator[Keys]:
    for item in items:
        if isinstance(item, list):
            yield from _tests(item)
        elif isinstance(item, Keys) and "stimuli" in item:
            yield item


def _joined(parts: list[Entry], *, shuffled: bool) -> Entry:
    trials = [trial for part in parts for trial in part["trials"]]
    return parts[0] | {"trials": trials, "shuffle_trials": shuffled}
