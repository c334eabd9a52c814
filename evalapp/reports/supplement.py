"""The front of a published supplement: its page, its README and its checksums."""

import hashlib
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from evalapp import methods
from evalapp.reports.building import Report
from evalapp.reports.page import templates
from evalapp.reports.paragraph import methods_paragraph
from evalapp.reports.parts import PartReport
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import ReportTable
from evalapp.reports.supplement_settings import Supplement
from matcher.sets.manifest import Manifest

ANSWERS, CHECKSUMS = "answers.csv", "SHA256SUMS"


@dataclass(frozen=True)
class Listed:
    """A sound on the page. `results` are by what they are of, such as "Rank"."""

    name: str
    address: str
    results: dict[str, str]


def is_supplement(folder: Path) -> bool:
    """Whether a folder holds a supplement and nothing else, so that replacing it loses nothing."""
    if not (folder / CHECKSUMS).is_file():
        return False
    lines = (folder / CHECKSUMS).read_text(encoding="utf-8", errors="replace").split("\n")
    return set(_files(folder)) <= {CHECKSUMS, *(line.partition("  ")[2] for line in lines)}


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
    context["checksums"] = {
        name: _checksum(folder / name) for name in (ANSWERS, "study.toml", "report/report.json")
    }
    readme = templates().get_template("supplement.md").render(context)
    (folder / "README.md").write_text(readme + "\n", encoding="utf-8")
    sums = "".join(f"{_checksum(folder / name)}  {name}\n" for name in sorted(_files(folder)))
    (folder / CHECKSUMS).write_text(sums, encoding="utf-8", newline="\n")


def _files(folder: Path) -> Iterator[str]:
    return (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _by_trial(part: PartReport, folder: Path) -> dict[str, list[Listed]]:
    """Each trial's target, and then its sounds with their results."""

    def address(path: Path) -> str:
        return quote(path.relative_to(folder).as_posix())

    results, design = _results(part), part.design
    trials = {t: [Listed("Target", address(path), {})] for t, path in design.targets.items()}
    for (trial, name), path in design.sounds.items():
        listed = Listed(name, address(path), results.get((trial, name), {}))
        trials.setdefault(trial, []).append(listed)
    return trials


def _results(part: PartReport) -> dict[tuple[str, str], dict[str, str]]:
    found: dict[tuple[str, str], dict[str, str]] = {}
    for table in part.section.blocks():
        if isinstance(table, ReportTable) and table.name.rpartition("_")[2] == "sounds":
            scale = table.name.removesuffix("sounds").rstrip("_")
            label = scale or f"Mean {table.caption.removesuffix(' of each sound.').lower()}"
            rows = zip(
                table.data.itertuples(),
                table.cells["Mean"],
                table.cells["95% interval"],
                strict=True,
            )
            for row, mean, interval in rows:
                shown = mean if interval == say.DASH else f"{mean} ({interval})"
                own = found.setdefault((row.trial, row.stimulus), {})
                own |= (
                    {"Condition": row.condition} if row.condition not in ("", row.stimulus) else {}
                )
                own[label] = f"{shown}, n = {row.n}"
    is_of_pairs = methods.columns_of(part.design.method).against
    if part.analysis and not is_of_pairs and (metric := part.analysis.part.metric):
        for sound, value in part.rows.groupby(["trial", "stimulus"])[metric].first().items():
            found.setdefault(sound, {})[say.metric_label(metric)] = say.number(value, 3)
    return found
