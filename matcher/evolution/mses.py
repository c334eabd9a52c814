"""Many (1+1) strategies side by side, each under the one-fifth rule (sections 2.3.2.3, 4.3.1.1)."""

import numpy as np

from matcher.evolution.operators import confine
from matcher.evolution.run import Generations, Run, Solutions
from matcher.evolution.settings import MSESSettings

FACTOR = 0.85


def mses(run: Run, settings: MSESSettings) -> Generations:
    period = settings.period or run.dimensions
    x = run.rng.random((settings.climbers(run.dimensions, run.budget), run.dimensions))
    errors = run.evaluate(x)
    sigma = np.full((len(x), 1), settings.step)
    while True:
        successes = np.zeros_like(sigma)
        for _ in range(period):
            yield Solutions(x, errors)
            trial = confine(x + sigma * run.rng.standard_normal(x.shape), settings.boundary)
            trial_errors = run.evaluate(trial)
            better = (trial_errors < errors)[:, None]
            x, errors = np.where(better, trial, x), np.minimum(trial_errors, errors)
            successes += better
        sigma = np.minimum(sigma * FACTOR ** np.sign(period - 5 * successes), settings.sigma_max)
