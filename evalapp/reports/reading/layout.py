"""Finding which column of a table plays which role, and stacking a wide table into a long one."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from evalapp import methods
from evalapp.methods.guessing import SOUND_FILE
from evalapp.reports.columns import LEADING, NAMES, NUMBERS, ROLES, TRAILING
from evalapp.reports.reading import shapes
from evalapp.reports.reading.points import as_points
from evalapp.reports.reading.shapes import by_row, stacked
from matcher.common.directions import is_label, known_direction
from matcher.common.errors import suggest
from matcher.common.tables import Table, TableError, column_key
from matcher.common.wording import listed

# What people call each role, the surest names first. "worker" also finds `WorkerId`.
HEADINGS = {
    "participant": (
        "participant listener subject subj worker rater judge assessor annotator evaluator "
        "respondent panelist observer",
        "user prolificpid pid",
        "sessionuuid session uuid run name email emailaddress",
    ),
    "trial": ("trial item excerpt utterance utt sentence song track piece programme", "source"),
    "stimulus": ("stimulus stim stimuli file audio audiofile wav clip sound", "sample url"),
    "condition": (
        "condition system sys codec model algorithm algo vocoder treatment",
        "method variant",
    ),
    "answer": ("score grade vote response answer judgement judgment", "mos quality value"),
    "scale": ("scale attribute aspect criterion",),
    "opponent": ("opponent",),
}
_SUFFIXES = ("", "id", "name", "code", "path", "url")
EXPECTED = frozenset(
    name + joint + suffix
    for tiers in HEADINGS.values()
    for name in " ".join(tiers).split()
    for joint, suffix in [("", ""), ("", "id"), ("_", "id")]
)
ASKED = {"participant": "the listener", "stimulus": "the sound", "answer": "the answer"}
ABOUT = "about:"  # begins a column that is known to describe the listener

NOT_A_JUDGEMENT = re.compile(
    r"(?<![a-z])(age|how_old|years?|hours?|experience|gender|sex|time|rt|duration|seconds|"
    r"total|mean|average|avg|progress|finished)(?![a-z])"
)
_LISTENER = re.compile(r"^(l|listener|rater|subject|participant|judge|assessor)_?\d+$")
_GRID = re.compile(r"\[.+\]")
_REPEATED = re.compile(r"_\(\d+\)$")
_SENTENCE = re.compile(r"\?|_.+_")
_RIVALS = ("score", "mos", "response")  # as likely to hold the answer as a column called `rank`
_NOT_JUDGED = re.compile(r"ref|orig|target|clean|gold")  # a column of such files is not the stimuli


@dataclass(frozen=True)
class Roles:
    """The columns that the analyst named. The others are found by their headings."""

    participant: str | None = None
    trial: str | None = None
    stimulus: str | None = None
    condition: str | None = None
    scale: str | None = None
    opponent: str | None = None
    answer: Sequence[str] = ()  # of several, each is a scale
    wide: Sequence[str] = ()  # headings, with * for any text


@dataclass
class Layout:
    """Works out a table's roles. `account` then says where each came from."""

    table: Table
    given: Roles
    method: str | None = None
    labels: Sequence[str] = ()
    account: dict[str, str] = field(default_factory=dict)
    _found: dict[str, str] = field(default_factory=dict)
    _doubts: dict[str, list[str]] = field(default_factory=dict)  # by role, the likely columns

    def answers(self) -> Table:
        """The table in long form, with its columns named after their roles."""
        named = {role: getattr(self.given, role) for role in HEADINGS if role != "answer"}
        self._found = {role: self._column(heading) for role, heading in named.items() if heading}
        scores = self._answer_columns()
        wide = [] if scores else self._wide_columns()
        if not scores and not wide:  # ratings in words that --labels has yet to explain
            scores = self._surest("answer", called("answer", self._free()))
        across = self._role_across(wide)
        for role in named:
            if across != "stimulus" or role not in ("stimulus", "condition"):
                self._find(role, besides=[*scores, *wide])
        self._refuse_doubts(scores, across)
        self.account = {role: self._heading(key) for role, key in self._found.items()}
        table = self._renamed()
        if wide:
            self.account[across] = f"a column each ({listed(list(map(self._heading, wide)))})"
            if across == "participant":
                return stacked(table, self._score, {k: {across: self._heading(k)} for k in wide})
            return self._stacked(table, wide)
        self.account["answer"] = listed(list(map(self._heading, scores)))
        return self._with_scores(table, scores)

    @property
    def is_native(self) -> bool:
        """Whether it has our own headings, so that no other needs guessing."""
        return all(name in self.table.columns for name in NAMES)

    @property
    def _score(self) -> str:
        return methods.columns_of(self.method).score if self.method else "rating"

    @property
    def _sides(self) -> Sequence[str]:
        """What a choice between two sounds calls them."""
        of_pairs = self.method and "opponent" in methods.columns_of(self.method).texts
        return self.labels if of_pairs and len(self.labels) == 2 else shapes.SIDES

    def _heading(self, key: str) -> str:
        return self.table.headings.get(key, key)

    def _column(self, heading: str) -> str:
        known = {column_key(self._heading(key)): key for key in self.table.columns}
        known |= {key: key for key in self.table.columns}
        if column_key(heading) not in known:
            hint = suggest(heading, list(map(self._heading, self.table.columns))[:50])
            raise TableError(f"{self.table.source}: no column is called {heading!r}; {hint}")
        return known[column_key(heading)]

    def _free(self, besides: Iterable[str] = ()) -> list[str]:
        taken = {*self._found.values(), *besides}
        return [key for key in self.table.columns if key not in taken and ABOUT not in key]

    def _find(self, role: str, besides: list[str]) -> None:
        if role in self._found:
            return
        columns, free = self.table.columns, self._free(besides)
        if _names_methods(columns.get("method", [])):
            free = [key for key in free if key != "method"]
        if self.is_native and (role in free or role != "condition"):
            found = [role] if role in free else []
        else:
            found = self._candidates(role, free)
        if role == "participant" and role in found:
            found = [role]
        if all(_go_together(columns[found[0]], columns[key]) for key in found[1:]):
            self._found |= {role: found[0]} if found else {}
        elif not self.is_native:
            self._doubts[role] = found

    def _candidates(self, role: str, free: list[str]) -> list[str]:
        """The columns that have a role's name. With none for the stimulus, those of sound files."""
        columns = self.table.columns
        found = [key for key in called(role, free) if any(columns[key])]
        if found or role != "stimulus":
            return found
        named = {key for other in HEADINGS for key in called(other, free)}
        others = (key for key in free if key not in named and not _NOT_JUDGED.search(key))
        return [key for key in others if all(map(SOUND_FILE.search, columns[key]))]

    def _has(self, role: str, besides: Iterable[str] = ()) -> bool:
        return role in self._found or bool(self._candidates(role, self._free(besides)))

    def _surest(self, role: str, keys: list[str]) -> list[str]:
        if len(keys) > 1:
            self._doubts[role] = keys
        return keys[:1]

    def _answer_columns(self) -> list[str]:
        if self.given.answer or self.given.wide:
            return [self._column(heading) for heading in self.given.answer]
        free = self._free()
        own = [self._score] if self.method else _scores()
        if found := [key for key in free if key in own]:
            rivals = [key for key in _RIVALS if key in free and self._holds_points(key)]
            if rivals and found[0] != "rating" and not self.method:
                self._doubts["answer"] = [*rivals, found[0]]
            return found[:1]
        return self._surest("answer", called("answer", list(filter(self._holds_points, free))))

    def _points(self, key: str) -> Table:
        return replace(self.table, columns={key: as_points(self.table.columns[key], self.labels)})

    def _holds_points(self, key: str) -> bool:
        return self._points(key).is_numeric(key)

    def _holds_choices(self, key: str) -> bool:
        """Whether more of its cells choose a sound than say something else."""
        (first, second), cells = self._sides, self.table.columns[key]
        shares = Counter(shapes.preference(cell, [first], [second]) for cell in cells)
        return shares["0"] + shares["1"] > shares[None]

    def _judgements(self) -> list[str]:
        """The columns that could hold answers, by their cells and headings."""
        roles = [key for role in HEADINGS for key in called(role, self._free())]
        return [
            key
            for key in self._free(besides=[*roles, *LEADING, *NUMBERS, *TRAILING])
            if self._holds_points(key)
            and (SOUND_FILE.search(key) or not (NOT_A_JUDGEMENT.search(key) or is_label(key)))
        ]

    def _wide_columns(self) -> list[str]:
        if self.given.wide:
            return list(dict.fromkeys(k for each in self.given.wide for k in self._matching(each)))
        judgements = self._judgements()
        for pattern in (SOUND_FILE, _GRID, _LISTENER):
            if len(marked := [key for key in judgements if pattern.search(key)]) > 1:
                return marked
        if self._has("stimulus") or self._has("condition"):
            return []
        keys = [key for key in judgements if _REPEATED.search(key) or not known_direction(key)]
        if len(choices := list(filter(self._holds_choices, self._free()))) > max(len(keys), 1):
            return choices
        if len(keys) < 2:
            return []
        # Whole numbers under a metric's name, such as snr_10, may well be a condition's ratings.
        named = [key for key in judgements if key not in keys and "_" in key]
        whole = [key for key in named if "".join(self.table.columns[key]).isdecimal()]
        # Columns on different scales cannot all be answers to one question.
        scales = {any(x > 10 for x in self._points(key).numbers(key)) for key in keys}
        # Beside Clip 1 and Clip 2, a sentence is as likely to ask about the listener.
        series = shapes.in_series(keys)
        is_mixed = series and any(_SENTENCE.search(key) for key in keys if key not in series)
        if whole or len(scales) > 1 or is_mixed:
            self._doubts["wide"] = [*keys, *whole]
        return keys

    def _role_across(self, wide: list[str]) -> str:
        """What a wide table has a column for: listeners if its rows are sounds, or else sounds."""
        if not wide or any(map(SOUND_FILE.search, wide)):
            return "stimulus" if wide else ""
        has = {role for role in HEADINGS if self._has(role, besides=wide)}
        are_sounds = has & {"stimulus", "condition"} or all(map(_LISTENER.search, wide))
        return "participant" if are_sounds and "participant" not in has else "stimulus"

    def _matching(self, pattern: str) -> list[str]:
        wanted = column_key(pattern).replace("[", "[[]").replace("?", "[?]")
        keys = [key for key in self._free() if fnmatchcase(key, wanted)]
        return keys or [self._column(pattern)]

    def _refuse_doubts(self, scores: list[str], across: str) -> None:
        """Stop once, with every role that is missing or in doubt, and the command to run."""
        found, missing = {*self._found, *self._doubts, across}, []
        if "participant" not in found and not (across and "trial" not in found):
            missing.append("participant")
        if not found & {"stimulus", "condition", "trial"}:
            missing.append("stimulus")
        if not across and not scores:
            missing.append("answer")
        if not missing and not self._doubts:
            return
        options = dict.fromkeys(missing, "COLUMN")
        likely = [key for key in self._judgements() if not known_direction(key)]
        if "answer" in missing and len(likely) == 1:
            options["answer"] = self._heading(likely[0])
        causes = [f"no column is known to hold {' or '.join(ASKED[role] for role in missing)}"]
        causes = causes if missing else []
        for role, keys in self._doubts.items():
            headings = list(map(self._heading, keys))
            if role == "wide":
                causes.append(f"not all of these may be ratings on one scale: {listed(headings)}")
                options[role] = _patterns(headings)
            else:
                causes.append(f"the {role} could be any of: {listed(headings)}")
                options[role] = headings[0]
        given = {role: v for role, v in vars(self.given).items() if isinstance(v, str)}
        given |= {"answer": self.given.answer[0]} if self.given.answer else {}
        typed = " ".join(f"--{role} {_quoted(v)}" for role, v in (given | options).items())
        lines = [
            f"{self.table.source}: {'; '.join(causes)}.",
            f"Its columns are {listed(list(map(self._heading, self.table.columns)))}. Run:",
            f"  evalapp report {_quoted(self.table.source)} {typed} --out report",
        ]
        if {"stimulus", "answer"}.intersection(missing):
            lines.append(
                "If each sound or each listener has a column, give --wide COLUMN,COLUMN,... "
                "instead. List any ratings that are words with --labels, or the two sounds of a "
                "choice with --method preference --labels FIRST,SECOND."
            )
        raise TableError("\n".join(lines))

    def _renamed(self) -> Table:
        old = self.table.columns
        columns = {key: old[key] for key in old if key not in {*self._found.values(), *HEADINGS}}
        columns |= {role: old[key] for role, key in self._found.items()}
        if "answer" in old:
            columns["answer"] = old["answer"]
        table = replace(self.table, columns=columns)
        # Another program's `role` or `page` need not mean what ours does.
        alien = [key for key in NUMBERS if key in columns and not self.is_native]
        alien = [key for key in alien if not table.is_numeric(key)]
        if not self.is_native and not {*map(str.casefold, columns.get("role", ()))} <= {*ROLES, ""}:
            alien.append("role")
        if not _names_methods(columns.get("method", [])):
            alien.append("method")
        return replace(table, columns={k: v for k, v in columns.items() if k not in alien})

    def _with_scores(self, table: Table, scores: list[str]) -> Table:
        if len(scores) > 1:
            return stacked(table, self._score, {k: {"scale": self._heading(k)} for k in scores})
        (key,) = scores
        if key in _scores() and not (self.given.answer and self.method):
            return table
        others = {name: cells for name, cells in table.columns.items() if name != key}
        return replace(table, columns=others | {self._score: self.table.columns[key]})

    def _stacked(self, table: Table, wide: list[str]) -> Table:
        places = [str(place) for place in range(1, len(wide) + 1)]
        rows = zip(*(table.columns[key] for key in wide), strict=True)
        if not self.method and len(table) > 2 and all(set(row) == set(places) for row in rows):
            raise TableError(
                f"{table.source}: each row holds 1 to {len(wide)} once, as ranks would; "
                "say which they are with --method ranking or --method category"
            )
        # A metric in such a table cannot be matched to one of its sounds.
        kept = {k: v for k, v in table.columns.items() if k in wide or not known_direction(k)}
        table = replace(table, columns=kept)
        own = table.columns.get("participant", [""])
        is_named = self._found.get("participant", "").startswith("name") or "@" in own[0]
        has_trials = "trial" in table.columns
        if (is_named or "" in own) and not has_trials and not self.given.participant:
            table = by_row(table)
            self.account["participant"] = "a row each"
        headings = {key: self._heading(key) for key in wide}
        if all(map(self._holds_choices, wide)):
            self.account["trial"] = self.account.pop("stimulus")
            sides = dict(zip("ab", self._sides, strict=True))
            facts = {key: sides | {"trial": heading} for key, heading in headings.items()}
            return shapes.paired(stacked(table, "choice", facts), "ab", "choice")
        facts = shapes.facts_of(headings, has_trials=has_trials)
        roles = facts[wide[0]].keys() - {"stimulus"}
        self.account |= dict.fromkeys(sorted(roles), "from those headings")
        listeners = table.columns["participant"]
        if not has_trials and not roles and len(set(listeners)) < len(listeners):
            # With no stimulus, each of a listener's rows becomes a trial.
            facts = {key: {"condition": fact["stimulus"]} for key, fact in facts.items()}
        return stacked(table, self._score, facts)


