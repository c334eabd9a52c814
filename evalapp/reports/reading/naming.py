"""What the names of a table's sounds and trials say: items, conditions, references and training."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import count

import pandas as pd

from evalapp.errors import EvalappError
from evalapp.methods.guessing import SOUND_FILE, control_names
from evalapp.methods.page import REFERENCE
from evalapp.reports.columns import NAMES
from matcher.common.tables import Table
from matcher.common.wording import listed

ONE_TRIAL = "all"
REPEATED = 0.25  # of answers: more than this given twice are the sign of a missing column
TRAINING = re.compile(  # at the start of a word, also in a name such as mushraTraining
    r"((?<![a-zA-Z])|(?=[A-Z]))(?i:training|practi[cs]e(?!d\b)|warm[ _-]?up|familiari[sz])"
)
PHASES = ("task", "phase", "block", "stage", "section", "type")  # columns that may say "practice"


def split_names(table: Table, pattern: str) -> Table:
    """Take each sound's trial and condition from its name, as `{trial}-{condition}` says."""
    pieces = re.split(r"(\{trial\}|\{condition\}|\*)", pattern)
    roles = [piece[1:-1] for piece in pieces[1::2] if piece != "*"]
    if not roles or len(set(roles)) < len(roles) or len(pieces) > 9:
        raise EvalappError("--names takes {trial}, {condition} or both, once each, and up to two *")
    wild = {"*": ".*", "{trial}": "(?P<trial>[^/]+)", "{condition}": "(?P<condition>[^/]+)"}
    body = "".join(wild.get(piece) or re.escape(piece) for piece in pieces)
    table.require("stimulus")

    def parts(column: str) -> list[re.Match[str]]:
        names, found = table.columns[column], {}
        for name in dict.fromkeys(names):
            path = name.replace("\\", "/")[-200:]
            whole = partial(re.fullmatch, f"(?:.*/)?{body}")
            if not (match := whole(SOUND_FILE.split(path)[0]) or whole(path)):
                raise table.error(names.index(name), f"{name!r} does not fit --names {pattern}")
            found[name] = match
        return [found[name] for name in names]

    own = parts("stimulus")
    columns = {role: [match[role] for match in own] for role in roles}
    if len(roles) == 2:
        columns["stimulus"] = columns["condition"]
        if "opponent" in table.columns:
            columns["opponent"] = [match["condition"] for match in parts("opponent")]
    return replace(table, columns=table.columns | columns)


def likely_pattern(names: set[str]) -> str | None:
    """What `split_names` might be given, if these are the names of files in several parts."""
    if not names or not all(re.search(r"[-_/].*\.\w", name) for name in names):
        return None
    files = {name.rpartition("/")[2] for name in names}
    if len(files) < len(names):
        return "{condition}/{trial}"
    return "{trial}-{condition}" if "-" in min(files) else "{trial}_{condition}"


def with_sounds(table: Table, notes: list[str], *, rated_singly: bool) -> Table:
    """With both a trial and a stimulus, from whichever of those and a condition it has."""
    columns = dict(table.columns)
    stimuli, conditions = columns.get("stimulus"), columns.get("condition")
    if rated_singly and _counts_pages(columns):
        notes.append(
            "The trial column counts each listener’s pages, so it was read as their order."
        )
        columns.setdefault("page", columns.pop("trial"))
    if rated_singly and not stimuli and "trial" not in columns:
        keys = zip(
            *(columns[k] for k in ("participant", "condition", "scale") if k in columns),
            strict=True,
        )
        seen: dict[tuple[str, ...], count[int]] = defaultdict(lambda: count(1))
        columns["trial"] = [f"answer {next(seen[key])}" for key in keys]
        notes.append(
            "With no --trial, a listener’s answers to each condition were numbered in order."
        )
    if stimuli and conditions and "trial" not in columns:
        sounds = set(zip(stimuli, conditions, strict=True))
        if len(sounds) > len(set(stimuli)):  # several systems have a file of the same name
            columns["trial"] = columns.pop("stimulus")
    columns.setdefault("stimulus", columns.get("condition", columns.get("trial", [])))
    if "trial" not in columns:
        singly = rated_singly and stimuli is not None
        columns["trial"] = columns["stimulus"] if singly else [ONE_TRIAL] * len(table)
    return replace(table, columns=columns)


def _counts_pages(columns: dict[str, list[str]]) -> bool:
    """Whether `trial` is a running number, under which listeners met different files."""
    trials, files = columns.get("trial", [""]), columns.get("stimulus", [""])
    if not all(map(str.isdecimal, set(trials))) or not all(map(SOUND_FILE.search, set(files))):
        return False
    listeners = columns["participant"]
    pages, heard = (set(zip(listeners, each, strict=True)) for each in (trials, files))
    one_each = len(set(zip(listeners, trials, files, strict=True))) == len(pages)
    moves = len(set(zip(trials, files, strict=True))) > len(set(files))
    return one_each and moves and len(heard) > (1 - REPEATED) * len(pages)


def rename_controls(rows: pd.DataFrame, notes: list[str]) -> None:
    for name, control in control_names(set(rows["stimulus"].unique())).items():
        if name.casefold() != control:
            what = "the hidden reference" if control == REFERENCE else "a standard anchor"
            notes.append(f"{name!r} was taken for {what}, and is called {control}.")
            for column in rows.columns.intersection(["stimulus", "condition"]):
                rows[column] = rows[column].replace(name, control)


def set_training_apart(rows: pd.DataFrame, table: Table, notes: list[str]) -> None:
    training = pd.Series(False, rows.index)
    for cells in (table.columns[key] for key in ("trial", *PHASES) if key in table.columns):
        if names := {name for name in set(cells) if TRAINING.search(name)}:
            training |= pd.Series(cells).isin(names)
    if "condition" in rows:  # a system called adv_training names its files so too
        named = filter(TRAINING.search, set(rows["condition"]))
        systems = {name for name in named if TRAINING.sub("", name).strip("_- 0123456789")}
        training &= ~(rows["condition"].isin(systems) & (rows["trial"] == rows["stimulus"]))
    if training.any() and not training.all():
        rows["role"] = rows["role"].mask(training, "practice")
        names = set(rows["trial"][training])
        notes.append(f"Set apart as training, and not scored: {listed(sorted(names))}.")


def name_conditions(rows: pd.DataFrame) -> None:
    """Names that recur across trials, as those of systems do, are conditions."""
    sounds = rows[["trial", "stimulus"]].drop_duplicates()["stimulus"]
    recurring = sounds[sounds.duplicated(keep=False)]
    if 2 * len(recurring) > len(sounds) and recurring.nunique() > 1:
        rows["condition"] = rows["stimulus"].where(rows["stimulus"].isin(set(recurring)), "")


def unify_spellings(rows: pd.DataFrame, notes: list[str]) -> None:
    """Take `Piano` for `piano`, unless some listener's answers show them to be two things."""
    keys = [name for name in (*NAMES, "part", "role", "scale", "opponent") if name in rows]
    for column in (*NAMES, "condition", "scale"):
        usual: dict[str, str] = {}
        spellings = rows[column].value_counts().index if column in rows else []
        for name in spellings:
            folded = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if usual.setdefault(folded, name) == name:
                continue
            merged = rows.assign(**{column: rows[column].replace(name, usual[folded])})
            if merged.duplicated(keys).sum() == rows.duplicated(keys).sum():
                notes.append(f"The {column} {name!r} was read as {usual[folded]!r}.")
                rows[column] = merged[column]
