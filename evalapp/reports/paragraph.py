"""The methods paragraph, ready to paste into a paper."""

import platform
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version

from evalapp import methods
from evalapp.analysis.estimate import SEED
from evalapp.reports.building import Report
from evalapp.reports.parts import PartReport
from evalapp.reports.people import NARROW_BAND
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
    """It says all that was done, and nothing that was not."""
    answered = [part for part in report.parts if part.analysis]
    sentences, said = list(_people(report)), dict[str, str]()

    def once(subject: str, text: str, part: PartReport) -> str:
        first = said.setdefault(text, part.name)
        return (
            f"{subject} the same as in the part “{first}”." if text and first != part.name else text
        )

    for part in answered:
        sentences += [f"Part “{part.name}”:"] if len(answered) > 1 else []
        sentences += _task(part)
        sentences.append(once("The stimuli and playback were", " ".join(part.design.account), part))
        sentences += _running(part)
        sentences.append(once("The analysis was", part.section.analysis, part))
    analyses = [part.analysis for part in answered if part.analysis]
    sentences += dict.fromkeys(text for analysis in analyses for text in analysis.definitions())
    unused = {"choix"} - {name for part in answered for name in part.method.libraries}
    ours, *libraries = (f"{name} {x}" for name, x in versions().items() if name not in unused)
    sentences.append(f"The analysis ran in {ours}, on {say.listed(libraries)}.")
    if any(relation for part in answered for relation in part.relations):
        sentences.append(f"Where a p value needed Monte Carlo draws, their seed was {SEED}.")
    if report.results.seed is not None:
        sentences.append(f"The orders of presentation had the seed {report.results.seed}.")
    return say.joined(*sentences)


def _people(report: Report) -> Iterator[str]:
    people, rules = report.people, report.results.rules
    who = "simulated listener" if report.simulated == len(people.roll) else "listener"
    yield f"The study had {say.counted(len(people.roll), who)}."
    if 0 < report.simulated < len(people.roll):
        yield f"Of these, {report.simulated} were simulated."
    if rules:
        yield f"Rules fixed beforehand excluded whoever {' or '.join(rules)}."
    if people.excluded:
        yield people.left_out()
    if narrow := len(people.narrow_band):
        yield f"For {narrow} of them, audio was played at under {NARROW_BAND // 1000} kHz."


def _task(part: PartReport) -> Iterator[str]:
    assert part.analysis
    rows = part.rows
    sides = ["stimulus", *filter(None, [methods.columns_of(part.design.method).against])]
    heard = {sound for side in sides for sound in zip(rows["trial"], rows[side], strict=True)}
    sounds = say.counted(len(heard), "sound")
    trials, listeners = rows["trial"].nunique(), rows["participant"].nunique()
    yield (
        f"In {say.counted(trials, 'trial')} of {sounds} in all, "
        f"{say.counted(listeners, 'listener')} {part.method.procedure}."
    )
    each = rows[["participant", "trial"]].drop_duplicates()["participant"].value_counts()
    if each.min() < trials:
        yield f"Each listener answered {say.bounds(each.min(), each.max(), 0)} of the trials."
    yield from part.analysis.task_sentences()


def _running(part: PartReport) -> Iterator[str]:
    settings, roles = part.design.settings, set(part.answers["role"].unique())
    orders = {"pages": settings.get("shuffle_trials")}
    orders["sounds on a page"] = settings.get("shuffle_sounds") and part.rows["position"].max() > 1
    if shuffled := [f"of {name}" for name, is_shuffled in orders.items() if is_shuffled]:
        yield f"The order {say.listed(shuffled)} was counterbalanced."
    if seconds := settings.get("minimum_listening"):
        yield f"Each sound had to be heard for at least {seconds:g} s."
    if unscored := [role for role in ("practice", "catch") if role in roles]:
        yield f"{say.capital(say.listed(unscored))} trials were not scored."
    if "repeat" in roles and not methods.columns_of(part.design.method).asked_again:
        yield "Repeated trials were averaged."
    if part.screening:
        yield part.screening.outcome()
