"""Stimuli made from one good match: a graded ladder, or sounds on which two metrics disagree.

Both first survey every direction of departure at a few amounts, to see what it does to the metrics.
They then choose directions, and solve for the amounts that give the distances wanted.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from matcher.search.choosing import NoChoice
from matcher.search.departures import Amounts, Departures
from matcher.search.settings import ERROR
from matcher.sound.metrics import Measurer, Metric, find_metric
from matcher.sound.spectrograms import spectrogram
from matcher.synth.patch import Patch
from matcher.synth.rendering import render

AMOUNTS = (0.03, 0.12, 0.27, 0.45, 0.68, 0.98)
SURVEYING = 0.7  # of the time
TOLERANCE = 0.01  # within which a distance counts as met

# A default ladder, in relative spectral error.
POOR, LEAST_SPAN, LEAST_STEP = 0.8, 0.3, 0.043
FAINTEST = 0.01  # the first rung around a match
# Rank correlations of order that are let pass: with brightness, and with its change either way.
TELLING = (0.6, 0.75)
PLANS = 2000  # assignments of directions to rungs, of which the best is taken

# A disagreement. Changes are in units of what a typical direction does by the time it is `FAIR`.
FAIR = 0.47  # the most relative spectral error of any sound
HELD = (0.05, 0.1, 0.2, 0.3, 0.45)  # the levels within which one metric is held
PUSHED = 1.25  # the furthest that the other is pushed
CLEAR = 0.05  # the least by which both must tell the two ends apart
PAIRS = 12  # of directions to try

Report = Callable[[float], object]


class Rung(NamedTuple):
    patch: Patch
    departure: str  # in words; empty for the match itself


class _Survey:
    """Each direction's effect on some metrics, for as long as it keeps the note's contour."""

    def __init__(
        self, space: Departures, metrics: Sequence[Metric], report: Report, *, within: float
    ) -> None:
        self.space, self.report = space, report
        self.distances = {metric.name: metric.against(space.target) for metric in metrics}
        measure = Measurer(space.target, [*metrics, find_metric(ERROR)])
        self.match = measure(space.match_sound)
        if missing := self.distances.keys() - self.match.keys():
            raise NoChoice(f"{min(missing)} is not defined for this sound")

        def row(amount: float, sound: np.ndarray) -> dict[str, float]:
            return measure(sound) | {"amount": amount, "brightness": _brightness(sound)}

        start = row(0.0, space.base_sound)
        self.curves: list[dict[str, np.ndarray]] = []
        for place in range(len(space.directions)):
            rows = [start]
            for amount, sound in _along(space, place):
                if len(new := row(amount, sound)) < len(start):
                    break
                rows.append(new)
                if new[ERROR] > max(within, start[ERROR] + LEAST_SPAN):
                    break
            self.curves.append({key: np.array([each[key] for each in rows]) for key in start})
            report(SURVEYING * (place + 1) / len(space.directions))

    def typical(self, name: str, error: float) -> float:
        """A metric's median over the directions, where relative spectral error is `error`."""
        if name == ERROR:
            return error
        rising = [(np.maximum.accumulate(c[ERROR]), c[name]) for c in self.curves]
        far_enough = [each for each in rising if each[0][-1] >= error] or rising
        return float(np.median([np.interp(error, *each) for each in far_enough]))

    def solve(
        self, name: str, wanted: float, place: int, ends: Sequence[float], others: Amounts
    ) -> Amounts:
        """The mix with that amount of one direction, between `ends`, that is nearest `wanted`."""
        precision = min(0.1 * TOLERANCE, 0.01 * abs(wanted))

        @cache
        def miss(amount: float) -> float:
            self.report(SURVEYING)
            missed = self.distances[name](self.space.sound({**others, place: amount})) - wanted
            return missed if abs(missed) > precision else 0.0

        if math.prod(map(miss, ends)) > 0:
            return {**others, place: min(ends, key=lambda end: abs(miss(end)))}
        return {**others, place: brentq(miss, *ends, xtol=1e-7, maxiter=30, disp=False)}

    def rung(self, amounts: Amounts) -> Rung:
        return Rung(self.space.patch(amounts), self.space.describe(amounts))


