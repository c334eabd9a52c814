"""The exports of other tools: Go Listen, jsPsych, Mechanical Turk, Qualtrics, and choices of pairs.

Each function gives a table whose roles its headings tell, or None for another kind of table.
"""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate

import pandas as pd

from evalapp.methods.guessing import SOUND_FILE
from evalapp.reports.reading.layout import ABOUT, by_row, called, selected, stacked
from evalapp.reports.sections.wording import counted
from matcher.common.tables import MISSING, Table, column_key

_ITEM = re.compile(r"(.*) rating(?: \(\d+\))?")  # read_table numbers a heading that repeats
_NUMBERED = re.compile(r"(.*?)[_.]?(\d+)")
_SIDES = [
    (f"{stem}{a}", f"{stem}{b}")
    for stem in ("", "system_", "stimulus_", "model_", "sample_", "condition_", "file_")
    for a, b in (("a", "b"), ("1", "2"), ("left", "right"))
]
_JSPSYCH_OWN = ("trial_type", "trial_index", "time_elapsed", "internal_node_id", "slider_start")
_TIES = ("tie", "equal", "same", "neither", "none", "both", "no preference")


def go_listen(table: Table, notes: list[str]) -> Table | None:
    """A row for each listener. An item has a column for each sound, or all ratings in one cell."""
    items = {key: _ITEM.fullmatch(heading) for key, heading in table.headings.items()}
    if table.header[:2] != ["name", "date"] or not any(items.values()) or not table:
        return None
    has_files = not table.columns["date"][0]  # a second row of headings names the sounds
    columns, facts, item = {}, {}, None
    for place, key in enumerate(table.header[2:], 3):
        cells = table.columns[key] if key else table.unnamed.get(place)
        if key:
            found = items[key]
            item = found and (found[1] + table.headings[key][found.end(1) + len(" rating") :])
        if cells is None:
            continue
        if not item:
            columns[f"{ABOUT}{key or place}"] = cells
            continue
        ratings = [cell.split(",") for cell in cells]
        for n in range(max(map(len, ratings))):
            columns[f"{place}/{n}"] = [each[n] if n < len(each) else "" for each in ratings]
            name = cells[0] if has_files else f"sound {n + 1}"
            facts[f"{place}/{n}"] = {"trial": item, "stimulus": name}
    answers = selected(replace(table, columns=columns), range(has_files, len(table)))
    return stacked(by_row(answers), "rating", facts)


def jspsych(table: Table, notes: list[str]) -> Table | None:
    """A row for each screen. A sound is answered on its own screen, or on the next."""
    if not {"trial_type", "trial_index", "stimulus", "response"} <= table.columns.keys():
        return None
    kinds, stimuli, responses = (table.columns[k] for k in ("trial_type", "stimulus", "response"))
    answers, sound = [], ""
    for index, (stimulus, response) in enumerate(zip(stimuli, responses, strict=True)):
        if SOUND_FILE.search(stimulus):
            sound = next(filter(SOUND_FILE.search, re.split("[\"']", stimulus)))  # it may be HTML
        if sound and response.casefold() not in MISSING:
            answers += [(index, sound, *reply) for reply in _replies(response).items()]
            sound = ""
    if not answers:
        return None
    ((kind, _),) = Counter(kinds[index] for index, *_ in answers).most_common(1)
    indices, sounds, scales, replies = zip(
        *(a for a in answers if kinds[a[0]] == kind), strict=True
    )
    notes.append(
        f"Answers are those of {kind}; {counted(len(table) - len(set(indices)), 'other row')} "
        "left out." + " jsPsych counts points from 0." * ("slider" not in kind)
    )
    columns = dict(table.columns)
    if not called("participant", columns):
        starts = accumulate(index == "0" for index in columns["trial_index"])
        columns["participant"] = [f"listener {n}" for n in starts]
    columns = selected(replace(table, columns=columns), indices).columns
    columns = {key: cells for key, cells in columns.items() if key not in _JSPSYCH_OWN}
    columns |= {"stimulus": list(sounds), "response": list(replies)}
    columns |= {"scale": list(scales)} if len(set(scales)) > 1 else {}
    return replace(table, columns=columns, rows=[table.rows[i] for i in indices])


def _replies(response: str) -> dict[str, str]:
    """A survey's reply is JSON, with a key for each question."""
    try:
        replies = json.loads(response) if response.startswith("{") else {"": response}
    except (ValueError, RecursionError):
        return {"": response}
    return {question: str(reply) for question, reply in replies.items()}


def mechanical_turk(table: Table, notes: list[str]) -> Table | None:
    """A row for each assignment, with `Input.` and `Answer.` columns, which may be numbered."""
    old = table.columns
    if "workerid" not in old or not any(key.startswith("answer.") for key in old):
        return None
    inputs, answers = (
        {key.removeprefix(kind): old[key] for key in old if key.startswith(kind)}
        for kind in ("input.", "answer.")
    )
    shared = {"workerid": old["workerid"]}
    if "Rejected" in (states := old.get("assignmentstatus", [])):
        shared["excluded"] = ["rejected on Mechanical Turk" * (s == "Rejected") for s in states]
    answers = _without_radios(answers | _unpacked(answers.pop("taskanswers", [])))
    table = _by_number(replace(table, columns=shared | inputs | answers), inputs, answers)
    headings = {key.partition(".")[2]: typed for key, typed in table.headings.items() if "." in key}
    columns = dict(table.columns)
    own = [key for key in columns if key not in shared and _is_of(key, answers)]
    files = [key for key in columns if _is_of(key, inputs) and SOUND_FILE.search(columns[key][0])]
    for role, keys in (("answer", own), ("stimulus", files)):
        if len(keys) == 1 and keys[0] not in ("rating", "rank", "correct"):
            columns[role], headings[role] = columns.pop(keys[0]), headings.get(keys[0], keys[0])
    return replace(table, columns=columns, headings=table.headings | headings)


