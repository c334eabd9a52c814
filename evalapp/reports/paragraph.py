"""The methods paragraph, ready to paste into a paper."""

import platform
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import pandas as pd

from evalapp import methods
from evalapp.analysis.estimate import SEED
from evalapp.reports.building import Report
from evalapp.reports.parts import PartReport
from evalapp.reports.people import NARROW_BAND
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.base import MethodReport

LIBRARIES = {
    "numpy": "NumPy",
    "scipy": "SciPy",
    "pandas": "pandas",
    "pingouin": "pingouin",
    "choix": "choix",
}
PLAYBACK = {
    "loop": "A sound looped until it was stopped.",
    "keep_position": "On a switch between sounds, playback went on from the same moment.",
    "hold": "A sound played only while its button was held.",
}


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(package) for package, name in LIBRARIES.items()}
    return {"evalapp": version("evalapp"), "Python": platform.python_version()} | libraries


def methods_paragraph(report: Report) -> str:
    """It says all that was done, and nothing that was not. Several parts get a paragraph each."""
    answered = [part for part in report.parts if part.analysis]
    if len(answered) == 1:
        (part,) = answered
        own = [_task(part), *part.design.account, *_running(part), part.section.analysis]
        return say.joined(*_people(report), *own, *_tools(report, answered))
    accounts = [part.design.account for part in answered] or [()]
    shared = [text for text in accounts[0] if all(text in account for account in accounts)]
    paragraphs, analysed = [[*_people(report), *shared]], dict[str, str]()
    for part in answered:
        analysis = part.section.analysis
        repeatable = {analysis: "The analysis was the same as"}
        repeatable |= {x.analysis(): "The metrics were analysed as" for x in part.relations[:1]}
        for text, same in repeatable.items():
            if text and (first := analysed.setdefault(text, part.name)) != part.name:
                analysis = analysis.replace(text, f"{same} in the part “{first}”.")
        account = (text for text in part.design.account if text not in shared)
        paragraphs.append(
            [f"Part “{part.name}”.", _task(part), *account, *_running(part), analysis]
        )
    paragraphs.append(list(_tools(report, answered)))
    return "\n\n".join(say.joined(*sentences) for sentences in paragraphs)


def _people(report: Report) -> Iterator[str]:
    people = report.people
    who = "simulated listener" if 0 < report.simulated == len(people.roll) else "listener"
    yield f"The study had {say.counted(len(people.roll), who)}."
    if 0 < report.simulated < len(people.roll):
        yield f"These included {say.counted(report.simulated, 'simulated listener')}."
    yield people.rules()
    if people.excluded:
        yield people.left_out()
    if narrow := len(people.narrow_band):
        listeners = say.counted(narrow, "listener")
        yield f"For {listeners}, audio was played at under {NARROW_BAND // 1000} kHz."


def _task(part: PartReport) -> str:
    rows = part.rows
    sides = ["stimulus", *filter(None, [methods.columns_of(part.design.method).against])]
    heard = pd.concat(rows[["trial", side]].set_axis(["trial", "sound"], axis=1) for side in sides)
    sounds = say.counted(len(heard.drop_duplicates()), "sound")
    trials = rows["trial"].nunique()
    each = rows[["participant", "trial"]].drop_duplicates()["participant"].value_counts()
    text = (
        f"In {say.counted(trials, 'trial')} ({sounds} in all), "
        f"{say.counted(len(each), 'listener')} {part.method.procedure}."
    )
    if each.min() < trials:
        text += f" Each listener answered {say.bounds(each.min(), each.max(), 0)} of the trials."
    return text


def _running(part: PartReport) -> Iterator[str]:
    yield from _settings_of_pool(part)
    roles = set(part.answers["role"].unique())
    if unscored := [role for role in ("practice", "catch") if role in roles]:
        yield f"{say.capital(say.listed(unscored))} trials were not scored."
    if "repeat" in roles and not methods.columns_of(part.design.method).asked_again:
        yield "Repeated trials were averaged."
    if part.screening:
        yield part.screening.outcome()


def _settings_of_pool(part: PartReport) -> Iterator[str]:
    """What holds for only some of the pooled parts is said of those by name."""
    assert part.analysis
    design, whole = part.design, part.analysis.part
    if not design.pool:
        yield from _settings(part.analysis)
        return
    said: dict[str, list[str]] = {}  # by a part's changes, since many parts may be run alike
    holders: dict[str, list[str]] = defaultdict(list)
    for name, changes in design.pool.items():
        if (key := repr(changes)) not in said:
            own = replace(design, settings=design.settings | changes, pool={})
            said[key] = list(filter(None, _settings(part.method(replace(whole, design=own)))))
        for sentence in dict.fromkeys(said[key]):
            holders[sentence].append(f"“{name}”")
    yield from (sentence for sentence, names in holders.items() if len(names) == len(design.pool))
    for sentence, names in holders.items():
        if len(names) < len(design.pool):
            parts = f"part{'s' * (len(names) > 1)} {say.listed(names)}"
            yield f"In the pooled {parts}, {say.uncapital(sentence)}"


def _settings(analysis: MethodReport) -> Iterator[str]:
    settings, rows = analysis.part.design.settings, analysis.part.rows
    if groups := settings.get("groups"):
        yield f"The listeners were those of the group {' or '.join(groups)}."
    yield from analysis.task_sentences()
    orders = {"pages": settings.get("shuffle_trials")}
    orders["sounds on a page"] = settings.get("shuffle_sounds") and rows["position"].max() > 1
    if shuffled := [f"of {name}" for name, is_shuffled in orders.items() if is_shuffled]:
        yield f"The order {say.listed(shuffled)} was counterbalanced."
    if seconds := settings.get("minimum_listening"):
        yield f"Each sound had to be heard for at least {seconds:g} s."
    yield from (PLAYBACK[name] for name, is_on in (settings.get("playback") or {}).items() if is_on)


def _tools(report: Report, answered: list[PartReport]) -> Iterator[str]:
    metrics = [x for part in answered if part.analysis for x in part.analysis.definitions().items()]
    defined = {name: text for name, text in metrics if text}
    yield from defined.values()
    if rest := dict.fromkeys(say.metric_name(name) for name, _ in metrics if name not in defined):
        yield f"The report also gives ρ for {say.listed(list(rest), 14)}."
    unused = {"choix"} - {name for part in answered for name in part.method.libraries}
    ours, *libraries = (f"{name} {x}" for name, x in versions().items() if name not in unused)
    yield f"The analysis ran in {ours}, on {say.listed(libraries)}."
    if any(relation for part in answered for relation in part.relations):
        yield f"Where a p value needed Monte Carlo draws, their seed was {SEED}."
    if report.results.seed is not None:
        yield f"The orders of presentation had the seed {report.results.seed}."
