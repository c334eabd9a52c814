"""First drafts, and the moves that vary what least squares cannot: tuning, ratios and wiring."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matcher.search.dx7.drafts import (
    ALGORITHMS,
    FAINT_FEEDBACK,
    FIXED,
    MUTED,
    OCTAVE,
    RATIOS,
    Draft,
    arrangements,
)
from matcher.search.dx7.hints import Hints
from matcher.synth.compiled.operators import (
    DURATIONS,
    FEEDBACK,
    HOLD,
    HOLD_UNIT,
    LEVELS,
    RELEASE,
    SIZE,
)
from matcher.synth.dx7.engine import wiring
from matcher.synth.dx7.voice import CENTRED, OPERATORS

SILENT = 0.01  # an operator of less strength may be put anywhere
MOST_DETUNE = 2 * CENTRED
_ORDERS = np.arange(-2, 5)[:, None, None]  # of the sidebands by which detunes are chosen


class Moves:
    """Each move changes a draft in place, and least squares then settles its envelopes.

    No draft has more than `heard` operators that are not muted. `mates` are the best drafts of
    other lines.
    """

    def __init__(
        self, hints: Hints, heard: int, rng: np.random.Generator, mates: Sequence[Draft] = ()
    ) -> None:
        self.hints, self.heard, self.rng, self.mates = hints, heard, rng, mates
        self._parent: Draft | None = None
        # In proportion to what each gained for its cost, on sounds kept for tuning.
        odds: dict[Callable[[Draft], None], int] = {
            self.regrow: 10,
            self.regrow_branch: 5,
            self.retune: 5,
            self.detune: 8,
            self.align: 5,
            self.rewire: 4,
            self.reshape: 5,
            self.double: 3,
            self.feed_back: 2,
            self.rehold: 3,
            self.rekey: 2,
            self.cross: 10 if mates else 0,
        }
        self._moves = [move for move, count in odds.items() for _ in range(count)]

    def first(self) -> Draft:
        """Any algorithm, with a carrier at the pitch that follows the target's level."""
        hints = self.hints
        hold = hints.seconds * self.rng.uniform(0.3, 1)
        times = self._breakpoints(hold)
        *levels, held = np.interp([*times, hold], hints.times, hints.contour)
        speed = max((held - hints.contour[-1]) / (hints.seconds - hold + 0.01), 0.1)
        lead = np.r_[levels, np.log2([*np.diff(times, prepend=0), speed])]
        detunes = np.full(OPERATORS, CENTRED)
        draft = Draft(self._any(ALGORITHMS), np.ones(OPERATORS), detunes.copy(), np.zeros(SIZE))
        draft.point[[HOLD, FEEDBACK]] = hold / HOLD_UNIT, self.rng.uniform(FAINT_FEEDBACK, -1)
        draft.shift = self._any([0, 0, OCTAVE])  # many voices are built on ratios of a half
        for i in range(OPERATORS):
            self._renew(draft, i, lead)
        draft.envelopes[2:, LEVELS] -= self.rng.uniform(0, 3, (OPERATORS - 2, 1))
        draft.envelopes[0], draft.detunes = lead, detunes
        if self.rng.random() < 0.5:
            for i in np.flatnonzero(wiring(draft.algorithm).carriers).tolist():
                self._align(draft, i)
        self._prune(draft)
        return draft

    def vary(self, parent: Draft) -> Draft:
        if parent is not self._parent:
            self._parent, self._strengths = parent, parent.strengths(self.hints.times)
        draft = parent.copy()
        self._any(self._moves)(draft)
        return draft

    def regrow(self, draft: Draft) -> None:
        """Replace a weak operator, usually somewhere else."""
        i, lead = self._weak(), self._lead(draft)
        i = self._move(draft, i) if self.rng.random() < 0.75 else i
        self._renew(draft, i, lead)
        self._admit(draft, i)

    def regrow_branch(self, draft: Draft) -> None:
        """Replace a weak operator and its modulators, with a pair from the target if it has any."""
        lead = self._lead(draft)
        i = self._move(draft, self._weak())
        modulates, carriers, _ = wiring(draft.algorithm)
        branch = [i, *np.flatnonzero(modulates[i])]
        for j in branch:
            self._renew(draft, j, lead)
        draft.detunes[branch] = draft.detunes[i]
        if carriers[i] and len(self.hints.pairs) and self.rng.random() < 0.5:
            for j, ratio in zip(branch, self._any(self.hints.pairs), strict=False):
                draft.ratios[j] = _nearest_ratio(ratio / 2**draft.octave)
        self._admit(draft, i)

    def retune(self, draft: Draft) -> None:
        """Move an operator by a harmonic or two, by a fine step, or to a new ratio."""
        i, chance = self._strong(), self.rng.random()
        ratio, step = draft.ratios[i], self._any([-2, -1, -1, 1, 1, 2])
        if ratio < 0 and chance < 0.8:
            nearby = -ratio + step * self._any([0.05, 0.1, 0.3]) / self.hints.seconds
            draft.ratios[i] = -FIXED[np.abs(FIXED - nearby).argmin()]
        elif chance < 0.4:
            draft.ratios[i] = _nearest_ratio(abs(ratio + step) or 1)
        elif chance < 0.55:
            draft.ratios[i] = _nearest_ratio(ratio + step * max(int(ratio), 0.5) / 100)
        else:
            draft.ratios[i] = self._ratio(draft, i)

    def detune(self, draft: Draft) -> None:
        """Change how an operator, or its whole branch, beats against the rest."""
        i = self._strong()
        moved = _branch(draft, i) if self.rng.random() < 0.4 else i
        leap = self.rng.integers(MOST_DETUNE + 1) - draft.detunes[i]
        draft.detunes[moved] += self._any([-2, -1, -1, 1, 1, 2, *[leap] * 4])
        draft.detunes = draft.detunes.clip(0, MOST_DETUNE)

    def align(self, draft: Draft) -> None:
        """Detune a strong operator's branch so that its partials lie on the target's."""
        self._align(draft, _carrier_of(draft, self._strong()))

    def rewire(self, draft: Draft) -> None:
        """Send an operator elsewhere as it is."""
        i = self._weak()
        was_carrier = wiring(draft.algorithm).carriers[i]
        i = self._move(draft, i)
        if was_carrier != wiring(draft.algorithm).carriers[i]:
            levels = draft.envelopes[i, LEVELS]
            levels += self.rng.uniform(10, 12.5) - levels.max()

    def reshape(self, draft: Draft) -> None:
        """Trace an envelope again through other breakpoints, a little higher or lower."""
        i, times = self._strong(), self._breakpoints(draft.hold)
        levels = np.maximum(draft.levels(i, times), draft.envelopes[i, LEVELS].max() - 6)
        draft.envelopes[i, LEVELS] = levels + self.rng.normal(0, 0.4)
        draft.envelopes[i, DURATIONS] = np.log2(np.diff(times, prepend=0))

    def double(self, draft: Draft) -> None:
        """Make a weak operator a detuned copy of a strong one, for a chorus."""
        i, j = self._weak(), self._strong()
        draft.ratios[i], draft.envelopes[i] = draft.ratios[j], draft.envelopes[j]
        draft.envelopes[i, LEVELS] -= self.rng.uniform(1, 3)
        draft.detunes[i] = self.rng.integers(MOST_DETUNE + 1)
        for group in self._arrangements(draft, i, keep_loop=True):
            trial = draft.copy()
            copy, original = trial.rearrange(group[0])[[i, j]]
            modulates = wiring(trial.algorithm).modulates
            if (modulates[:, copy] == modulates[:, original]).all():
                i = draft.rearrange(self._any(group))[i]
                break
        self._admit(draft, i)

    def feed_back(self, draft: Draft) -> None:
        """Change the feedback, and often which operator has it."""
        if self.rng.random() < 0.6:
            self._move(draft, self._weak(), keep_loop=False)
        draft.point[FEEDBACK] = self._any([-1, -1, -1.5, -2, -3, -6])

    def rehold(self, draft: Draft) -> None:
        """Release the key at another moment, and keep the envelopes as nearly as may be."""
        old, end = draft.hold, self.hints.seconds + 0.01
        hold = self.hints.seconds * self.rng.uniform(0.02, 1) ** 0.6
        if self.rng.random() < 0.5:  # at a breakpoint, since a hold needs no rounding
            hold = min(self._any(np.cumsum(2 ** self._lead(draft)[DURATIONS])[1:]), old)
            end = min(hold + 0.1, end)
        for i, envelope in enumerate(draft.envelopes):
            if hold <= old:
                held, last = draft.levels(i, np.array([hold, end]))
                envelope[RELEASE] = np.log2(max((held - last) / (end - hold), 0.1))
            else:
                times = np.array([min(2 ** envelope[DURATIONS][0], old / 2), old, hold + 0.002])
                envelope[LEVELS] = draft.levels(i, times)
                envelope[DURATIONS] = np.log2(np.diff(times, prepend=0))
        draft.point[HOLD] = hold / HOLD_UNIT

    def rekey(self, draft: Draft) -> None:
        """Tune the voice a little, or count its ratios from another octave."""
        if self.rng.random() < 0.4:
            draft.shift += self._any([-1, 1])
        else:
            self._transpose(draft, 0 if draft.octave else self._any([-1, 1, 1]))

    def cross(self, draft: Draft) -> None:
        """Take a branch from another line, usually in place of one of the draft's own."""
        mate = self._any(self.mates).copy()
        self._transpose(mate, draft.octave)
        strengths = mate.strengths(self.hints.times)
        carrier = _carrier_of(mate, self._strong(strengths))
        given = _branch(mate, carrier) & (strengths >= min(SILENT, strengths[carrier]))
        given = self._trimmed(mate, given, self._any([2, 3, 4, 4]))
        kept = self._strengths >= SILENT
        if self.rng.random() < 0.7:
            kept &= ~_branch(draft, self._any(np.flatnonzero(wiring(draft.algorithm).carriers)))
        kept = self._trimmed(draft, kept, self.heard - given.sum())
        if not draft.graft(kept, mate, given, self.rng):
            self.regrow(draft)

    def _transpose(self, draft: Draft, octave: int) -> None:
        """Keep the frequencies as nearly as may be. Each octave has its own steps of ratio and of
        detune, so it can make beats that the others cannot."""
        detune, up, tuned = self.hints.tuning.detune, octave - draft.octave, draft.ratios > 0
        steps = (draft.detunes - CENTRED) * detune(draft.shift) / detune(draft.shift + OCTAVE * up)
        draft.shift += OCTAVE * up
        draft.ratios[tuned] = [_nearest_ratio(ratio / 2**up) for ratio in draft.ratios[tuned]]
        either_way = self.rng.uniform(-0.25, 0.25, OPERATORS)
        draft.detunes = (CENTRED + steps + either_way).round().astype(int).clip(0, MOST_DETUNE)

    def _admit(self, draft: Draft, i: int) -> None:
        """What follows a new operator."""
        if self.rng.random() < 0.5:
            self._align(draft, i)
        self._prune(draft)

    def _align(self, draft: Draft, i: int) -> None:
        """Draw an operator's detune by where its partials would lie. A carrier's branch follows."""
        modulates, carriers, _ = wiring(draft.algorithm)
        detunes, above = draft.detunes, np.flatnonzero(modulates[i])
        hertz = self.hints.tuning.hertz(
            draft.shift, draft.ratios[:, None], np.arange(MOST_DETUNE + 1)
        )
        if not carriers[i]:
            below = modulates[:, i].argmax()
            _, detunes[i] = self._supported(hertz[below, detunes[below]] + _ORDERS * hertz[i])
        elif above.size:
            j = above[draft.envelopes[above, LEVELS].max(axis=1).argmax()]
            own, theirs = self._supported(hertz[i, :, None] + _ORDERS * hertz[j])
            detunes[_branch(draft, i)] += theirs - detunes[j]
            detunes[i] = own
            detunes.clip(0, MOST_DETUNE, out=detunes)
        else:
            (detunes[i],) = self._supported(hertz[None, i])

    def _supported(self, partials: np.ndarray) -> tuple[np.intp, ...]:
        """The place of one set of partials, with strong odds for those that the target has."""
        odds = 12 * np.log(self.hints.support(partials))
        return np.unravel_index(np.argmax(odds + self.rng.gumbel(size=odds.shape)), odds.shape)

    def _prune(self, draft: Draft) -> None:
        """Mute operators until few enough are heard."""
        if self.heard == OPERATORS:
            return
        modulates, carriers, _ = wiring(draft.algorithm)
        heard = draft.envelopes[:, LEVELS].max(axis=1) > MUTED + 1
        for j in np.flatnonzero(~carriers):
            heard[j] &= modulates[heard, j].any()
        draft.envelopes[~self._trimmed(draft, heard, self.heard), LEVELS] = MUTED

    def _trimmed(self, draft: Draft, chosen: np.ndarray, most: int) -> np.ndarray:
        """Leave operators out, from the tops of their branches, until there are few enough."""
        modulates = wiring(draft.algorithm).modulates
        while chosen.sum() > most:
            chosen[self._any(np.flatnonzero(chosen & ~modulates[:, chosen].any(axis=1)))] = False
        return chosen

    def _any(self, choices: Sequence[Any] | np.ndarray) -> Any:
        return choices[int(self.rng.random() * len(choices))]

    def _weak(self) -> int:
        return int(np.argmax(self.rng.gumbel(size=OPERATORS) - np.log(self._strengths + SILENT)))

    def _strong(self, strengths: np.ndarray | None = None) -> int:
        strengths = self._strengths if strengths is None else strengths
        return int(np.argmax(self.rng.gumbel(size=OPERATORS) + np.log(strengths + 1e-3) / 2))

    def _lead(self, draft: Draft) -> np.ndarray:
        """The envelope of the strongest carrier."""
        return draft.envelopes[np.argmax(self._strengths * wiring(draft.algorithm).carriers)].copy()

    def _breakpoints(self, hold: float) -> np.ndarray:
        """Three times, of which the first is likely to be early, as an attack's end is."""
        return np.sort(hold * self.rng.random(3) ** [4, 2, 0.4]) + np.array([0.002, 0.02, 0.04])

    def _ratio(self, draft: Draft, i: int) -> float:
        is_carrier, scale = wiring(draft.algorithm).carriers[i], 2**draft.octave
        if self.rng.random() < (0.08 if is_carrier else 0.025):
            return -FIXED[int(len(FIXED) * self.rng.random() ** 3)]
        chance = self.rng.random()
        if len(self.hints.strays) and chance < 0.3:
            # A stray partial is a carrier, or a sideband of a low harmonic.
            carrier = 0 if is_carrier else self._any([-3, -2, -1, -1, -0.5, 0.5, 1, 1, 2, 3])
            return _nearest_ratio(abs(self._any(self.hints.strays) + carrier) / scale)
        if is_carrier or chance > 0.75:
            return _nearest_ratio(self._any(self.hints.harmonics) / scale)
        whole = min(int((1 - self.rng.random()) ** -0.9), 31)  # mostly low, as in real voices
        return _nearest_ratio(whole / self._any([1, scale]))

    def _renew(self, draft: Draft, i: int, lead: np.ndarray) -> None:
        """A new ratio, and an envelope after the lead's or else a burst."""
        rng, is_carrier = self.rng, wiring(draft.algorithm).carriers[i]
        draft.ratios[i] = self._ratio(draft, i)
        draft.detunes[i] = self._any([*draft.detunes, *[CENTRED] * 4, *rng.integers(15, size=4)])
        draft.envelopes[i] = lead
        levels = draft.envelopes[i, LEVELS]
        if is_carrier:
            levels -= rng.uniform(1, 4)
        else:  # mostly an index of 0.3 to 3, though bright voices need up to 12
            top = rng.uniform(9.5, self._any([13, 13, 15]))
            levels[:] = top + (levels - levels.max()) * rng.random()
            draft.envelopes[i, RELEASE] -= 1
        if rng.random() < 0.25:
            levels[:] = levels.max() + np.array([1, 0, -rng.uniform(1, 7)])
            falls = np.log2(self.hints.seconds) + rng.uniform(-5, 0, 2)
            draft.envelopes[i, DURATIONS] = -8, *falls

    def _arrangements(self, draft: Draft, i: int, keep_loop: bool) -> list[np.ndarray]:
        """The operators that count as silent are made so, since they may land anywhere."""
        silent = tuple(j for j in range(OPERATORS) if j != i and self._strengths[j] < SILENT)
        draft.envelopes[silent, LEVELS] = np.minimum(draft.envelopes[silent, LEVELS], MUTED)
        return arrangements(draft.algorithm, i, silent, keep_loop)

    def _move(self, draft: Draft, i: int, keep_loop: bool = True) -> int:
        """Send an operator somewhere at random, and give its new place."""
        looped = wiring(draft.algorithm).looped
        is_heard = draft.point[FEEDBACK] > FAINT_FEEDBACK and self._strengths[looped] >= SILENT
        groups = self._arrangements(draft, i, bool(keep_loop and is_heard and looped != i))
        if not groups:
            return i
        places = draft.rearrange(self._any(self._any(groups)))
        if wiring(draft.algorithm).looped != places[looped]:
            draft.point[FEEDBACK] = self.rng.uniform(FAINT_FEEDBACK, -1)
        return int(places[i])


def _carrier_of(draft: Draft, i: int) -> int:
    """This operator if it is a carrier, or else one that it reaches."""
    modulates, carriers, _ = wiring(draft.algorithm)
    while not carriers[i]:
        i = int(modulates[:, i].argmax())
    return i


def _branch(draft: Draft, i: int) -> np.ndarray:
    """Which operators are this one, or reach it."""
    modulates, branch = wiring(draft.algorithm).modulates, np.arange(OPERATORS) == i
    for j in range(i + 1, OPERATORS):
        branch[j] = modulates[branch, j].any()
    return branch


def _nearest_ratio(ratio: float) -> float:
    return RATIOS[np.abs(RATIOS - ratio).argmin()]
