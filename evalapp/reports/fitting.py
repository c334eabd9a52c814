"""Fitting the facets' weights to a study's answers, and knowing a metric that was so fitted."""

import hashlib
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from evalapp import methods
from evalapp.analysis.correlation import spearman
from evalapp.analysis.estimate import Array, Estimate
from evalapp.analysis.pairs import split_half_ceiling
from evalapp.analysis.prediction import Prediction
from evalapp.analysis.weights import Comparisons, fit_weights, held_out
from evalapp.errors import EvalappError
from evalapp.reports.columns import COUNTED, reserved_columns
from evalapp.reports.results import Results
from evalapp.reports.sections import wording as say
from evalapp.reports.sections.facets import SHIPPED, by_facets, facets_of
from matcher import METRICS
from matcher.sound.metrics import find_metric
from matcher.sound.timbre import FACETS, IN_SAMPLE, PREFIX, FittedMetric

if TYPE_CHECKING:
    from evalapp.reports.building import Report
    from evalapp.reports.parts import PartReport
    from evalapp.reports.sections.metrics import Relation

FEWEST_TRIALS = 6  # for a figure from trials left out
SAME_VALUES = 1e-3  # the median gap within which a column is the fitted metric, rounded
FITTED, TIMBRE = "\0fitted", "timbre_distance"  # the first is no column's name


def fit_metric(report: "Report") -> FittedMetric:
    """Fit the weights to every part that judges sounds against a target or each other.

    `fit["parts"]` says how well they predict trials that were left out of the fit.
    """
    found = _fittable(report.parts)
    relations, predictions = list(found), list(found.values())
    if not found:
        raise EvalappError(_why_nothing(report))
    weights = fit_weights([Comparisons.of(each) for each in predictions], SHIPPED)
    values = held_out(predictions, SHIPPED)
    return FittedMetric(
        weights={n.removeprefix(PREFIX): round(w, 4) for n, w in zip(FACETS, weights, strict=True)},
        fit={
            "source": report.results.title,
            "simulated": report.simulated > 0,
            "parts": list(map(_figures, relations, predictions, values)),
        },
        answers=sorted(_digests(report.answers[report.answers["excluded"] == ""])),
    )


def _fittable(parts: Sequence["PartReport"]) -> dict["Relation", Prediction]:
    relations = (relation for part in parts for relation in part.relations)
    return {r: facets for r in relations if (facets := by_facets(r.part, r.prediction))}


def _why_nothing(report: "Report") -> str:
    if all(part.rows.empty for part in report.parts):
        simulated = report.results.simulated_left_out
        hint = "; simulated listeners are left out unless asked for" if simulated else ""
        return f"there are no answers to fit a metric to{hint}"
    if not any(part.relations for part in report.parts):
        return "no part asks how close sounds are, to a target or to each other"
    return (
        "the answers have no facets of timbre, which need a target for each trial; "
        "for a table, name its sounds with --stimuli"
    )


def _figures(relation: "Relation", facets: Prediction, fitted: Array) -> dict[str, Any]:
    """One relation's figure from left-out trials, beside the other metrics and the ceiling."""
    panel, part = relation.prediction.panel, relation.part
    others = {n: x for n, x in panel.metrics.items() if n not in part.design.fitted_metrics}
    others.setdefault(TIMBRE, Comparisons.of(facets).facets @ SHIPPED)
    prediction = type(facets)(replace(panel, metrics={FITTED: fitted} | others))
    rho = prediction.rho(FITTED) if len(panel.trials) >= FEWEST_TRIALS else Estimate()
    rhos = {name: each for name in others if (each := prediction.rho(name)).defined}
    ceiling = prediction.ceiling or split_half_ceiling(panel, lambda a, b: float(spearman(a, b)))
    return {
        "name": part.name,
        "about": relation.about,
        "listeners": len(panel.listeners),
        "trials": len(panel.trials),
        "verdict": _verdict(prediction, rho, relation.about),
        "predictive": bool(rho.low > 0),
        "held_out": _stored(rho) if rho.interval else None,
        "noise_ceiling": _rounded(ceiling) if ceiling and not math.isnan(ceiling[0]) else None,
        "metrics": {n: _stored(rhos[n]) for n in sorted(rhos, key=lambda n: -rhos[n].value)},
    }


