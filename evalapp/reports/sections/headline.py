"""The answer to a report's main question: does the metric predict what listeners hear?"""

import math
from typing import Any

from evalapp.analysis.crossed import ROUGH_BELOW
from evalapp.analysis.estimate import Estimate
from evalapp.analysis.prediction import Prediction, WithinTrials
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.blocks import Gauge, Headline, Tone

LOUDNESS = "loudness_difference"
STRONG = 0.5  # the least rho, over the whole interval, that earns a plain yes


def metric_headline(prediction: Prediction, metric: str, p: float, about: str) -> Headline:
    """`about` names what is predicted, such as "the rankings"."""
    name, rho = say.metric_name(metric), prediction.rho(metric)
    tone, verdict = _verdict(rho, name, about)
    marks = {say.metric_label(metric): rho}
    sentences = [_finding(prediction, rho, p)]
    if isinstance(prediction, WithinTrials):
        lower, upper = prediction.ceiling
        if math.isnan(lower):
            sentences.append("A noise ceiling needs three listeners in a trial.")
        else:
            marks["Noise ceiling"] = Estimate(low=lower, high=upper)
            bounds = say.bounds(lower, upper)
            sentences.append(f"The listeners’ own agreement puts the noise ceiling at {bounds}.")
    if metric != LOUDNESS and rho.defined:
        loudness = prediction.rho(LOUDNESS) if LOUDNESS in prediction.panel.metrics else None
        sentences.append(_loudness(loudness))
        if loudness and loudness.defined:
            marks["Loudness alone"] = loudness
    negative = any(mark.low < 0 or mark.value < 0 for mark in marks.values())
    return Headline(
        question=f"Does {name} predict {about}?",
        verdict=verdict,
        detail=" ".join(sentences),
        tone=tone,
        gauge=Gauge("Spearman’s ρ", -1 if negative else 0, 1, marks) if rho.defined else None,
        cautions=_cautions(prediction, metric, rho),
    )


def metric_values(prediction: Prediction, metric: str, p: float) -> dict[str, Any]:
    """The same, for report.json."""
    rho = prediction.rho(metric)
    values = {"metric": metric, "p": p, "undefined_because": rho.why or None}
    values["metrics"] = prediction.league().set_index("metric").to_dict("index")
    if not isinstance(prediction, WithinTrials):
        return values | {"rho": rho.value, "rho_ci": rho.interval}
    return values | {
        "mean_rho": rho.value,
        "mean_rho_ci": rho.interval,
        "noise_ceiling": prediction.ceiling,
        "n": rho.n,
    }


def _verdict(rho: Estimate, name: str, about: str) -> tuple[Tone, str]:
    if not rho.defined:
        return "neutral", "These answers cannot say."
    if rho.interval is None:
        return "neutral", "There are too few answers to say yet."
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


def _finding(prediction: Prediction, rho: Estimate, p: float) -> str:
    panel = prediction.panel
    listeners = say.counted(len(panel.listeners), "listener")
    if isinstance(prediction, WithinTrials):
        scope = f"Over {listeners} and {say.counted(len(panel.trials), 'trial')}, mean ρ"
    else:
        scope = f"Over {say.counted(rho.n, 'sound')}, ρ with the mean of {listeners}"
    test = "" if math.isnan(p) else f", {say.p_clause(p)}"
    return f"{scope} is {say.stated(rho)}{test}."


def _loudness(loudness: Estimate | None) -> str:
    if loudness is None:
        return "Loudness was not measured, so it cannot be ruled out as the cue."
    if not loudness.defined:
        return "Loudness alone predicts nothing here: it does not tell the sounds apart."
    return f"Loudness alone would give {say.stated(loudness)}."


def _cautions(prediction: Prediction, metric: str, rho: Estimate) -> list[str]:
    cautions, trials = [], len(prediction.panel.trials)
    if rho.interval and trials < ROUGH_BELOW:
        caution = (
            f"With {say.counted(trials, 'trial')}, under about a dozen, the interval is rough."
        )
        cautions.append(caution)
    if isinstance(prediction, WithinTrials) and rho.defined:
        answered = len(prediction.panel.answers.values)
        if answered > rho.n:
            cautions.append(
                f"{answered - rho.n} of {answered} answers have no ρ and are not in the mean: "
                "they, or the metric, do not tell the sounds of their trial apart."
            )
    measured = metric != LOUDNESS and LOUDNESS in prediction.panel.metrics
    explains = measured and prediction.rho(LOUDNESS).low > 0
    if explains and not prediction.difference(metric, LOUDNESS).low > 0:
        cautions.append("Listeners may have judged by loudness: the metric does no better than it.")
    return cautions
