"""How four measures see one FM element as its carrier and index move (figures 6.3, 6.4, 6.6)."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from matcher.evolution.run import Floats
from matcher.experiments.options import Options
from matcher.experiments.report import write_page
from matcher.experiments.statistics import Tables
from matcher.search.objective import Objective
from matcher.sound import RATE
from matcher.sound.spectra import FRAME, smoothed_spectra
from matcher.synth.models import FUNDAMENTAL, MAX_INDEX, MAX_RATIO, Model
from matcher.synth.rendering import render
from matcher.synth.space import Space

MODEL = Model("static", 1)
TARGET = np.array([0.5, 1.0, 0.5, 0.5])  # both oscillators at 1760 Hz, amplitude 1, index 4
CARRIERS, INDICES = 321, 33
WINDOW = 20


def landscapes(window: int = WINDOW) -> pd.DataFrame:
    """A row for each carrier and index, with its distance from the target by each measure."""
    space = Space(MODEL, FRAME)
    index, carrier = np.mgrid[0 : 1 : INDICES * 1j, 0 : 1 : CARRIERS * 1j].reshape(2, -1)
    points = np.tile(TARGET, (len(index), 1))
    points[:, 0], points[:, 3] = carrier, index
    target = render(space.patch(TARGET))
    features = np.array([_features(render(space.patch(point))) for point in points])
    crossings, centroid = np.abs(features - _features(target)).T
    return pd.DataFrame(
        {
            "carrier_hz": carrier * MAX_RATIO * FUNDAMENTAL,
            "index": index * MAX_INDEX,
            "zero_crossings": crossings,
            "centroid_hz": centroid,
            "error": Objective(target, MODEL, frames=1, window=1)(points),
            "windowed_error": Objective(target, MODEL, frames=1, window=window)(points),
        }
    )


def _features(frame: Floats) -> tuple[float, float]:
    """Zero crossings, and the spectral centroid in hertz, which silence has none of."""
    spectrum = smoothed_spectra(frame, frames=1, window=1)[0]
    weighted = spectrum @ np.fft.rfftfreq(FRAME, 1 / RATE)
    centroid = weighted / spectrum.sum() if spectrum.any() else np.nan
    return np.diff(np.signbit(frame)).sum(), centroid


def write_landscapes(options: Options, folder: Path) -> Tables:
    window = options.window if "window" in options.model_fields_set else WINDOW
    table = landscapes(window)
    titles = {
        "zero_crossings": "Difference in zero crossings (Figure 6.3a)",
        "centroid_hz": "Difference in centroid, Hz (Figure 6.3b)",
        "error": "Relative spectral error (Figure 6.4)",
        "windowed_error": f"Relative spectral error, window {window} (Figure 6.6)",
    }
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    for axes, (measure, title) in zip(figure.subplots(2, 2).flat, titles.items(), strict=True):
        grid = table.pivot(index="index", columns="carrier_hz", values=measure)
        figure.colorbar(axes.pcolormesh(grid.columns, grid.index, grid, cmap="viridis_r"))
        axes.plot(TARGET[0] * MAX_RATIO * FUNDAMENTAL, TARGET[3] * MAX_INDEX, "r+", markersize=10)
        axes.set(xlabel="Carrier, Hz", ylabel="Index")
        axes.set_title(title, size=10)
    figure.savefig(folder / "landscapes.png", dpi=130)
    write_page("landscapes", options, folder, tables=["landscapes"], sections=[])
    return {"landscapes": table}
