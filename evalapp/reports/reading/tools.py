"""The exports of other tools: Go Listen, jsPsych, Mechanical Turk, Qualtrics, and choices of pairs.

Each function gives a table whose roles its headings tell, or None for another kind of table.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import accumulate, pairwise, product

import pandas as pd

from evalapp.methods.guessing import SOUND_FILE
from evalapp.reports.reading.layout import ABOUT, called
from evalapp.reports.reading.points import as_points
from evalapp.reports.reading.shapes import by_row, paired, stacked, unnumbered
from matcher.common.tables import MISSING, Table, column_key
from matcher.common.wording import counted

Cells = dict[str, list[str]]  # by column

_ITEM = re.compile(r"(.*) rating( \(\d+\))?")  # read_table numbers a heading that repeats
_STEMS = ("", "system", "stimulus", "model", "sample", "condition", "file", "audio", "clip")
_SIDES = [
    (f"{stem}{joint}{a}{end}", f"{stem}{joint}{b}{end}")
    for stem, joint, end in product(_STEMS, ("_", ""), ("", "_url"))
    for a, b in (("a", "b"), ("1", "2"), ("left", "right"))
    if joint or not stem or a == "1"
]
_CHOSEN = ("choice", "chosen", "winner", "preference", "preferred")
_REPLIES = ("response", "responses", "button_pressed", "key_press")  # all but the first: before 6.3
_JSPSYCH_OWN = ("trial_type", "trial_index", "time_elapsed", "rt", "slider_start", *_REPLIES)
_SOUND_CHECK = re.compile(r"(?i)(^|/)(volume|calibration|\w*(volume|sound|phones?)_?check)\d*\.")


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
            item = (found := items[key]) and "".join(found.groups(""))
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
    answers = replace(table, columns=columns).selected(range(has_files, len(table)))
    return stacked(by_row(answers), "rating", facts)


def jspsych(table: Table, notes: list[str]) -> Table | None:
    """A row for each screen. A sound is answered on its own screen, or on those that follow."""
    if not table.columns.keys() >= {"trial_type", "trial_index"}:
        return None
    responses = list(_responses(table))
    if not (screens := _screens(table, responses)):
        return None
    # A question follows most sounds. Unlike a button to go on, it is not always answered alike.
    most = max(map(len, screens.values()))
    usual = [screen for screen, sounds in screens.items() if 2 * len(sounds) > most]
    varied = [s for s in usual if len({responses[index] for index in screens[s]}) > 1]
    asked = [screen for screen in varied if screen[0] != "survey-text"] or usual[:1]
    answers = sorted(
        (index, sound, f"screen {turn} {question}".strip() if asked[1:] else question, reply)
        for kind, turn in asked
        for index, sound in screens[kind, turn].items()
        for question, reply in _replies(responses[index]).items()
    )
    indices, sounds, scales, replies = map(list, zip(*answers, strict=True))
    kinds = " and ".join(dict.fromkeys(kind for kind, _ in asked))
    notes.append(
        f"Answers are those of {kinds}; {counted(len(table) - len(set(indices)), 'other row')} "
        "left out." + " jsPsych counts points from 0." * ("button" in kinds or "likert" in kinds)
    )
    columns = {key: cells for key, cells in table.columns.items() if key not in _JSPSYCH_OWN}
    if not called("participant", columns):
        places = [int(each) if each.isdecimal() else 0 for each in table.columns["trial_index"]]
        starts = accumulate((after <= before for before, after in pairwise(places)), initial=1)
        columns["participant"] = [f"listener {n}" for n in starts]
    table = replace(table, columns=columns).selected(indices)
    own = {"stimulus": sounds, "response": replies}
    if len(set(scales)) > 1:
        own["scale"] = scales
    return replace(table, columns=table.columns | own)


def _responses(table: Table) -> Iterator[str]:
    keys = [key for key in _REPLIES if key in table.columns]
    for index in range(len(table)):
        given = (key for key in keys if table.columns[key][index].casefold() not in MISSING)
        cell = table.columns[key][index] if (key := next(given, "")) else ""
        is_code = key == "key_press" and len(cell) == 2 and cell.isdecimal()
        yield chr(int(cell)) if is_code else cell


def _screens(table: Table, responses: list[str]) -> dict[tuple[str, int], dict[int, str]]:
    """The answered rows with the sound last heard, by their plugin and their turn after it."""
    files = {key: len(set(filter(SOUND_FILE.search, set(c)))) for key, c in table.columns.items()}
    played = table.columns[max(files, key=lambda key: (files[key], key == "stimulus"))]
    screens: dict[tuple[str, int], dict[int, str]] = defaultdict(dict)
    sound, turn = "", 0
    for index, (kind, cell) in enumerate(zip(table.columns["trial_type"], played, strict=True)):
        if SOUND_FILE.search(cell):
            words = re.split(r"""["'<>]|src=""", cell) if "<" in cell else [cell]
            sound, turn = " + ".join(dict.fromkeys(filter(SOUND_FILE.search, words))), 1
        elif responses[index]:
            turn += 1
        if sound and responses[index] and not _SOUND_CHECK.search(sound):
            screens[kind, turn][index] = sound
    return screens


def _replies(response: str) -> dict[str, str]:
    """A survey's reply is JSON, with a key for each question."""
    try:
        replies = json.loads(response) if response.startswith("{") else {"": response}
    except (ValueError, RecursionError):
        return {"": response}
    return {question: str(reply) for question, reply in replies.items()} or {"": ""}


