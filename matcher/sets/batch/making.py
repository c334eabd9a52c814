"""One trial of a batch, from its source's bytes to its finished files. This is what workers run."""

import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matcher.common.errors import SoundError
from matcher.common.workers import Share
from matcher.search import choosing
from matcher.search.ladders import graded_ladder, opposed_sounds
from matcher.search.matching import find_matches, prepare_target
from matcher.sets.batch.recipe import Combination, Recipe, TrialJob
from matcher.sets.manifest import Failure
from matcher.sets.trials import Candidate, FinishedTrial, finish_trial
from matcher.sound import RATE
from matcher.sound.audio import peak
from matcher.sound.loudness import LOUDNESS, gain_to
from matcher.sound.metrics import Measurer
from matcher.sound.prepare import NOTE_SECONDS
from matcher.synth.models import FUNDAMENTAL
from matcher.synth.patch import Patch
from matcher.synth.rendering import random_patch, render


def make_trial(job: TrialJob, content: bytes | None, share: Share) -> FinishedTrial | Failure:
    """Match a recording's `content`, or else a contrived target."""
    # Freeing one large block makes glibc keep, and reuse, the many smaller ones that spectra take.
    np.empty(30_000_000, np.uint8)
    recipe, maker, target = job.recipe, _Maker(job, share), None
    try:
        if content is not None:
            file, model = io.BytesIO(content), job.searches[0].model
            target = prepare_target(
                file, model, seconds=recipe.seconds, as_is=recipe.as_is, name=job.label
            )
    except SoundError as error:  # it names the file already
        return Failure(name=job.name, cause=str(error))
    try:
        if target is None:
            return maker.contrived()
        return maker.trial(target.samples, recipe.fundamental, target.preparation)
    except SoundError as error:
        return Failure(name=job.name, cause=f"{job.label}: {error}")


