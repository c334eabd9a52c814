"""An experiment's matches as a stimulus set, for comparing algorithms by ear."""

from collections import defaultdict
from pathlib import Path
from typing import cast

from matcher.experiments.comparison import Job, Outcome, Results
from matcher.experiments.sounds import Matching
from matcher.sets.audition import write_audition
from matcher.sets.manifest import Manifest, Selection, write_manifest
from matcher.sets.trials import Candidate, finish_trial

SHARED_BUDGET = 70_000
SELECTION = Selection(
    method="best",
    levels="as-matched",
    description="Each algorithm's best match in its first run on each target, with one model, "
    "objective and budget for all, at the levels matched.",
)


def write_stimuli(results: Results, folder: Path) -> None:
    """A trial for each target, holding every algorithm's first run on it, however that went."""
    by_target: dict[str, dict[str, tuple[Job, Outcome]]] = defaultdict(dict)
    for job, outcome in results:
        name = job.problem.target or f"tone{job.run}"
        by_target[name].setdefault(job.contender.label, (job, outcome))
    trials = []
    for name, firsts in by_target.items():
        job, _ = next(iter(firsts.values()))
        target = cast(Matching, job.problem).sound(job.seed)
        finished = finish_trial(name, target, [_candidate(*each) for each in firsts.values()])
        finished.write(folder / name)
        trials.append(finished.trial)
    manifest = Manifest(selection=SELECTION, trials=trials)
    write_audition(manifest, folder)
    write_manifest(manifest, folder)


def _candidate(job: Job, outcome: Outcome) -> Candidate:
    problem, contender = cast(Matching, job.problem), job.contender
    search = {
        "algorithm": contender.algorithm,
        "seed": job.seed,
        "evaluations": int(outcome.evaluations),
        "frames": problem.frames,
        "window": problem.window,
        **({"settings": dict(contender.settings)} if contender.settings else {}),
        "error": outcome.measures["average"],
    }
    return Candidate(contender.label, contender.label, outcome.solution, search)
