"""How much of each optimiser's time goes to the objective: `python -m benchmarks.optimisers`.

On one core, matching a contrived `dynamic-3` target on the thesis's ten frames, which is the
cheapest use of that model. Times are CPU times. Takes about half a minute.
"""

from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from matcher.evolution import OPTIMISERS, optimise
from matcher.search import thesis
from matcher.search.objective import Objective
from matcher.sound.synthesis import random_patch, render

MODEL = "dynamic-3"
TARGETS = 3


class Timed:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.seconds = objective, 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        start = process_time()
        errors = self.objective(points)
        self.seconds += process_time() - start
        return errors


def row(name: str, objectives: list[Objective]) -> str:
    timed = [Timed(objective) for objective in objectives]
    bounds, settings = [(0, 1)] * objectives[0].dimensions, thesis.defaults(name, MODEL)
    start = process_time()
    evaluations = sum(optimise(name, each, bounds, **settings).evaluations for each in timed)
    total, inside = process_time() - start, sum(each.seconds for each in timed)
    own = 1e6 * (total - inside) / evaluations
    return f"| `{name}` | {total / len(timed):.2f} | {own:.1f} | {inside / total:.0%} |"


def main() -> None:
    rng = np.random.default_rng(1)
    targets = [render(random_patch(MODEL, rng)) for _ in range(TARGETS)]
    objectives = [Objective(target, MODEL, frames=10) for target in targets]
    objectives[0](rng.random((1, objectives[0].dimensions)))  # load the kernel
    print("| Algorithm | Seconds a run | Own µs an evaluation | Share in the objective |")
    print("|---|---|---|---|")
    with threadpool_limits(1):
        for name in OPTIMISERS:
            print(row(name, objectives), flush=True)


if __name__ == "__main__":
    main()
