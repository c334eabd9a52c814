"""How much of each optimiser's time goes to the objective: `python -m benchmarks.optimisers`.

On one core, matching contrived `dynamic-3` targets: whole runs on the thesis's ten frames, and the
start of one on all frames. Times are CPU times. Takes under a minute.
"""

from time import process_time

import numpy as np
from threadpoolctl import threadpool_limits

from matcher.evolution import OPTIMISERS, optimise
from matcher.search import thesis
from matcher.search.objective import Objective
from matcher.synth.rendering import random_patch, render

MODEL = "dynamic-3"
TARGETS = 3
SHORT_BUDGET = 3000


class Timed:
    def __init__(self, objective: Objective) -> None:
        self.objective, self.seconds = objective, 0.0

    def __call__(self, points: np.ndarray) -> np.ndarray:
        start = process_time()
        errors = self.objective(points)
        self.seconds += process_time() - start
        return errors


def time_runs(name: str, objectives: list[Objective], budget: int | None) -> tuple[float, float]:
    """Seconds a run, and the objective's share of them."""
    timed = [Timed(objective) for objective in objectives]
    bounds, settings = [(0, 1)] * objectives[0].dimensions, thesis.defaults(name, MODEL)
    start = process_time()
    for objective in timed:
        optimise(name, objective, bounds, budget=budget, **settings)
    total = process_time() - start
    return total / len(timed), sum(each.seconds for each in timed) / total


def main() -> None:
    rng = np.random.default_rng(1)
    targets = [render(random_patch(MODEL, rng)) for _ in range(TARGETS)]
    on_ten = [Objective(target, MODEL, frames=10) for target in targets]
    on_all = Objective(targets[0], MODEL, frames="all")
    on_all(rng.random((1, on_all.dimensions)))  # load the kernel
    print("| Algorithm | Seconds on ten frames | Share in the objective | Share on all frames |")
    print("|---|---|---|---|")
    with threadpool_limits(1):
        for name in OPTIMISERS:
            seconds, share = time_runs(name, on_ten, None)
            _, share_on_all = time_runs(name, [on_all], SHORT_BUDGET)
            print(f"| `{name}` | {seconds:.2f} | {share:.0%} | {share_on_all:.1%} |", flush=True)


if __name__ == "__main__":
    main()