def mechanical_turk(table: Table, notes: list[str]) -> Table | None:
    """A row for each assignment, with `Input.` and `Answer.` columns, which may be numbered."""
    old = table.columns
    inputs, answers = ({k: old[k] for k in old if k.startswith(p)} for p in ("input.", "answer."))
    if "workerid" not in old or not answers:
        return None
    shared = {"workerid": old["workerid"]}
    if "Rejected" in (states := old.get("assignmentstatus", [])):
        shared["excluded"] = ["rejected on Mechanical Turk" * (s == "Rejected") for s in states]
    answers = _without_radios(answers | _unpacked(answers.pop("answer.taskanswers", [])))
    return _with_roles(_by_number(replace(table, columns=shared | inputs | answers)))


def _with_roles(table: Table) -> Table:
    """With the sound and its answer so named, and the other replies as facts about the worker."""
    replies = [key for key in table.columns if key.startswith("answer.")]
    points = replace(table, columns={key: as_points(table.columns[key]) for key in replies})
    numeric = list(filter(points.is_numeric, replies))
    rated = [key for key in numeric if "#" in key] or numeric or replies
    # ITU-T P.808's toolkit pairs q1 with Q1_URL, among counts of plays that are numbered alike.
    rated = [key for key in rated if f"{key}_url" in replies] or rated
    names = {key: key.partition(".")[2].replace("#", "") or key for key in table.columns}
    for key in table.columns:
        is_file = SOUND_FILE.search(table.columns[key][0])
        if key in replies and key not in rated and not is_file:
            names[key] = ABOUT + names[key]
        elif is_file and "#" in key:
            names[key] = "stimulus"
    if len(rated) == 1 and names[rated[0]] not in ("rating", "rank", "correct"):
        names[rated[0]] = "choice" if _sides(names.values()) and not numeric else "answer"
    columns = {names[key]: cells for key, cells in table.columns.items()}
    headings = {names[key]: table.headings.get(key, key) for key in table.columns}
    return replace(table, columns=columns, headings=headings)


def _unpacked(cells: list[str]) -> Cells:
    """Some templates put all of an assignment's answers in one cell of JSON."""
    try:
        found = pd.json_normalize([json.loads(cell or "[{}]")[0] for cell in cells])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {"answer.taskanswers": cells}
    return {column_key(f"answer.{key}"): list(map(str, found[key].fillna(""))) for key in found}


def _without_radios(answers: Cells) -> Cells:
    """Radio buttons come as a column of true and false for each point: `rating.1`, `rating.2`."""
    groups: dict[str, Cells] = defaultdict(dict)
    plain = {}
    for key, cells in answers.items():
        question, _, point = key.rpartition(".")
        if "." in question and set(map(str.casefold, cells)) <= {"true", "false", ""}:
            groups[question][point] = cells
        else:
            plain[key] = cells
    for question, points in groups.items():
        plain[question] = [
            next((p for p, cell in zip(points, row, strict=True) if cell.casefold() == "true"), "")
            for row in zip(*points.values(), strict=True)
        ]
    return plain


def _by_number(table: Table) -> Table:
    """With `audio1`, `score1`, `audio2` and `score2` stacked as `audio#` and `score#`."""
    series: dict[str, dict[str, str]] = defaultdict(dict)
    for key in table.columns:
        series[unnumbered(key, "#")][" ".join(re.findall(r"\d+", key))] = key
    firsts = {stem: table.columns[min(keys.values())][0] for stem, keys in series.items()}
    files = [stem for stem in series if SOUND_FILE.search(firsts[stem]) and len(series[stem]) > 1]
    asked = [set(series[s]) for s in series if s.startswith("answer.") and s not in files]
    # A page that shuffles its sounds records their order among the answers, which come last.
    heard = next((stem for stem in reversed(files) if set(series[stem]) in asked), None)
    if heard is None:
        return table
    numbers = list(series[heard])
    columns = {key: cells * len(numbers) for key, cells in table.columns.items()}
    headings = dict(table.headings)
    for stem, keys in series.items():
        if stem in files and stem != heard:
            columns = {key: cells for key, cells in columns.items() if key not in keys.values()}
        elif keys.keys() == set(numbers):
            columns[stem] = [c for n in numbers for c in columns.pop(keys[n])[: len(table)]]
            headings[stem] = unnumbered(headings.get(keys[numbers[0]], stem), "#")
    return replace(table, columns=columns, headings=headings, rows=table.rows * len(numbers))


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
    return replace(table, columns=columns, headings=headings).selected(range(2, len(table)))


def choices(table: Table, notes: list[str]) -> Table | None:
    """A row for each pair, which names both sounds and the one chosen."""
    sides, chosen = _sides(table.columns), [key for key in _CHOSEN if key in table.columns]
    return paired(table, sides, chosen[0]) if sides and chosen else None


def _sides(keys: Collection[str]) -> tuple[str, str] | None:
    return next((pair for pair in _SIDES if pair[0] in keys and pair[1] in keys), None)


TOOLS: dict[str, Callable[[Table, list[str]], Table | None]] = {
    "Go Listen’s export": go_listen,
    "jsPsych’s data": jspsych,
    "Mechanical Turk’s batch": mechanical_turk,
    "Qualtrics’s export": qualtrics,
    "a row for each choice": choices,
}
