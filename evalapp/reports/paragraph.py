"""The methods paragraph, ready to paste into a paper."""

import platform
from functools import cache
from importlib.metadata import version

from evalapp import methods
from evalapp.analysis.estimate import SEED
from evalapp.reports.building import PartReport, Report
from evalapp.reports.sections import wording as say

LIBRARIES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "pandas": "pandas",
    "pingouin": "pingouin",
    "choix": "choix",
}


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(package) for package, name in LIBRARIES.items()}
    return {"evalapp": version("evalapp"), "Python": platform.python_version()} | libraries


def methods_paragraph(report: Report) -> str:
    people, results = report.people, report.results
    who = "simulated listener" if people.simulated == len(people.roll) else "listener"
    sentences = [f"The study had {say.counted(len(people.roll), who)}."]
    if 0 < people.simulated < len(people.roll):
        sentences.append(f"Of these, {people.simulated} were simulated.")
    if results.rules:
        sentences.append(f"Rules fixed beforehand excluded whoever {' or '.join(results.rules)}.")
    if people.excluded:
        reasons = say.listed(list(dict.fromkeys(people.excluded.values())), 4)
        sentences.append(f"The analysis leaves out {len(people.excluded)} of them ({reasons}).")
    for part in report.parts:
        sentences += _about(part) if len(part.rows) else []
    libraries = [f"{name} {number}" for name, number in versions().items()]
    sentences.append(f"The analysis ran in {libraries[0]}, on {say.listed(libraries[1:])}.")
    orders = "" if results.seed is None else f", and the orders of presentation {results.seed}"
    sentences.append(f"Monte Carlo tests had the seed {SEED}{orders}.")
    return " ".join(dict.fromkeys(filter(None, sentences)))


def _about(part: PartReport) -> list[str]:
    rows, design = part.rows, part.design
    sounds = len(rows.drop_duplicates(["trial", "stimulus"]))
    scope = (
        f"{say.counted(rows['trial'].nunique(), 'trial')} of {say.counted(sounds, 'sound')} in all"
    )
    listeners = say.counted(rows["participant"].nunique(), "listener")
    sentences = [f"In {scope}, {listeners} {part.method.procedure}."]
    if design.selection:
        chosen = design.selection.description.rstrip(".")
        sentences.append(f"The stimuli were as follows: {chosen[:1].lower()}{chosen[1:]}.")
    if design.seeds:
        sentences.append(
            f"The stimuli were made with seed {say.listed(list(map(str, design.seeds)))}."
        )
    if design.settings.get("shuffle_trials") and design.settings.get("shuffle_sounds"):
        sentences.append("The order of trials and of sounds was counterbalanced.")
    if (rows["role"] == "repeat").any() and not methods.columns_of(design.method).asked_again:
        sentences.append("Repeated trials were averaged.")
    return [*sentences, part.section.analysis]