def _is_of(key: str, columns: dict[str, list[str]]) -> bool:
    return any(key in (name, (_NUMBERED.fullmatch(name) or "  ")[1]) for name in columns)


def _unpacked(cells: list[str]) -> dict[str, list[str]]:
    """Some templates put all of an assignment's answers in one cell of JSON."""
    try:
        found = pd.json_normalize([json.loads(cell or "[{}]")[0] for cell in cells])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {"taskanswers": cells}
    return {column_key(key): list(map(str, found[key].fillna(""))) for key in found}


def _without_radios(answers: dict[str, list[str]]) -> dict[str, list[str]]:
    """Radio buttons come as a column of true and false for each point: `rating.1`, `rating.2`."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(dict)
    plain = {}
    for key, cells in answers.items():
        question, _, point = key.rpartition(".")
        if question and set(map(str.casefold, cells)) <= {"true", "false", ""}:
            groups[question][point] = cells
        else:
            plain[key] = cells
    for question, points in groups.items():
        plain[question] = [
            next((p for p, cell in zip(points, row, strict=True) if cell.casefold() == "true"), "")
            for row in zip(*points.values(), strict=True)
        ]
    return plain


def _by_number(table: Table, inputs: dict[str, list[str]], answers: dict[str, list[str]]) -> Table:
    """With `audio1`, `score1`, `audio2` and `score2` stacked as `audio` and `score`."""
    stems: dict[str, dict[int, str]] = defaultdict(dict)
    for found in filter(None, map(_NUMBERED.fullmatch, inputs | answers)):
        stems[found[1]][int(found[2])] = found[0]
    asked = next((keys for keys in stems.values() if keys.values() & answers.keys()), {})
    series = {stem: keys for stem, keys in stems.items() if keys.keys() == asked.keys()}
    if len(asked) < 2 or len(series) < 2:
        return table
    used = {key for keys in series.values() for key in keys.values()}
    columns = {k: cells * len(asked) for k, cells in table.columns.items() if k not in used}
    for stem, keys in series.items():
        columns[stem] = [cell for number in asked for cell in table.columns[keys[number]]]
    return replace(table, columns=columns, rows=table.rows * len(asked))


def qualtrics(table: Table, notes: list[str]) -> Table | None:
    """A wide table with three rows of headings, of which the second has the questions' words."""
    if len(table) < 3 or not all("ImportId" in cells[1] for cells in table.columns.values()):
        return None
    asked = [key for key, cells in table.columns.items() if '"QID' in cells[1]]
    words = {key: table.columns[key][0] for key in asked}
    if len(set(map(column_key, words.values()))) < len(words):
        words = {key: f"{table.headings[key]} {text}" for key, text in words.items()}
    columns = {column_key(text): table.columns[key] for key, text in words.items()}
    headings = {column_key(text): text for text in words.values()}
    return selected(replace(table, columns=columns, headings=headings), range(2, len(table)))


def choices(table: Table, notes: list[str]) -> Table | None:
    """A row for each pair, which names both sounds and the one chosen."""
    sides = next((pair for pair in _SIDES if set(pair) <= table.columns.keys()), None)
    chosen = [
        k for k in ("choice", "chosen", "winner", "preference", "preferred") if k in table.columns
    ]
    if not sides or not chosen:
        return None
    first, second = (table.columns[side] for side in sides)
    wins = []
    for index, choice in enumerate(map(str.casefold, table.columns[chosen[0]])):
        meanings = dict.fromkeys(_TIES, 0.5) | dict.fromkeys(MISSING, float("nan"))
        for side, win in zip(sides, (1, 0), strict=True):
            meanings |= dict.fromkeys([side, side.rpartition("_")[2]], win)
        meanings |= {first[index].casefold(): 1, second[index].casefold(): 0}
        if choice not in meanings:
            pair = f"{first[index]!r} nor {second[index]!r}"
            raise table.error(index, f"{chosen[0]} is {choice!r}, which is neither {pair}")
        wins.append(meanings[choice])
    columns = {k: cells * 2 for k, cells in table.columns.items() if k not in (*sides, chosen[0])}
    columns |= {"stimulus": first + second, "opponent": second + first}
    columns["preferred"] = [str(win) for win in wins] + [str(1 - win) for win in wins]
    return replace(table, columns=columns, rows=table.rows * 2)


TOOLS: dict[str, Callable[[Table, list[str]], Table | None]] = {
    "Go Listen’s export": go_listen,
    "jsPsych’s data": jspsych,
    "Mechanical Turk’s batch": mechanical_turk,
    "Qualtrics’s export": qualtrics,
    "a row for each choice": choices,
}
