"""Whether timbre distance rises along graded ladders: `python -m benchmarks.rungs SET`.

SET was made by `matcher match SOUNDS --choose ladder`. Each rung departs from the best match in a
direction of its own, so each direction is also followed by itself.
"""

import sys
from pathlib import Path

import numpy as np

import matcher
from evalapp.analysis.correlation import spearman
from matcher.search.departures import Departures
from matcher.sound.audio import read_mono
from matcher.sound.metrics import Measurer

NAMES = ("relative_spectral_error", "log_mel_distance", "timbre_distance")
AMOUNTS = (0, 0.03, 0.12, 0.27, 0.45)


def rising(values: np.ndarray) -> str:
    rho = spearman(values, np.indices(values.shape)[1]).mean()
    steps = np.diff(values)
    count, fall = (steps > 0).all(axis=1).sum(), max(0, -steps.min())
    return f"{count} of {len(values)}, mean rho {rho:.2f}, greatest fall {fall:.3f}"


def main(folder: Path) -> None:
    trials, along = matcher.read_manifest(folder).trials, []
    print("Ladders on which it rises at every rung:")
    for name in NAMES:
        values = np.array([[each.metrics[name] for each in trial.stimuli] for trial in trials])
        print(f"  {name}: {rising(values)}")
    for trial in trials:
        match = trial.stimuli[0].patch
        space = Departures(read_mono(folder / trial.target), match, np.random.default_rng(0))
        measure = Measurer(space.target, NAMES)
        for place in range(len(space.directions)):
            along.append([measure(space.sound({place: amount})) for amount in AMOUNTS])
    # A tone that is mixed in can first cancel a partial and then restore it.
    steady = [each for each in along if (np.diff([step[NAMES[0]] for step in each]) > 0).all()]
    print(f"Single directions along which it rises at every step, if {NAMES[0]} does:")
    for name in NAMES[1:]:
        print(f"  {name}: {rising(np.array([[step[name] for step in each] for each in steady]))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