def _along(space: Departures, place: int) -> Iterator[tuple[float, np.ndarray]]:
    """Rising amounts of one direction with their sounds, to about where the contour is lost."""
    kept = 0.0
    for amount in AMOUNTS:
        if not space.keeps_contour(sound := space.sound({place: amount})):
            between = (kept + (amount - kept) * share for share in (0.75, 0.5, 0.25))
            tries = ((each, space.sound({place: each})) for each in between)
            yield from islice((each for each in tries if space.keeps_contour(each[1])), 1)
            return
        yield (kept := amount), sound


def _brightness(sound: np.ndarray) -> float:
    """The centroid of the mean spectrum, in octaves."""
    spectrum = spectrogram(sound, 512).mean(axis=0) + 1e-12
    return math.log2(np.average(np.arange(len(spectrum)) + 0.5, weights=spectrum))


def graded_ladder(
    target: np.ndarray | None,
    match: Patch,
    metric: Metric,
    rungs: int,
    distances: Sequence[float] | None = None,
    *,
    rng: np.random.Generator,
    report: Report,
) -> list[Rung]:
    """Patches at these distances from the target, closest first, or `NoChoice` with the nearest.

    Without `distances`, there are `rungs` from the match to a clearly poor sound. Without a
    `target`, the match is its own.
    """
    space = Departures(render(match) if target is None else target, match, rng)
    needs_far = distances or LEAST_STEP * rungs > LEAST_SPAN
    within = math.inf if needs_far else POOR
    ladder = _Ladder(_Survey(space, [metric], report, within=within), metric.name, rng)
    return ladder.climb(sorted(distances or ladder.default_distances(rungs, around=target is None)))