def _verdict(prediction: Prediction, rho: Estimate, about: str) -> str:
    if rho.interval is None:
        few = len(prediction.panel.trials) < FEWEST_TRIALS
        why = f"that needs {FEWEST_TRIALS} trials" if few else rho.why
        return f"There is too little data to test the fitted metric on {about}: {why}."
    if not rho.low > 0:
        return f"The fitted metric is not shown to predict {about} of trials left out of the fit."
    gain = prediction.difference(FITTED, TIMBRE)
    beside = "better than" if gain.low > 0 else "no better than"
    beside = "not clearly better than" if gain.value > 0 and not gain.low > 0 else beside
    return (
        f"The fitted metric predicts {about} of trials left out of the fit, {beside} timbre "
        "distance."
    )


def _stored(rho: Estimate) -> dict[str, Any]:
    return {"rho": round(float(rho.value), 4), "rho_ci": rho.interval and _rounded(rho.interval)}


def _rounded(ends: tuple[float, float]) -> list[float]:
    return [round(float(end), 4) for end in ends]


def _digests(table: pd.DataFrame) -> Iterator[str]:
    """A short digest of what each listener said of each trial."""
    for method, rows in table[table["role"] == COUNTED[0]].groupby("method"):
        said = rows["stimulus"] + "=" + rows[methods.columns_of(method).score].map("{:g}".format)
        for names, own in said.groupby([rows["participant"], rows["trial"]]):
            yield hashlib.sha256(json.dumps([names, sorted(own)]).encode()).hexdigest()[:8]


def with_metric_file(results: Results, path: str | PathLike[str]) -> tuple[Results, str]:
    """The results with a fitted metric as a column, and that column's name."""
    fitted, name, table = FittedMetric.read(Path(path)), find_metric(path).name, results.table
    theirs, ours = set(fitted.answers), set(_digests(table))
    # By chance a few answers are the same in two studies of one set; most are not.
    if 2 * len(theirs & ours) > min(len(theirs), len(ours)):
        name += IN_SAMPLE
    name = f"{name}_metric" if name in reserved_columns() else name
    weights, values = pd.Series(fitted.distance.weights), pd.Series(math.nan, table.index)
    for part, rows in table.groupby("part"):
        values[rows.index] = facets_of(rows, results.designs[part])[weights.index] @ weights
    if len(table) and values.isna().all():
        raise EvalappError(f"{path}: the answers have no facets; name their sounds with --stimuli")
    return replace(results, table=table.assign(**{name: values.round(6)})), name


def fitted_on(parts: Sequence["PartReport"]) -> frozenset[str]:
    """The metrics that were fitted to these parts' own answers.

    One is known by the end of its name or, whatever its name, by having the fit's own values.
    """
    names = {name for part in parts for name in part.results.metrics}
    named = {name for name in names if name.endswith(IN_SAMPLE)}
    unknown = names - {*METRICS, *FACETS, *named}
    found = _fittable(parts) if unknown else {}
    compared = [Comparisons.of(each) for each in found.values()]
    weights = fit_weights(compared, SHIPPED)
    for relation, each in zip(found, compared, strict=True):
        for name in unknown & relation.prediction.panel.metrics.keys():
            gaps = pd.Series(relation.prediction.panel.metrics[name] - each.facets @ weights)
            if np.abs(gaps).dropna().quantile(0.5) < SAME_VALUES:
                named.add(name)
    return frozenset(named)


def shown(fitted: FittedMetric) -> dict[str, Any]:
    """A fit's weights and figures as rows of text, for the terminal and the console."""
    weights = sorted(fitted.distance.weights.items(), key=lambda each: -each[1])
    return {
        "simulated": fitted.fit["simulated"],
        "weights": [[FACETS[n].label, *say.numbers([w, FACETS[n].weight])] for n, w in weights],
        "parts": [
            {"title": _title(part), "verdict": part["verdict"], "rows": list(_rows(part))}
            for part in fitted.fit["parts"]
        ],
    }


def _title(part: dict[str, Any]) -> str:
    counts = [say.counted(part[f"{noun}s"], noun) for noun in ("listener", "trial")]
    return f"{say.capital(part['name'])}: {say.listed(counts)}"


def _rows(part: dict[str, Any]) -> Iterator[list[str]]:
    figures = {say.metric_label(name): figure for name, figure in part["metrics"].items()}
    for label, figure in {"Fitted, on trials left out": part["held_out"], **figures}.items():
        if figure:
            interval = say.span(*figure["rho_ci"]) if figure["rho_ci"] else say.DASH
            yield [label, say.number(figure["rho"]), interval]
    if ceiling := part["noise_ceiling"]:
        yield ["Noise ceiling", say.bounds(*ceiling), ""]
