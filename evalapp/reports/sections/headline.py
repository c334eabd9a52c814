"""The answer to a report's main question: does the metric predict what listeners hear?"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from evalapp.analysis.crossed import ROUGH_BELOW
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import WithinTrials
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Gauge, Headline, Tone
from evalapp.reports.sections.conditions import planned_finding

if TYPE_CHECKING:
    from evalapp.reports.sections.metrics import Relation

# Cues that would let listeners sort sounds without attending to their timbre.
CUES = {"loudness_difference": "loudness", "pitch_difference": "pitch"}
STRONG = 0.5  # the least rho, over the whole interval, that earns a plain yes
NAME_IT = "--larger-is-closer or --smaller-is-closer"


def metric_headline(relation: "Relation") -> Headline:
    prediction, metric, rho, p = relation.prediction, relation.metric, relation.rho, relation.p
    test = "" if math.isnan(p) else f", {say.p_clause(p)}"
    sentences = [f"{relation.scope()} is {say.stated(rho)}{test}."]
    planned = relation.league.pairs[0] if relation.league.pairs else ()
    marks = {say.metric_label(name): prediction.rho(name) for name in (metric, *planned)}
    if ceiling := prediction.ceiling:
        if math.isnan(ceiling[0]):
            sentences.append("A noise ceiling needs three listeners in a trial.")
        else:
            marks["Noise ceiling"] = Estimate(low=ceiling[0], high=ceiling[1])
            bounds = say.bounds(*ceiling)
            sentences.append(f"The listeners’ own agreement puts the noise ceiling at {bounds}.")
    if rho.defined:
        cues = _cues(relation)
        sentences += [_alone(cue, alone) for cue, alone in cues.items()]
        marks |= {f"{say.capital(cue)} alone": x for cue, x in cues.items() if x.defined}
        if "loudness" not in cues and metric not in CUES:
            sentences.append("Loudness was not measured, so it cannot be ruled out as the cue.")
    negative = any(mark.low < 0 or mark.value < 0 for mark in marks.values())
    tone, verdict = _verdict(relation)
    headline = Headline(
        question=f"Does {say.metric_name(metric)} predict {relation.about}?",
        verdict=verdict,
        detail=" ".join(sentences),
        tone=tone,
        gauge=Gauge("Spearman’s ρ", -1 if negative else 0, 1, marks) if rho.defined else None,
        cautions=list(_cautions(relation)),
    )
    return _led_by_comparison(headline, relation) if planned else headline


def untested_column(relation: "Relation") -> str:
    """A sentence on the strongest of a table's columns, when none is under test."""
    if not relation.part.metrics:
        return ""
    best = next(relation.league.table.itertuples())
    if not best.rho_low > 0:
        return ""
    rho = say.stated(Estimate(best.rho, best.rho_low, best.rho_high))
    return (
        f"The column {best.metric} follows {relation.about} with a strength of ρ = {rho}, if "
        f"{best.closer} means closer. To test it, name it with {NAME_IT}."
    )


def _led_by_comparison(headline: Headline, relation: "Relation") -> Headline:
    pair = next(relation.league.planned_by_name.itertuples())
    better, worse = (pair.first, pair.second)[:: 1 if pair.difference > 0 else -1]
    verdict = f"This study cannot tell {pair.first} from {pair.second}."
    if pair.p_holm < 0.05:
        verdict = f"{say.capital(better)} predicts {relation.about} better than {worse}."
    own = f"For {say.metric_name(relation.metric)}: {say.uncapital(headline.detail)}"
    return replace(
        headline,
        question=f"Which predicts {relation.about} better, {pair.first} or {pair.second}?",
        verdict=verdict,
        detail=f"{planned_finding(pair, relation.figure)} {own}",
        tone="partly" if pair.p_holm < 0.05 else "neutral",
    )


def _verdict(relation: "Relation") -> tuple[Tone, str]:
    part, rho, about = relation.part, relation.rho, relation.about
    name = say.metric_name(relation.metric)
    if relation.metric in part.design.fitted_metrics:
        return "neutral", f"There is no verdict: {name} was fitted to these very answers."
    if not rho.defined:
        return "neutral", "These answers cannot say."
    if rho.interval is None:
        return "neutral", "There are too few answers to say yet."
    if relation.metric in part.unknown_direction:
        if rho.low <= 0:
            return "neutral", f"Neither direction of {name} clearly fits {about}."
        closer = "smaller" if part.metrics[relation.metric] > 0 else "larger"
        strength = f"{'strongly' if rho.low >= STRONG else 'in part'} (ρ = {say.number(rho.value)})"
        return "partly", f"If {closer} means closer, {name} follows {about} {strength}."
    if rho.low >= STRONG:
        return "yes", f"Yes: {name} predicts {about} well."
    if rho.low > 0:
        extent = "in part" if rho.high < 0.8 else "at least in part"
        return "partly", f"{say.capital(extent)}: {name} predicts {about} better than chance."
    if rho.high < 0:
        return "no", f"No: {name} runs against {about}."
    if rho.high < STRONG:
        return "no", f"No: {name} predicts {about} weakly, if at all."
    return "neutral", "This study cannot tell: its interval runs from no agreement to much."


def _cues(relation: "Relation") -> dict[str, Estimate]:
    measured = (name for name in CUES if name in relation.part.metrics and name != relation.metric)
    return {CUES[name]: relation.prediction.rho(name) for name in measured}


def _alone(cue: str, rho: Estimate) -> str:
    if not rho.defined:
        return f"{say.capital(cue)} alone predicts nothing here: it does not tell the sounds apart."
    return f"{say.capital(cue)} alone would give {say.stated(rho)}."


def _cautions(relation: "Relation") -> Iterator[str]:
    part, prediction, metric = relation.part, relation.prediction, relation.metric
    rho, panel = relation.rho, prediction.panel
    count, unit = len(panel.trials), relation.unit
    if prediction.independent_sounds:
        count, unit = len(panel.sounds), "sound"
    if rho.interval and count < ROUGH_BELOW:
        yield f"With {say.counted(count, unit)}, under about a dozen, the interval is rough."
    if rho.low <= 0 < rho.value and relation.p < 0.05:
        yield (
            "The p says that the metric beats chance on these sounds. The interval, which the "
            "verdict follows, also allows for other sounds and listeners."
        )
    if (covered := prediction.coverage(metric)) < len(panel.sounds):
        yield f"The metric has values for only {covered} of {len(panel.sounds)} sounds."
    if isinstance(prediction, WithinTrials) and 0 < rho.n < (answered := len(panel.answers.values)):
        yield (
            f"{answered - rho.n} of {answered} answers have no ρ and are not in the mean: "
            "they, or the metric, do not tell the sounds of their trial apart."
        )
    for name, cue in CUES.items():
        explains = name != metric and name in part.metrics and prediction.rho(name).low > 0
        if explains and not prediction.difference(metric, name).low > 0:
            yield f"Listeners may have judged by {cue}: the metric does no better than it."
    if metric in part.unknown_direction:
        yield f"The metric’s direction was chosen to fit the answers. State it with {NAME_IT}."
    if metric in part.design.added_metrics:
        yield "This metric was added after the study began, so the result is exploratory."
    if metric in part.design.fitted_metrics:
        yield "A metric is flattered by the answers that it was fitted to. Test it on a new study."