class _Ladder:
    def __init__(self, survey: _Survey, name: str, rng: np.random.Generator) -> None:
        self.survey, self.name, self.rng = survey, name, rng
        self.closest = survey.match[name]

    def default_distances(self, rungs: int, *, around: bool) -> list[float]:
        """Steps grow with distance, as a listener's threshold does."""
        start = self.survey.match[ERROR]
        if around:
            errors = np.geomspace(FAINTEST, POOR, rungs)
        else:
            even = LEAST_STEP * np.arange(rungs)
            spare = max(POOR - start, LEAST_SPAN, even[-1]) - even[-1]
            errors = start + even + spare * np.linspace(0, 1, rungs) ** 2
        first = self.survey.typical(self.name, FAINTEST) if around else self.closest
        poor = self.survey.typical(self.name, errors[-1])
        last = min(poor, self.nearest(poor, least=True))
        if last - first < TOLERANCE:
            raise NoChoice(f"no ladder: changes of timbre do not move {self.name} from {first:.3g}")
        return (first + (last - first) * (errors - errors[0]) / np.ptp(errors)).tolist()

    def nearest(self, distance: float, *, least: bool = False) -> float:
        """The surveyed distance nearest to this at which the note is kept.

        With `least`, any that is at least as great comes first.
        """
        space = self.survey.space
        points = [
            (value, {place: amount})
            for place, curve in enumerate(self.survey.curves)
            for value, amount in zip(curve[self.name][1:], curve["amount"][1:], strict=True)
        ]
        points.append((self.closest, {}))
        points.sort(key=lambda point: (least and point[0] < distance, abs(point[0] - distance)))
        return next(x for x, mix in points if not mix or space.keeps_note(space.sound(mix)))

    def climb(self, distances: Sequence[float]) -> list[Rung]:
        made: dict[int, Rung] = {}
        options = [self._crossings(distance) for distance in distances]
        # Each distance but the nearest to the match's needs a sound of its own.
        own = int(np.abs(np.subtract(distances, self.closest)).argmin())
        near = min(TOLERANCE, 0.1 * self.closest) if options[own] else TOLERANCE
        if abs(distances[own] - self.closest) <= 0.9 * near:
            made[own] = Rung(self.survey.space.match, "")
            options[own] = {-1: (0, 0.0)}
        while waiting := [rung for rung in range(len(distances)) if rung not in made]:
            for rung in (rung for rung in waiting if not options[rung]):
                raise NoChoice(
                    f"no ladder: no sound that keeps the note is at {distances[rung]:g} in "
                    f"{self.name}; the nearest that can be reached is "
                    f"{self.nearest(distances[rung]):.3f}"
                )
            plan = self._plan(options)
            for rung in reversed(waiting):  # the poorest have the fewest options
                place = plan[rung]
                found = self._reach(distances[rung], place, options[rung][place][0])
                if found is None:
                    del options[rung][place]
                    break
                made[rung], options[rung] = found, {place: options[rung][place]}
        return [made[rung] for rung in sorted(made)]

    def _crossings(self, distance: float) -> dict[int, tuple[int, float]]:
        """For each direction that passes a distance: the step, and its change of brightness."""
        found = {}
        for place, curve in enumerate(self.survey.curves):
            misses = curve[self.name] - distance
            misses[np.abs(misses) < 0.1 * min(TOLERANCE, 0.1 * distance)] = 0
            for step in np.flatnonzero(misses[:-1] * misses[1:] <= 0)[:1]:
                part = misses[step] / (misses[step] - misses[step + 1] or 1)
                brightness = curve["brightness"] - curve["brightness"][0]
                found[place] = step, np.interp(part, [0, 1], brightness[step : step + 2])
        return found

    def _plan(self, options: list[dict[int, tuple[int, float]]]) -> list[int]:
        """A direction for each rung: all different, and with brightness no guide to their order."""
        picks = [self.rng.integers(len(each), size=PLANS) for each in options]
        pairs = list(zip(options, picks, strict=True))
        places = np.transpose([np.array(list(each))[pick] for each, pick in pairs])
        changes = np.transpose([np.array(list(each.values()))[pick, 1] for each, pick in pairs])
        unwanted = (np.diff(np.sort(places), axis=1) == 0).sum(axis=1)
        space = self.survey.space
        if space.pitch:  # noise would sound like a fault of the recording, so it is a last resort
            is_noise = np.array([each.layer is not None for each in space.directions])
            unwanted += 2 * is_noise[places].sum(axis=1)
        order = np.arange(len(options)) - (len(options) - 1) / 2
        ranks = np.array([changes, np.abs(changes)]).argsort().argsort()
        telling = np.abs((ranks * order).sum(axis=2)) / (np.square(order).sum() or 1)
        # The least correlation of all would always put the same directions on the same rungs.
        excess = np.maximum(telling.T - TELLING, 0).sum(axis=1)
        return places[np.argmin(0.2 * unwanted + excess)].tolist()

    def _reach(self, distance: float, place: int, step: int) -> Rung | None:
        survey = self.survey
        ends = survey.curves[place]["amount"][step : step + 2].tolist()
        amounts = survey.solve(self.name, distance, place, ends, {})
        sound = survey.space.sound(amounts)
        met = abs(survey.distances[self.name](sound) - distance) <= TOLERANCE / 2
        return survey.rung(amounts) if met and survey.space.keeps_note(sound) else None


