"""An answers table from a file: one of ours, another tool's export, or anyone's spreadsheet.

The file's cells are first brought into long form, with a column for each role (`webmushra`,
`tools`, `layout`, `shapes`). They are then typed, named (`naming`) and checked (`checking`). The
remaining columns are sorted into metrics and facts about listeners (`others`).
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from evalapp import methods
from evalapp.reports.columns import ABOUT, NAMES, reserved_columns, text_columns
from evalapp.reports.designs import Design, with_designs
from evalapp.reports.reading import checking, naming, webmushra
from evalapp.reports.reading.layout import EXPECTED, Layout, Roles, called
from evalapp.reports.reading.others import Others
from evalapp.reports.reading.points import as_points
from evalapp.reports.reading.tools import TOOLS
from evalapp.reports.results import Results, completed
from evalapp.reports.sets import manifest_of, with_pair_metrics, with_set
from matcher.common.directions import Direction
from matcher.common.errors import one_of
from matcher.common.tables import MISSING, Table, TableError, column_key, read_table
from matcher.common.wording import counted, listed
from matcher.sound.timbre import is_facet

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0", "correct": "1", "incorrect": "0"}


@dataclass(frozen=True)
class _Long:
    """A table in long form, and how it came to be so."""

    table: Table
    account: str = ""
    is_native: bool = False  # it came with our own headings
    repeats: float = naming.REPEATED  # the share of its answers that may be given twice
    method: str | None = None


def read_results(
    path: str | Path,
    *,
    method: str | None = None,
    participant: str | None = None,
    trial: str | None = None,
    stimulus: str | None = None,
    condition: str | None = None,
    scale: str | None = None,
    opponent: str | None = None,
    answer: str | Sequence[str] = (),
    wide: str | Sequence[str] = (),
    names: str | None = None,
    larger_is_closer: Collection[str] = (),
    smaller_is_closer: Collection[str] = (),
    good: str | None = None,
    labels: Sequence[str] = (),
    stimuli: str | Path | None = None,
    simulated: bool = False,
) -> Results:
    """Read and check CSV, TSV or Excel. A fault raises an error that names its row and cause.

    The keywords are the options of `evalapp report`, which docs/tables.md describes. Those from
    `participant` to `wide` name columns, and are needed only where the headings do not tell.
    """
    notes: list[str] = []
    method = method and one_of("method", method, methods.NAMES)
    several = ([each] if isinstance(each, str) else each for each in (answer, wide))
    roles = Roles(participant, trial, stimulus, condition, scale, opponent, *several)
    long = _in_long_form(path, roles, method, labels, notes)
    table = _with_points(long.table, labels)
    table = naming.split_names(table, names) if names else table
    table, rows = _as_rows(replace(long, table=table), method or long.method, good, notes)

    stated = _directions(table, {"larger": larger_is_closer, "smaller": smaller_is_closer})
    others = Others(table, rows, stated, notes)
    if "group" in others.traits:
        rows["group"] = table.columns["group"]
    rows = completed(rows.assign(**others.metrics), list(others.metrics))
    rows = checking.checked(table, rows, notes, repeats=long.repeats)
    rows, designs, of_set = _with_sounds(rows, stimuli)
    if "condition" not in table.columns and rows["condition"].isin([""]).all():
        naming.name_conditions(rows)

    left_out = rows["simulated"].astype(bool) & (not simulated)
    results = Results(
        title=Path(path).name,
        table=(rows[~left_out] if left_out.any() else rows).reset_index(drop=True),
        designs=designs,
        simulated_left_out=rows["participant"][left_out].nunique(),
        traits=pd.DataFrame(others.traits),
        notes=notes,
    )
    for name in (*larger_is_closer, *smaller_is_closer):
        one_of("metric", column_key(name), list(map(column_key, results.metrics)))
    results = results.with_directions(of_set | stated)
    results = with_designs(
        results, filter(None, table.columns.get("design", ())), Path(path).parent
    )
    return replace(results, understood=_understood(results, long.account))


def _in_long_form(
    path: str | Path, roles: Roles, method: str | None, labels: Sequence[str], notes: list[str]
) -> _Long:
    expect = {*reserved_columns(), *EXPECTED, webmushra.MARK, "date", "timestamp"}
    table = read_table(path, expect=expect, number_repeats=True)
    has_our_headings = all(name in table.columns for name in NAMES)
    if not table and not has_our_headings:
        raise TableError(f"{table.source}: there are no answers below its headings")
    if webmushra.MARK in table.columns:
        participant = roles.participant and column_key(roles.participant)
        converted, kind = webmushra.from_webmushra(table, participant, notes)
        return _Long(converted, "webMUSHRA’s results", repeats=1, method=kind)
    tools = []
    if not has_our_headings:
        for name in () if called("participant", table.columns.keys() - {"name"}) else methods.NAMES:
            if (convert := methods.columns_of(name).layout) and (matrix := convert(table)):
                return _Long(matrix, f"a {name} matrix", is_native=True, repeats=0)
        table = table.without_totals(notes.append)
        for name, adapt in TOOLS.items():
            if found := adapt(table, notes):
                table = found
                tools.append(name)
    layout = Layout(table, roles, method, labels)
    answers = layout.answers()
    own = reserved_columns()
    renamed = (f"{role}: {name}" for role, name in layout.account.items() if name not in own)
    account = "; ".join([*tools, *renamed])
    if has_our_headings:
        return _Long(answers, account, is_native=True, repeats=0)
    return _Long(answers, account)


def _with_points(table: Table, labels: Sequence[str]) -> Table:
    if "rating" not in table.columns:
        return table
    ratings = as_points(table.columns["rating"], labels)
    table = replace(table, columns=table.columns | {"rating": ratings})
    try:
        table.numbers("rating")
    except TableError as error:
        hint = "; if ratings are words, list them in order with --labels"
        raise TableError(f"{error}{hint if not table.is_numeric('rating') else ''}") from None
    return table


def _as_rows(
    long: _Long, method: str | None, good: str | None, notes: list[str]
) -> tuple[Table, pd.DataFrame]:
    """The table with its sounds named, and its reserved columns, indexed by their place in it."""
    kinds = checking.methods_of(long.table, method, notes, is_native=long.is_native)
    used = list(dict.fromkeys(kinds))
    singly = all("scale" in methods.columns_of(kind).texts for kind in used)
    is_ours = long.is_native and "method" in long.table.columns  # as we export them
    table = long.table if is_ours else naming.with_sounds(long.table, notes, rated_singly=singly)
    rows = _typed(table, used).assign(method=pd.Series(kinds, dtype=str))
    checking.refuse(table, rows, checking.unnamed(rows, NAMES))
    rows["part"] = (
        rows["part"].replace("", None).fillna(rows["method"]) if "part" in rows else kinds
    )
    rows["role"] = rows["role"].replace("", "main") if "role" in rows else "main"
    for kind in used:
        _fill_defaults(table, rows, kind)
    if good:
        rows["good_end"] = good
    if not is_ours:
        naming.unify_spellings(rows, notes)
        if used == ["mushra"]:
            naming.rename_controls(rows, notes)
        if "role" not in table.columns:
            naming.set_training_apart(rows, table, notes)
    return table, rows


def _typed(table: Table, used: list[str]) -> pd.DataFrame:
    texts = text_columns(used)
    reserved = reserved_columns(used) - {*ABOUT, "method", "group"}
    columns = {}
    for name in filter(reserved.__contains__, table.columns):
        cells = table.columns[name]
        if name in texts:
            plain = {cell: _as_text(name, cell) for cell in set(cells)}
            columns[name] = pd.Series([plain[cell] for cell in cells], dtype=str)
        else:
            if words := {c: TRUTH[c.casefold()] for c in set(cells) if c.casefold() in TRUTH}:
                cells = [words.get(cell, cell) for cell in cells]
            numbers = replace(table, columns={name: cells}).numbers(name)
            columns[name] = pd.Series(numbers, dtype=float)
    return pd.DataFrame(columns, copy=False)


def _as_text(column: str, cell: str) -> str:
    if column == "excluded":  # a flag, in some people's tables
        if cell.casefold() in MISSING:
            return ""
        return {"0": "", "1": "marked so"}.get(TRUTH.get(cell.casefold(), cell), cell)
    return cell.casefold() if column in ("role", "good_end") else cell


def _fill_defaults(table: Table, rows: pd.DataFrame, method: str) -> None:
    columns = methods.columns_of(method)
    table.require(*columns.required)
    for column, default in columns.defaults.items():
        given = rows[column] if column in rows else pd.Series("", rows.index)
        own = rows["method"] == method
        rows[column] = given.mask(own, default) if (given[own] == "").all() else given


def _directions(table: Table, given: dict[Direction, Collection[str]]) -> dict[str, Direction]:
    """The metrics that are said to run one way, by the options or else by the table itself."""
    own = {way: " ".join(set(table.columns.get(f"{way}_is_closer", ()))).split() for way in given}
    return {column_key(name): way for said in (own, given) for way in said for name in said[way]}


def _with_sounds(
    rows: pd.DataFrame, stimuli: str | Path | None
) -> tuple[pd.DataFrame, dict[str, Design], dict[str, Direction]]:
    """The rows with what their sounds add, each part's design, and the set's own directions."""
    parts = rows.groupby("part", sort=False)["method"].first()
    if not stimuli:
        return rows, {part: Design(method) for part, method in parts.items()}, {}
    manifest = manifest_of(Path(stimuli), rows)
    designs = {part: Design.of(method, manifest, Path(stimuli)) for part, method in parts.items()}
    rows = with_set(rows, manifest, str(stimuli))
    return with_pair_metrics(rows, designs), designs, manifest.directions


def _understood(results: Results, account: str) -> str:
    rows = results.table
    kinds = listed(list(dict.fromkeys(design.method for design in results.designs.values())))
    sounds = rows[["trial", "stimulus", "condition"]].drop_duplicates()
    conditions = [name for name in sounds["condition"].unique() if name]
    paired = [name for name in methods.NAMES if "opponent" in methods.columns_of(name).texts]
    pairs = rows[rows["method"].isin(paired)]
    answers, heard = len(rows), set(zip(rows["trial"], rows["stimulus"], strict=True))
    if len(pairs):  # an answer about a pair may have a row for each of its sounds, or only one
        sides = Counter(pairs[["participant", "trial", "stimulus", "opponent"]].itertuples(False))
        mirrored = (min(n, sides[who, trial, b, a]) for (who, trial, a, b), n in sides.items())
        answers -= sum(mirrored) // 2
        heard |= set(zip(pairs["trial"], pairs["opponent"], strict=True))
    first = (
        f"Read as {kinds or 'empty'}: {counted(answers, 'answer')} by "
        f"{counted(rows['participant'].nunique(), 'listener')} on {counted(len(heard), 'sound')}"
    )
    first += f" ({account})." if account else "."
    ways = dict.fromkeys(results.larger_is_closer, " (larger is closer)")
    ways |= dict.fromkeys(results.unknown_direction, " (direction unknown)")
    facts = {
        "Conditions": conditions,
        "Metrics": [name + ways.get(name, "") for name in results.metrics if not is_facet(name)],
        "About listeners": list(results.traits),
    }
    second = [f"{what}: {listed(names, 80)}." for what, names in facts.items() if names]
    if not conditions and (pattern := naming.likely_pattern(set(sounds["stimulus"]))):
        second.append(f'If file names hold the system, say where, as in --names "{pattern}".')
    return "\n".join(filter(None, [first, " ".join(second)]))