def called(role: str, keys: Collection[str]) -> list[str]:
    """The columns that have one of a role's names, and none of a surer kind."""
    suffixes = ("",) if role == "answer" else _SUFFIXES
    for tier in HEADINGS[role]:
        names = {name + suffix for name in tier.split() for suffix in suffixes}
        if found := [key for key in keys if re.sub(r"[\W_]", "", key) in names]:
            return found
    return []


def _scores() -> list[str]:
    """Our own names for a column of answers."""
    return [methods.columns_of(name).score for name in methods.NAMES]


def _patterns(headings: list[str]) -> str:
    """What to give --wide for the numbered ones among some headings."""
    series = (shapes.unnumbered(each).replace(",", "*") for each in shapes.in_series(headings))
    return ",".join(dict.fromkeys(series)) or "COLUMN,COLUMN,..."


def _names_methods(cells: list[str]) -> bool:
    """Whether a column called `method` holds kinds of test, and not the systems under test."""
    return not set(map(str.casefold, set(cells))).isdisjoint(methods.NAMES)


def _go_together(first: list[str], second: list[str]) -> bool:
    """Whether two columns are two names for the same things."""
    return len(set(first)) == len(set(second)) == len(set(zip(first, second, strict=True)))


def _quoted(text: str) -> str:
    """In double quotes if it needs any, which every shell takes."""
    return text if re.fullmatch(r"[\w./\\:,-]+", text) else f'"{text}"'
