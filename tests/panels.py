"""Answers tables of simulated listeners, for every method."""

import json
from inspect import signature

import numpy as np
import pandas as pd

from evalapp import methods
from evalapp.analysis.panel import Panel
from evalapp.reports import build_report, export_bytes, read_results
from evalapp.reports.sections.blocks import ReportTable
from matcher.common.tables import write_csv

ERROR = "relative_spectral_error"
METHODS = [name for name in methods.NAMES if name != "threshold"]  # whose answers form tracks


def heard(listeners=8, trials=6, sounds=5, *, noise=0.08, seed=0):
    """A row for each listener and sound, with how far it `seems`: its error plus noise."""
    rng = np.random.default_rng(seed)
    shape = listeners, trials, sounds
    i, t, k = np.indices(shape).reshape(3, -1)
    error = (np.arange(sounds) + rng.random((trials, sounds))) / sounds
    seems = error + noise * rng.normal(size=shape[1:]) + noise * rng.normal(size=shape)
    return pd.DataFrame(
        {
            "participant": [f"S{n + 1}" for n in i],
            "trial": [f"tone{n + 1}" for n in t],
            "stimulus": [f"match{n + 1}" for n in k],
            ERROR: error[t, k],
            "seems": seems.ravel(),
        }
    )


def answers(method, *args, **options):
    rows = heard(*args, **options)
    seems = rows.pop("seems")
    near = 1 - seems.clip(0, 1)
    match method:
        case "ranking":
            return rows.assign(rank=seems.groupby([rows["participant"], rows["trial"]]).rank())
        case "semantic":
            return rows.assign(scale="good-bad", rating=(6 - 5 * near).round())
        case "category":
            return rows.assign(method=method, rating=(1 + 4 * near).round())
        case "continuous":
            return rows.assign(method=method, rating=(100 * near).round(), good_end="high")
        case "bs1116":
            return rows.assign(rating=(1 + 4 * near).round(1), reference_rating=5.0)
        case "abx":
            lucky = np.random.default_rng(1).random(len(rows)) < 1 - near / 2
            return rows.assign(correct=lucky.astype(int))
        case "mushra":
            hidden = rows.query("stimulus == 'match1'").assign(stimulus="reference", **{ERROR: 0})
            rated = [rows.assign(rating=(100 * near).round()), hidden.assign(rating=100)]
            return pd.concat(rated, ignore_index=True)
    rows = rows.assign(near=seems)
    if method == "dissimilarity":
        others = rows.rename(columns={"stimulus": "opponent", "near": "other", ERROR: "error"})
        pairs = rows.merge(others).query("stimulus != opponent")
        pairs[ERROR] = abs(pairs[ERROR] - pairs.pop("error"))
        return pairs.assign(
            dissimilarity=pairs[ERROR] + abs(pairs.pop("near") - pairs.pop("other"))
        )
    others = rows.drop(columns=ERROR).rename(columns={"stimulus": "opponent", "near": "other"})
    pairs = rows.merge(others).query("stimulus != opponent")
    return pairs.assign(preferred=(pairs.pop("near") < pairs.pop("other")).astype(int))


def panel_of(scores, **metrics):
    """From listeners x trials x sounds, and each metric's trials x sounds."""
    t, i, k = np.nonzero(np.isfinite(scores.swapaxes(0, 1)))
    listeners, trials, sounds = scores.shape
    places = {"trial": t, "listener": i, "sound": t * sounds + k}
    return Panel(
        list(map(str, range(listeners))),
        list(map(str, range(trials))),
        pd.DataFrame({"t": np.repeat(np.arange(trials), sounds)}),
        pd.DataFrame(places | {"score": scores[i, t, k]}),
        1,
        {name: grid.ravel() for name, grid in metrics.items()},
    )


def saved(rows, folder, name="table.csv"):
    with (folder / name).open("w", encoding="utf-8", newline="") as file:
        write_csv(file, list(rows), rows.itertuples(index=False))
    return folder / name


def report_on(rows, folder, **options):
    """Each option goes to whichever of `read_results` and `build_report` takes it."""
    names = signature(build_report).parameters.keys() - {"method"}
    building = {name: options.pop(name) for name in names & options.keys()}
    return build_report(read_results(saved(rows, folder), **options), **building)


def awkward_report(folder):
    """Forty simulated listeners in two groups, long names, and characters unknown to TeX."""
    kinds = ("ranking", "mushra", "semantic", "abx", "preference")
    sizes = {kind: (40, 9 if kind == "ranking" else 3, 3) for kind in kinds}
    rows = pd.concat(
        answers(kind, *size, noise=0.25).assign(method=kind) for kind, size in sizes.items()
    )
    names = {f"match{n}": f"WAVENET_MMM_48kHz_large_model_checkpoint_{n}00000" for n in (1, 2, 3)}
    rows = rows.replace({"stimulus": names, "opponent": names})
    odd = "F♯ ≈ G♭, Δ ≤ 5 µs, 50% & $x_1 🎹 日本 Dvořák ą «ß» 90° ½"
    rows = rows.assign(
        participant="listener-from-the-second-panel-" + rows["participant"],
        trial=rows["trial"] + "_Steinway_grand_piano_F♯3_fortissimo_close_microphone",
        condition=rows["stimulus"],
        group=np.where(
            rows["participant"].str.len() > 2, "Musicians with ten years of training", "Others"
        ),
        comment=np.where(rows["participant"] == "S1", f"{odd} {'and so on ' * 30}{'w' * 90}", ""),
        simulated=1,
        **{"a_metric_with_a_very_long_name_indeed_that_never_ends": rows[ERROR].round(1)},
    )
    return report_on(rows.reset_index(drop=True), folder, simulated=True)


def first_part(report):
    return json.loads(export_bytes(report, "report.json"))["parts"][0]


def words(report):
    """All that a reader is told, without drawing the figures."""
    texts = []
    for part in report.parts:
        headline = part.section.headline
        texts += [headline.verdict, headline.detail, *headline.cautions]
        texts += [block for block in part.section.blocks() if isinstance(block, str)]
    for table in report.named(ReportTable).values():
        texts += [table.note, *(cell for column in table.cells.values() for cell in column)]
    return " ".join(texts)


def cells(results, columns="participant trial stimulus rating"):
    return sorted(map(tuple, results.table[columns.split()].to_numpy().tolist()))


def conditions(results):
    part = first_part(build_report(results))
    found = part["scales"]["rating"] if "scales" in part else part
    return {name: each["mean"] for name, each in found["conditions"].items()}