def opposed_sounds(
    target: np.ndarray,
    match: Patch,
    metrics: Sequence[Metric],
    count: int,
    *,
    rng: np.random.Generator,
    report: Report,
) -> list[Rung]:
    """Fair matches in rising order of the first metric and falling order of the second.

    As in Wang and Simoncelli's maximum differentiation, one end holds the first metric nearly level
    and pushes the second up, and the other end does the reverse. The sounds between mix the two.
    """
    space = Departures(target, match, rng, at_once=2)
    survey = _Survey(space, metrics, report, within=FAIR)
    first, second = (metric.name for metric in metrics)
    fair = FAIR if survey.match[ERROR] < FAIR - 0.04 else survey.match[ERROR] + 0.1
    starts, ends = _pushes(survey, second, first, fair), _pushes(survey, first, second, fair)
    pairs = [pair for pair in product(starts, ends) if _opposition(*pair) >= CLEAR]
    # Only the best amounts of each two directions are tried.
    ranked = sorted(pairs, key=lambda pair: _opposition(*pair))
    best = {(start.place, end.place): (start, end) for start, end in ranked}
    for start, end in sorted(best.values(), key=lambda pair: -_opposition(*pair))[:PAIRS]:
        if chain := _chain(survey, (first, second), start, end, count, fair):
            return [survey.rung(amounts) for amounts in chain]
    raise NoChoice(f"no disagreement: {first} and {second} agree on every change that was tried")


class _Push(NamedTuple):
    place: int
    amount: float
    pushed: float
    held: float


def _opposition(start: _Push, end: _Push) -> float:
    """The smaller of the two metrics' differences between two sounds that they order oppositely."""
    apart = min(start.pushed - end.held, end.pushed - start.held)
    return apart if start.place != end.place else -math.inf


def _pushes(survey: _Survey, pushed: str, held: str, fair: float) -> list[_Push]:
    """In each direction, the most that one metric rises while the other is held to a few levels."""
    units = {
        name: max(survey.typical(name, fair) - survey.match[name], 1e-9) for name in (pushed, held)
    }
    found = set()
    for place, curve in enumerate(survey.curves):
        amounts = np.linspace(0, math.sqrt(curve["amount"][-1]), 50) ** 2
        along = {name: np.interp(amounts, curve["amount"], curve[name]) for name in (*units, ERROR)}
        up, level = ((along[name] - survey.match[name]) / units[name] for name in (pushed, held))
        allowed = (along[ERROR] <= fair - 0.01) & (up <= PUSHED)
        for limit in HELD:
            at = np.where(allowed & (level <= limit), up, -np.inf).argmax()
            found.add(_Push(place, float(amounts[at]), float(up[at]), float(level[at])))
    return sorted(found)


def _chain(
    survey: _Survey, names: tuple[str, str], start: _Push, end: _Push, count: int, fair: float
) -> list[Amounts] | None:
    """From one push to the other in even steps of both metrics, if they are clearly opposed."""
    space = survey.space
    measure = Measurer(space.target, [ERROR])

    def values(amounts: Amounts) -> list[float]:
        sound = space.sound(amounts)
        return [survey.distances[name](sound) for name in names]

    chain: list[Amounts] = [{start.place: start.amount}, {end.place: end.amount}]
    if not all(space.keeps_note(space.sound(amounts)) for amounts in chain):
        return None
    goals = np.linspace(values(chain[0]), values(chain[1]), count)
    for step in range(1, count - 1):
        mix: Amounts = {start.place: start.amount * (1 - step / (count - 1)), end.place: 0.0}
        # Each direction moves mainly one metric, so solving for them in turn soon settles.
        for push, other, which in [(end, start, 0), (start, end, 1)] * 2:
            most = min(1.5 * push.amount, AMOUNTS[-1] - mix[other.place])
            mix = survey.solve(names[which], goals[step, which], push.place, (0, most), mix)
        chain.insert(step, mix)
    steps = np.diff([values(amounts) for amounts in chain], axis=0) * [1, -1]
    if (steps <= 0.3 * np.abs(goals[1] - goals[0])).any():
        return None
    sounds = map(space.sound, chain)
    fit = all(space.keeps_note(each) and measure(each)[ERROR] <= fair + 0.02 for each in sounds)
    return chain if fit else None