@dataclass(frozen=True)
class _Maker:
    job: TrialJob
    share: Share

    @property
    def recipe(self) -> Recipe:
        return self.job.recipe

    def contrived(self) -> FinishedTrial:
        recipe = self.recipe
        model = recipe.contrived_model or recipe.models[0]
        samples = round((recipe.seconds or NOTE_SECONDS) * RATE)
        fundamental = recipe.fundamental or FUNDAMENTAL
        rng = np.random.default_rng([recipe.seeds[0], self.job.number])
        for redraws in range(recipe.redraws + 1):
            patch = random_patch(model, rng, samples=samples, fundamental=fundamental)
            note = f"drew a random {model} patch"
            if redraws:
                note += f", after {redraws} that gave no {recipe.choose}"
            try:
                return self.trial(patch, fundamental, [note])
            except choosing.NoChoice as error:
                refusal = error
        raise choosing.NoChoice(f"{refusal} (on the last of {recipe.redraws + 1} random targets)")

    def trial(
        self, target: np.ndarray | Patch, fundamental: float | None, preparation: list[str]
    ) -> FinishedTrial:
        samples = render(target) if isinstance(target, Patch) else target
        if isinstance(target, Patch) and self.recipe.around_match:  # it is its own best match
            candidates = [Candidate("match", None, target)]
        else:
            candidates = list(self.found(samples, fundamental))
        if self.recipe.graded:
            candidates, (distances, *_) = self.measured(samples, candidates)
            best = candidates[int(np.argmin(distances))]
            if self.recipe.around_match and self.job.path:
                target = best.patch
                preparation = [*preparation, "made its best match the target"]
            candidates = self.graded(samples, best)
        elif self.recipe.choose != "best":
            candidates = self.picked(samples, candidates)
        if self.recipe.choose != "best":
            candidates = [replace(c, name=f"match{n}") for n, c in enumerate(candidates, 1)]
        finished = finish_trial(
            self.job.name,
            target,
            candidates,
            levels=self.recipe.levelling,
            metrics=self.job.recorded,
            instruments=self.recipe.choose == "best",
            source=self.job.label if self.job.path else None,
            preparation=preparation,
        )
        if self.recipe.around_match:  # its closest rungs are meant to be near copies
            findings = finished.trial.findings or []
            finished.trial.findings = [each for each in findings if each.kind != "copy"]
        return finished

    def found(self, target: np.ndarray, fundamental: float | None) -> Iterator[Candidate]:
        recipe = self.recipe
        for index, search in enumerate(self.job.searches):
            settings = recipe.settings.get(search.algorithm, {})
            options = recipe.options_for(search.objective)
            options["fundamental"] = fundamental
            found = find_matches(
                target,
                **search._asdict(),
                **options,
                matches=recipe.wanted,
                settings=settings,
                threads=self.share.threads,
                progress=partial(self.report, index),
            )
            record = {
                "algorithm": search.algorithm,
                "objective": found.objective,
                "seed": search.seed,
                "evaluations": int(found.evaluations),
                "frames": found.frames,
                "window": found.window,
                **({"settings": settings} if settings else {}),
            }
            for rank, (patch, error) in enumerate(found.matches, 1):
                name, condition = _names(search, rank, recipe)
                yield Candidate(name, condition, patch, record | {"error": float(error)})

    def report(self, index: int, done: float, total: float, _note: object) -> None:
        self.share.report(self.searching * (index + done / total) / len(self.job.searches))

    @property
    def searching(self) -> float:
        """The share of a trial's time that its searches take."""
        return 0.75 if self.recipe.graded else 1.0

    def graded(self, target: np.ndarray, best: Candidate) -> list[Candidate]:
        """A ladder or a disagreement made by changing the timbre of the best match."""

        def report(fraction: float) -> None:
            self.share.report(self.searching + (1 - self.searching) * fraction)

        recipe, metrics = self.recipe, self.job.metrics
        # Each target departs in its own directions, whatever other targets the recipe has.
        fingerprint = zlib.crc32(best.patch.model_dump_json().encode())
        rng = np.random.default_rng([recipe.seeds[0], fingerprint])
        if recipe.choose == "ladder":
            start, count = None if recipe.around_match else target, recipe.kept
            rungs = graded_ladder(
                start, best.patch, metrics[0], count, recipe.distances, rng=rng, report=report
            )
        else:
            rungs = opposed_sounds(target, best.patch, metrics, recipe.kept, rng=rng, report=report)
        origin = {key: value for key, value in (best.search or {}).items() if key != "error"}
        return [
            replace(
                best, patch=patch, search=origin | {"departure": words} if words else best.search
            )
            for patch, words in rungs
        ]

    def picked(self, target: np.ndarray, candidates: list[Candidate]) -> list[Candidate]:
        """A ladder or a disagreement out of the searches' own matches."""
        recipe = self.recipe
        candidates, columns = self.measured(target, candidates)
        if recipe.choose == "disagreement":
            indices = choosing.disagreement(columns[0], columns[1], recipe.kept)
        elif self.job.metrics[0].name != "relative_spectral_error":
            indices = choosing.ladder(columns[0], recipe.kept, recipe.gap, max(columns[0]))
        else:
            indices = choosing.ladder(columns[0], recipe.kept, recipe.gap)
            if self.job.path is None:  # a random target can be matched exactly, or replaced
                choosing.check_span([columns[0][i] for i in indices], recipe.close, recipe.poor)
        return [candidates[i] for i in indices]

    def measured(
        self, target: np.ndarray, candidates: list[Candidate]
    ) -> tuple[list[Candidate], list[list[float]]]:
        """The candidates fit to be heard, and a column for each metric, at the levels heard."""
        gain = gain_to(LOUDNESS, target)
        measure = Measurer(gain * target, self.job.metrics)
        usable, rows = [], []
        for candidate in candidates:
            sound = render(candidate.patch)
            sound *= gain_to(LOUDNESS, sound) if self.recipe.levelling == "equal" else gain
            # One mostly outside hearing takes a huge gain, and would lower the whole trial.
            audible = sound.any() and peak(sound) < max(1, 2 * gain * peak(target))
            if audible and len(row := measure(sound)) == len(self.job.metrics):
                usable.append(candidate)
                rows.append(row)
        if not rows:
            raise choosing.NoChoice("no candidate could be heard and measured")
        return usable, [[row[metric.name] for row in rows] for metric in self.job.metrics]


def _names(search: Combination, rank: int, recipe: Recipe) -> tuple[str, str | None]:
    """A stimulus's name and its condition, made of whatever varies within the recipe."""
    varied = [search.algorithm] * (len(recipe.algorithms) > 1)
    varied += [search.model] * (len(recipe.models) > 1)
    varied += [search.objective.name] * (len(recipe.objectives) > 1) if search.objective else []
    seed = [f"seed{search.seed}"] * (len(recipe.seeds) > 1)
    place = [f"match{rank}"] * (recipe.kept > 1)
    name = "-".join(varied + seed + place) or "match1"
    if recipe.choose != "best" and varied:
        return name, None  # picked for their errors, they are no fair sample of their searches
    return name, "-".join(varied) or search.algorithm
