"""The front of a published supplement: its page, its README and its checksums."""

import hashlib
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from evalapp import methods
from evalapp.methods.page import REFERENCE
from evalapp.reports.building import Report
from evalapp.reports.page import templates
from evalapp.reports.paragraph import methods_paragraph
from evalapp.reports.parts import PartReport
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import ReportTable
from evalapp.reports.sections.conditions import Score, sounds_table
from evalapp.reports.supplement_settings import Supplement
from matcher.sets.manifest import Manifest

ANSWERS, CHECKSUMS = "answers.csv", "SHA256SUMS"
MAIN_FILES = (ANSWERS, "study.toml", "report/report.json")
UNLISTED = {CHECKSUMS, ".DS_Store", "Thumbs.db", "desktop.ini"}  # file managers leave the others


@dataclass(frozen=True)
class Listed:
    """A sound on the page. `results` are by what they are of, such as "Rank"."""

    name: str
    address: str
    results: dict[str, str]


def is_supplement(folder: Path) -> bool:
    """Whether a folder holds a supplement as it was written, so that replacing it loses nothing."""
    if not all((folder / name).is_file() for name in (CHECKSUMS, *MAIN_FILES)):
        return False
    written = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace")
    return set(_checksums(folder)) <= set(written.splitlines(keepends=True))


def write_front(
    folder: Path, report: Report, about: Supplement, sets: list[Manifest], options: list[str]
) -> None:
    """For a folder that holds all else. `options` are those that the report was made with."""
    trials = [trial for manifest in sets for trial in manifest.trials]
    credits = (
        f"{t.source or t.name}: {', '.join(filter(None, [t.credit, t.licence]))}"
        for t in trials
        if t.credit or t.licence
    )
    context = {
        "report": report,
        "about": about,
        "credits": [*about.credits, *dict.fromkeys(credits)],
        "paragraph": methods_paragraph(report),
        "command": shlex.join(["evalapp", "report", ANSWERS, "--out", "again", *options]),
        "has_questionnaire": report.results.questionnaire is not None,
        "sounds_of": lambda part: _by_trial(part, folder),
    }
    page = templates().get_template("supplement.html").render(context)
    (folder / "index.html").write_text(page, encoding="utf-8")
    context["checksums"] = {name: _checksum(folder / name) for name in MAIN_FILES}
    readme = templates().get_template("supplement.md").render(context)
    (folder / "README.md").write_text(readme + "\n", encoding="utf-8")
    (folder / CHECKSUMS).write_text("".join(_checksums(folder)), encoding="utf-8", newline="\n")


def _checksums(folder: Path) -> Iterator[str]:
    """The lines of a checksum file."""
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name not in UNLISTED:
            yield f"{_checksum(path)}  {path.relative_to(folder).as_posix()}\n"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _by_trial(part: PartReport, folder: Path) -> dict[str, list[Listed]]:
    """Each trial's target, and then its sounds with their results."""

    def address(path: Path) -> str:
        return quote(path.relative_to(folder).as_posix())

    results, design = _results(part), part.design
    trials: dict[str, list[Listed]] = defaultdict(list)
    for trial, path in design.targets.items():
        trials[trial].append(Listed("Target", address(path), results[trial, REFERENCE]))
    for (trial, name), path in design.sounds.items():
        trials[trial].append(Listed(name, address(path), results[trial, name]))
    return trials


def _results(part: PartReport) -> dict[tuple[str, str], dict[str, str]]:
    found: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    if part.analysis is None:
        return found
    columns, metric = methods.columns_of(part.design.method), part.analysis.part.metric
    sounds = part.rows.groupby(["trial", "stimulus"])
    conditions = sounds["condition"].first()
    for (trial, name), condition in conditions.items() if len({*conditions} - {""}) > 1 else ():
        if condition not in ("", name):
            found[trial, name]["Condition"] = condition
    tables = [x for x in part.section.blocks() if isinstance(x, ReportTable) and x.result]
    if not tables:  # the method's report is not about single sounds
        scores = part.rows[columns.score]
        score = Score.holding(columns.score.replace("correct", "share correct"), scores)
        tables = [sounds_table(part.analysis.part.panel(scores, 1), score)]
    for table in tables:
        cells = table.cells["Mean"], table.cells["95% interval"]
        for row, mean, interval in zip(table.data.itertuples(), *cells, strict=True):
            shown = mean if interval == say.DASH else f"{mean} ({interval})"
            found[row.trial, row.stimulus][table.result] = f"{shown}, n = {row.n}"
    if metric and not columns.against:
        for sound, value in sounds[metric].first().dropna().items():
            found[sound][say.metric_label(metric)] = say.number(value, 3)
    return found
