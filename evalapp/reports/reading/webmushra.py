"""webMUSHRA's five result files, as answers tables."""

import re
from dataclasses import replace

import pandas as pd

from evalapp.reports.reading.layout import ABOUT
from matcher.common.tables import Table, TableError
from matcher.common.wording import counted, listed

MARK = "session_test_id"
UUID = "session_uuid"
JUDGED = ("trial_id", "rating_stimulus", "rating_non_reference", "choice_non_reference", "stimuli")
OWN = re.compile(rf"{MARK}|{UUID}|trial_id|stimuli|(rating|choice|stimuli)_.*")
COUNTER = re.compile(r"(?<=.)(?:[ _-](?:r|rep|repeat|run|t|trial)?(\d{1,6}))+$", re.IGNORECASE)
LIKERT = "stimuli_rating"
CHOICES = {"correct": "1", "incorrect": "0", "undecided": "", "unknown": ""}


def from_webmushra(table: Table, participant: str | None, notes: list[str]) -> tuple[Table, str]:
    """The file as an answers table, and its method. Its questionnaire describes the listeners."""
    method, converted = _converted(table)
    original = pd.DataFrame(table.columns, table.rows, dtype=str).loc[converted.rows]
    asked = [name for name in table.columns if name != participant and not OWN.fullmatch(name)]
    if participant or UUID in table.columns:
        table.require(participant or UUID)
        listeners = original[participant or UUID]
    else:
        listeners = _by_sitting(table, asked, notes)[converted.rows]
    rows = pd.DataFrame(converted.columns, converted.rows, dtype=str).assign(
        **{ABOUT + name: original[name].to_numpy() for name in asked},
        participant=listeners.to_numpy(),
        part=original[MARK].to_numpy(),
    )
    for name in original:
        if name in ("rating_comment", "choice_comment"):
            rows["comment"] = original[name].to_numpy()
        elif name in ("rating_time", "choice_time"):
            seconds = pd.Series(table.numbers(name), table.rows)[converted.rows] / 1000
            rows["response_seconds"] = list(map(str, seconds))
    if (resent := rows.duplicated()).any():
        notes.append(f"{counted(resent.sum(), 'row')} that webMUSHRA stored twice counted once.")
        rows = rows[~resent]
    return replace(table, columns=rows.to_dict("list"), rows=list(rows.index)), method


def _converted(table: Table) -> tuple[str, Table]:
    """The file's method and that method's columns. Each file has a column that no other has."""
    if "rating_score" in table.columns:
        return "mushra", _renamed(table, stimulus="rating_stimulus", rating="rating_score")
    if "rating_reference_score" in table.columns:
        return "bs1116", _renamed(
            table,
            stimulus="rating_non_reference",
            rating="rating_non_reference_score",
            reference_rating="rating_reference_score",
        )
    if "choice_answer" in table.columns:
        return "abx", _paired(table)
    if table.columns.keys() & {LIKERT, f"{LIKERT}1"}:
        return "category", _likert(table)
    raise TableError(
        f"{table.source}: of webMUSHRA's files, only mushra.csv, paired_comparison.csv, "
        "bs1116.csv, lms.csv and lss.csv can be read"
    )


def _by_sitting(table: Table, asked: list[str], notes: list[str]) -> pd.Series:
    """Each row's listener, in a file that names none. webMUSHRA appends a sitting's rows together.

    A sitting ends where the questionnaire's replies change, or a sound is judged again.
    """
    rows = pd.DataFrame(table.columns, table.rows, dtype=str)
    judged = rows[[name for name in JUDGED if name in rows]].itertuples(index=False)
    replies = rows[[MARK, *asked]].itertuples(index=False)
    sittings: list[set[tuple[str, ...]]] = []
    numbers, runs, last = [], [], None
    for sound, reply in zip(judged, replies, strict=True):
        if reply != last:
            runs.append(0)
        if reply != last or sound in sittings[-1]:
            sittings.append(set())
            runs[-1] += 1
        sittings[-1].add(sound)
        numbers.append(len(sittings))
        last = reply
    # Unequal blocks may be pieces of sittings, and pages that share an id split everyone alike.
    if len(set(map(len, sittings))) > 1 or (len(runs) > 1 and min(runs) == max(runs) > 1):
        remedy = f"name one of {listed(asked)} with --participant if it does, or " * bool(asked)
        raise TableError(
            f"{table.source}: nothing tells the participants apart; {remedy}add a column {UUID}"
        )
    # A sitting that was sent twice is the same in every cell, times included.
    cells = pd.util.hash_pandas_object(rows, index=False).groupby(numbers).transform("sum")
    notes.append("No column names the listeners, so each block of rows was taken for one.")
    return pd.Series([f"listener {n + 1}" for n in pd.factorize(cells)[0]], table.rows)


def _renamed(table: Table, /, **sources: str) -> Table:
    """A table of only the trial and these columns, each taken from the column that it names."""
    sources = {"trial": "trial_id"} | sources
    table.require(*sources.values())
    return replace(table, columns={name: table.columns[key] for name, key in sources.items()})


def _paired(table: Table) -> Table:
    found = _renamed(table, stimulus="choice_non_reference", correct="choice_answer")
    trials, stimuli, choices = found.columns.values()
    for index, choice in enumerate(choices):
        if choice.casefold() not in CHOICES:
            raise table.error(index, f"choice_answer is {choice!r}, not {', '.join(CHOICES)}")
    conditions = _conditions(trials, stimuli)
    correct = [CHOICES[choice.casefold()] for choice in choices]
    return replace(found, columns=found.columns | {"correct": correct, "condition": conditions})


def _conditions(trials: list[str], stimuli: list[str]) -> list[str]:
    """webMUSHRA needs a page for each presentation, so pages numbered alike are one condition."""
    pages, sounds = _uncounted(trials), _uncounted(stimuli)
    if not 1 < len(set(pages)) < len(set(trials)):
        return sounds if trials == stimuli else stimuli
    if trials == stimuli or len(set(stimuli)) == 1:
        return pages
    if len(set(zip(pages, sounds, strict=True))) == len(set(pages)) == len(set(sounds)):
        return sounds
    return [" ".join(pair) for pair in zip(pages, stimuli, strict=True)]


def _uncounted(names: list[str]) -> list[str]:
    """The names without final numbers that count 1, 2, 3. Others, such as bit rates, stay."""
    found = {name: COUNTER.search(name) for name in set(names)}
    numbers = {int(counter[1]) for counter in found.values() if counter}
    if not numbers or max(numbers) > len(numbers):
        return names
    return [name[: counter.start()] if (counter := found[name]) else name for name in names]


def _likert(table: Table) -> Table:
    """lms.csv or lss.csv, which has a numbered column for each of several scales."""
    shared = _renamed(table, stimulus="stimuli").columns
    scales = [name for name in table.columns if name.startswith(LIKERT)]
    columns = {name: cells * len(scales) for name, cells in shared.items()}
    columns["scale"] = [name.removeprefix("stimuli_") for name in scales for _ in table.rows]
    columns["rating"] = [cell for name in scales for cell in table.columns[name]]
    return replace(table, columns=columns, rows=table.rows * len(scales))
