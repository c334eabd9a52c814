"""An experiment's matches as a stimulus set, for comparing algorithms by ear."""

from collections import defaultdict
from pathlib import Path
from typing import cast

from matcher.experiments.comparison import Attempt, Outcome, Results
from matcher.experiments.sounds import Matching
from matcher.sets.audition import finish_set
from matcher.sets.manifest import Manifest, Selection
from matcher.sets.trials import Candidate, finish_trial

SHARED_BUDGET = 70_000
SELECTION = Selection(
    method="best",
    levels="equal",
    description="Each algorithm's best match in its first run on each target, with one model, "
    "objective and budget for all, each as loud as its target.",
)


def write_stimuli(results: Results, folder: Path) -> None:
    """A trial for each target, holding every algorithm's first run on it, however that went."""
    by_target: dict[str, dict[str, tuple[Attempt, Outcome]]] = defaultdict(dict)
    for attempt, outcome in results:
        name = attempt.problem.target or f"tone{attempt.run}"
        by_target[name].setdefault(attempt.contender.label, (attempt, outcome))
    trials = []
    for name, firsts in by_target.items():
        attempt, _ = next(iter(firsts.values()))
        target = cast(Matching, attempt.problem).sound(attempt.seed)
        finished = finish_trial(name, target, [_candidate(*each) for each in firsts.values()])
        finished.write(folder / name)
        trials.append(finished.trial)
    finish_set(Manifest(selection=SELECTION, trials=trials), folder)


def _candidate(attempt: Attempt, outcome: Outcome) -> Candidate:
    problem, contender = cast(Matching, attempt.problem), attempt.contender
    search = {
        "algorithm": contender.algorithm,
        "seed": attempt.seed,
        "evaluations": int(outcome.evaluations),
        "frames": problem.frames,
        "window": problem.window,
        **({"settings": dict(contender.settings)} if contender.settings else {}),
        "error": outcome.measures["average"],
    }
    return Candidate(contender.label, contender.label, outcome.solution, search)
