"""One trial of a batch, from its source's bytes to its finished files. This is what workers run."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from matcher.common.errors import SoundError
from matcher.common.workers import Share
from matcher.search import choosing
from matcher.search.matching import find_matches, prepare_target
from matcher.sets.batch.recipe import Job, Recipe, Search
from matcher.sets.manifest import Failure
from matcher.sets.trials import Candidate, FinishedTrial, finish_trial
from matcher.sound import RATE
from matcher.sound.audio import peak
from matcher.sound.loudness import LOUDNESS, gain_to
from matcher.sound.metrics import measure
from matcher.sound.prepare import NOTE_SECONDS
from matcher.synth.models import FUNDAMENTAL
from matcher.synth.rendering import random_patch, render


def make_trial(job: Job, content: bytes | None, share: Share) -> FinishedTrial | Failure:
    """Match a recording's `content`, or else a contrived target."""
    # Freeing one large block makes glibc keep, and reuse, the many smaller ones that spectra take.
    np.empty(30_000_000, np.uint8)
    maker = _Maker(job, share)
    try:
        return maker.contrived() if content is None else maker.recorded(content)
    except SoundError as error:
        return job.failure(str(error).removeprefix(f"{job.label}: "))


@dataclass(frozen=True)
class _Maker:
    job: Job
    share: Share

    @property
    def recipe(self) -> Recipe:
        return self.job.recipe

    def recorded(self, content: bytes) -> FinishedTrial:
        recipe, name, model = self.recipe, self.job.label, self.job.searches[0].model
        target = prepare_target(
            io.BytesIO(content), model, seconds=recipe.seconds, as_is=recipe.as_is, name=name
        )
        return finish_trial(
            self.job.name,
            target.samples,
            self.chosen(target.samples, recipe.fundamental),
            levels=recipe.levelling,
            source=name,
            preparation=target.preparation,
        )

    def contrived(self) -> FinishedTrial:
        recipe = self.recipe
        model = recipe.contrived_model or recipe.models[0]
        samples = round((recipe.seconds or NOTE_SECONDS) * RATE)
        fundamental = recipe.fundamental or FUNDAMENTAL
        rng = np.random.default_rng([recipe.seeds[0], self.job.number])
        for redraws in range(recipe.redraws + 1):
            patch = random_patch(model, rng, samples=samples, fundamental=fundamental)
            try:
                chosen = self.chosen(render(patch), fundamental)
            except choosing.NoChoice as error:
                refusal = error
                continue
            note = f"drew a random {model} patch"
            if redraws:
                note += f", after {redraws} that gave no {recipe.choose}"
            return finish_trial(
                self.job.name, patch, chosen, levels=recipe.levelling, preparation=[note]
            )
        raise choosing.NoChoice(f"{refusal} (on the last of {recipe.redraws + 1} random targets)")

    def chosen(self, target: np.ndarray, fundamental: float | None) -> list[Candidate]:
        recipe = self.recipe
        candidates = list(self.found(target, fundamental))
        if recipe.choose == "best":
            return candidates
        candidates, columns = _measured(target, candidates, recipe)
        if recipe.choose == "disagreement":
            indices = choosing.disagreement(columns[0], columns[1], recipe.kept)
        else:
            indices = choosing.ladder(columns[0], recipe.kept, recipe.gap)
            if self.job.path is None:  # a random target can be matched exactly, or replaced
                choosing.check_span([columns[0][i] for i in indices], recipe.close, recipe.poor)
        return [replace(candidates[i], name=f"match{n}") for n, i in enumerate(indices, 1)]

    def found(self, target: np.ndarray, fundamental: float | None) -> Iterator[Candidate]:
        recipe = self.recipe
        for index, search in enumerate(self.job.searches):
            settings = recipe.settings.get(search.algorithm, {})
            found = find_matches(
                target,
                **search._asdict(),
                matches=recipe.wanted,
                frames=recipe.frames,
                window=recipe.window,
                evaluations=recipe.evaluations,
                fundamental=fundamental,
                settings=settings,
                threads=self.share.threads,
                progress=partial(self.report, index),
            )
            record = {
                "algorithm": search.algorithm,
                "seed": search.seed,
                "evaluations": int(found.evaluations),
                "frames": found.frames,
                "window": recipe.window,
                **({"settings": settings} if settings else {}),
            }
            for rank, match in enumerate(found.matches, 1):
                name, condition = _names(search, rank, recipe)
                yield Candidate(
                    name, condition, match.patch, record | {"error": float(match.error)}
                )

    def report(self, index: int, done: float, total: float, _best_error: float) -> None:
        self.share.report((index + done / total) / len(self.job.searches))


def _names(search: Search, rank: int, recipe: Recipe) -> tuple[str, str | None]:
    """A stimulus's name and its condition, made of whatever varies within the recipe."""
    model = [search.model] * (len(recipe.models) > 1)
    algorithm = [search.algorithm] * (len(recipe.algorithms) > 1)
    seed = [f"seed{search.seed}"] * (len(recipe.seeds) > 1)
    place = [f"match{rank}"] * (recipe.kept > 1)
    name = "-".join(algorithm + model + seed + place) or "match1"
    if recipe.choose != "best" and algorithm + model:
        return name, None  # picked for their errors, they are no fair sample of their searches
    return name, "-".join(algorithm + model) or search.algorithm


def _measured(
    target: np.ndarray, candidates: list[Candidate], recipe: Recipe
) -> tuple[list[Candidate], list[list[float]]]:
    """The candidates fit to be heard, and a column for each metric, at the levels to be heard."""
    gain = gain_to(LOUDNESS, target)
    heard = gain * target
    usable, rows = [], []
    for candidate in candidates:
        sound = render(candidate.patch)
        sound *= gain_to(LOUDNESS, sound) if recipe.levelling == "equal" else gain
        # One that lies mostly outside hearing takes a huge gain, and would lower the whole trial.
        if sound.any() and peak(sound) < max(1, 2 * peak(heard)):
            usable.append(candidate)
            rows.append(measure(heard, sound, recipe.chosen_by))
    if not rows or len(rows[0]) < len(recipe.chosen_by):
        raise choosing.NoChoice("no candidate could be heard and measured")
    return usable, [[row[name] for row in rows] for name in recipe.chosen_by]
