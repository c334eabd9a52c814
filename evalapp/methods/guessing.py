"""Which method a table of answers is of, when it does not say.

A method is known by its columns, so a new one needs no line here. What is here settles ties
between methods, which none of them could do alone: a copy of one would make the same claim.
"""

import re
from collections.abc import Collection

from evalapp import methods
from evalapp.methods.page import REFERENCE
from matcher import METRICS
from matcher.common.tables import Table, TableError

# Of methods that have the same columns, a table that names none is taken for one of these.
USUAL = ("ranking", "semantic", "bs1116", "abx", "preference")
SOUND_FILE = re.compile(r"\.(wav|flac|mp3|ogg|opus|m4a|aac|aiff?)\b", re.IGNORECASE)
CONTROLS = {
    REFERENCE: re.compile(r"(hidden)?(ref|reference|orig|original)|href|hr"),
    "anchor35": re.compile(r"(anchor|lp|lpf|lowpass)35(00|k|khz)?|lowanchor|anchorlow"),
    "anchor70": re.compile(r"(anchor|lp|lpf|lowpass)7(0|000|k|khz)|midanchor|anchormid"),
}


def guess_method(table: Table, notes: list[str], *, is_native: bool) -> str:
    """`is_native` says that the table came with our own headings."""
    needs = {name: methods.columns_of(name).numbers for name in methods.NAMES}
    fitting = [name for name in needs if needs[name].keys() <= table.columns.keys()]
    likely = [name for name in fitting if name in USUAL] or fitting
    most = max((len(needs[name]) for name in likely), default=0)
    best = [name for name in likely if len(needs[name]) == most]
    for name in (name for name in fitting if len(needs[name]) > most):
        notes.append(f"It also has the columns of {name}; to read it so, give --method {name}.")
    if len(best) != 1:
        which = " or ".join(best or methods.NAMES)
        raise TableError(f"{table.source}: this could be {which}; say which with --method")
    return _kind_of_rating(table, is_native) if best == ["semantic"] else best[0]


def _kind_of_rating(table: Table, is_native: bool) -> str:
    columns = table.columns
    if any(columns.get("opponent", ())):
        raise TableError(
            f"{table.source}: these are ratings of pairs; give --method dissimilarity, or for "
            "preferences add a column `preferred` and a row for each sound of a pair"
        )
    if "scale" in columns:
        return "semantic" if is_native else "category"
    controls = control_names({*columns.get("stimulus", ()), *columns.get("condition", ())})
    if REFERENCE in controls.values() and any(x > 10 for x in table.numbers("rating")):
        return "mushra"
    # Ratings beside our own metrics may be the thesis's, on which low is good.
    return "category" if columns.keys().isdisjoint(METRICS) else "semantic"


def control_names(names: Collection[str]) -> dict[str, str]:
    """MUSHRA's hidden reference and anchors under other names, with ours for them."""
    plain = {name: re.sub(r"[\W_]", "", SOUND_FILE.sub("", name).casefold()) for name in names}
    found: dict[str, str] = {}
    for control, pattern in CONTROLS.items():
        fitting = [name for name in sorted(names) if pattern.fullmatch(plain[name])]
        if len(set(map(plain.get, fitting))) == 1:
            found |= dict.fromkeys(fitting, control)
    return found
