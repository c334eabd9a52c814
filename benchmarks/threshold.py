"""Bias and coverage of the threshold, with simulated listeners whose threshold is known.

    python -m benchmarks.threshold [STUDIES]

Listeners answer through the task's own staircase and simulated listener; only the sounds are left
out. Their function is that of signal detection theory, not the Weibull that the report fits.
"""

import sys
from dataclasses import dataclass
from random import Random

import numpy as np
import pandas as pd

from evalapp.methods.threshold.report import ThresholdReport
from evalapp.methods.threshold.task import Threshold, next_rung
from evalapp.reports.designs import Design
from evalapp.reports.sections.base import Part

LADDERS = {
    "12 rungs, 0.01 to 0.5": np.geomspace(0.01, 0.5, 12),
    "6 rungs, 0.0125 to 0.4": np.geomspace(0.0125, 0.4, 6),
    "10 even rungs, 0.03 to 0.3": np.linspace(0.03, 0.3, 10),
}
PANELS = [(1, 1, 0.0), (8, 1, 0.0), (6, 3, 0.0), (24, 1, 0.0), (12, 4, 0.25)]


@dataclass
class LevelEar:
    """Hears A at a level from B and C."""

    level: float
    noise: float
    random: Random

    def exact(self, slot, other):
        return self.level * ("A" in (slot, other))


def tracks(ladder, thresholds, random, answers=40):
    """The answers table of listeners x trials whose true thresholds are given."""
    rows = []
    for (listener, trial), threshold in np.ndenumerate(thresholds):
        outcomes = []
        for page in range(answers):
            rung = next_rung(outcomes, len(ladder))
            ear = LevelEar(ladder[rung], threshold, random)
            outcomes.append(Threshold.simulate({}, ear)["choice"] == "A")
            rows.append((f"S{listener}", f"T{trial}", page, rung + 1, ear.level, outcomes[-1]))
    table = pd.DataFrame(rows, columns=["participant", "trial", "page", "rung", "level", "correct"])
    return table.astype({"correct": float}).assign(measure="error")


def analysed(rows):
    return ThresholdReport(Part("threshold", rows, Design("threshold"), {}, None))


def accuracy(ladder, listeners, trials, spread, studies):
    """The bias, as a share, and the share of intervals that hold the true threshold."""
    rng, random, ratios, covered = np.random.default_rng(0), Random(0), [], []
    for _ in range(studies):
        truth = np.exp(rng.uniform(np.log(0.06), np.log(0.13)))
        effects = rng.normal(0, spread, (listeners, 1)) + rng.normal(0, spread, trials)
        found = analysed(tracks(ladder, truth * np.exp(effects), random)).threshold
        if found.defined:
            ratios.append(found.value / truth)
            covered.append(found.low <= truth <= found.high)
    return np.mean(ratios) - 1, np.mean(covered)


def main():
    studies = int(sys.argv[1]) if len(sys.argv) > 1 else 400
    print("| Ladder | Listeners x targets | SD of log threshold | Bias | Coverage |")
    for name, ladder in LADDERS.items():
        for listeners, trials, spread in PANELS:
            bias, coverage = accuracy(ladder, listeners, trials, spread, studies)
            print(f"| {name} | {listeners} x {trials} | {spread} | {bias:+.1%} | {coverage:.1%} |")


if __name__ == "__main__":
    main()
