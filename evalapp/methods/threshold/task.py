from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PrivateAttr

from evalapp.errors import EvalappError
from evalapp.methods.base import Commented, Ear, Item, Row, Task, require_target
from evalapp.methods.columns import Columns, not_right_or_wrong
from evalapp.methods.page import REFERENCE, Answer, Name, Page, Sound
from matcher.common.directions import known_direction
from matcher.common.errors import no_such
from matcher.sets.manifest import Manifest, Stimulus, Trial

SLOTS = "ABC"
FEWEST_RUNGS = 2
FEWEST_ANSWERS = 10  # of a track that is fitted
ADVISED_RUNGS, ADVISED_ANSWERS = 6, 20
LONG_SITTING = 400  # pages, which take about an hour
FIRST_STEPS = 8  # a long ladder is first descended in about this many steps
# The d-prime at which picking the outlier of three noisy impressions is right 70.7% of the time,
# which is where two down, one up settles.
D_PRIME = 2.5438


class Picked(Commented):
    choice: Literal["A", "B", "C"]


def next_rung(outcomes: Iterable[bool], rungs: int) -> int:
    """Levitt's (1971) two-down, one-up staircase. Rung 0 is the hardest, and it starts at the top.

    Until the first mistake one right answer is enough to go down. The step halves at each reversal.
    """
    rung, step = rungs - 1, max(rungs // FIRST_STEPS, 1)
    run, needed, last = 0, 1, -1
    for correct in outcomes:
        run, needed = (run + 1, needed) if correct else (0, 2)
        if correct and run < needed:
            continue
        way = -1 if correct else 1
        step = step if way == last else max(step // 2, 1)
        rung, run, last = min(max(rung + way * step, 0), rungs - 1), 0, way
    return rung


class Threshold(Task):
    """Pick the odd one out of three sounds, whose difference shrinks as the answers are right."""

    label: ClassVar[str] = "Threshold (adaptive)"
    columns: ClassVar[Columns] = Columns(
        {
            "correct": "1 if the odd one out was found, else 0.",
            "level": "How far the odd sound is from the other two, by the measure.",
        },
        not_right_or_wrong("1 or 0"),
        texts={"measure": "The metric that orders the ladder, in whose units the level is."},
        extras={"rung": "The odd sound's place on its ladder; 1 is the hardest to hear."},
        defaults={"measure": "level"},
        asked_again=True,
    )
    unused: ClassVar[frozenset[str]] = frozenset(
        {"repeats", "catch_trials", "shuffle_sounds", "compare"}
    )
    same_in_pool: ClassVar[tuple[str, ...]] = ("metric",)
    adaptive: ClassVar[bool] = True

    kind: Literal["threshold"] = "threshold"
    answers: int = Field(40, ge=1, le=200, description="Scored pages in each trial's track.")
    practice: int = Field(2, ge=0, le=20, description="Unscored pages at the easiest rung.")
    metric: Name | None = Field(
        None, description="The metric that orders each ladder. By default, the one that chose it."
    )

    _sign: int = PrivateAttr(1)  # -1 if a larger value of the metric is closer to the target

    def for_set(self, manifest: Manifest) -> Self:
        names = {name for trial in manifest.trials for name in trial.stimuli[0].metrics}
        chosen = manifest.selection.metrics[:1] if manifest.selection else []
        own = list(manifest.directions) if len(manifest.directions) == 1 else []
        metric = self.metric or [*chosen, *own, "relative_spectral_error"][0]
        if metric not in names:
            raise EvalappError(f"the ladder needs a `metric`: {no_such('metric', metric, names)}")
        task = self.model_copy(update={"metric": metric})
        direction = manifest.directions.get(metric) or known_direction(metric)
        task._sign = -1 if direction == "larger" else 1
        for trial in manifest.trials:
            if (rungs := len(task._ladder(trial))) < FEWEST_RUNGS:
                raise EvalappError(
                    f"trial {trial.name!r} has {rungs} different values of {metric}, and a "
                    f"threshold needs {FEWEST_RUNGS} or more; ten or so are better"
                )
        return task

    def warnings(self, trials: list[Trial]) -> list[str]:
        found = []
        if (rungs := min(len(trial.stimuli) for trial in trials)) < ADVISED_RUNGS:
            found.append(f"a ladder of {rungs} rungs places a threshold roughly; ten are better")
        if self.answers < FEWEST_ANSWERS:
            found.append(f"a track of under {FEWEST_ANSWERS} answers gives no threshold at all")
        elif self.answers < ADVISED_ANSWERS:
            found.append(f"{self.answers} answers are too few for a track to settle; 40 are usual")
        tracks = self.trials_per_sitting or len(trials) - len(self.practice_trials)
        if (pages := tracks * self.answers) > LONG_SITTING:
            found.append(f"{tracks} tracks make {pages:,} pages a sitting; set trials_per_sitting")
        return found

    def _ladder(self, trial: Trial) -> list[Stimulus]:
        """One stimulus for each value of the metric, from the closest, without the target."""
        rungs: dict[float, Stimulus] = {}
        for stimulus in trial.stimuli:
            if self.metric in stimulus.metrics and stimulus.file != trial.target:
                rungs.setdefault(self._sign * stimulus.metrics[self.metric], stimulus)
        return [rungs[level] for level in sorted(rungs)]

    def items(self, trial: Trial) -> list[Item]:
        target = Sound(name=REFERENCE, file=require_target(trial))
        item = Item(trial.name, None, (target,) * len(SLOTS))
        return [replace(item, variant=number) for number in range(self.answers)]

    def practice_items(self, trial: Trial) -> list[Item]:
        return self.items(trial)[:1]

    def arrange(self, item: Item, order: list[int], turn: int) -> dict[str, Any]:
        odd = {"odd": SLOTS[order.index(0)]}
        return super().arrange(item, order, turn) | {"pending": True, "extra": odd}

    def next_page(self, page: Page, trial: Trial, history: list[tuple[Page, Answer]]) -> Page:
        ladder = self._ladder(trial)
        track = (each for each in history if (each[0].trial, each[0].role) == (page.trial, "main"))
        rung = next_rung((a["choice"] == p.extra["odd"] for p, a in track), len(ladder))
        odd = Sound(name=ladder[rung].name, file=ladder[rung].file)
        sounds = tuple(odd if slot == page.extra["odd"] else s for slot, s in page.slots.items())
        level = ladder[rung].metrics[str(self.metric)]
        extra = page.extra | {"rung": rung + 1, "level": level, "measure": self.metric}
        return page.model_copy(update={"sounds": sounds, "extra": extra})

    def check_answer(self, page: Page, submitted: Any) -> Answer:
        return Picked.model_validate(submitted).model_dump()

    def rows(self, page: Page, answer: Answer) -> list[Row]:
        row = {"slot": page.extra["odd"], "correct": int(answer["choice"] == page.extra["odd"])}
        return [row | {name: page.extra[name] for name in ("level", "measure", "rung")}]

    @staticmethod
    def simulate(view: dict[str, Any], ear: Ear) -> Answer:
        """Each sound leaves a noisy impression, scaled so that the ear's noise is its threshold."""
        twins = min(combinations(SLOTS, 2), key=lambda pair: abs(ear.exact(*pair)))
        (odd,) = set(SLOTS).difference(twins)
        heard = {slot: ear.random.gauss(0, ear.noise / D_PRIME) for slot in SLOTS}
        heard[odd] += ear.exact(odd, twins[0])
        alike = min(combinations(SLOTS, 2), key=lambda pair: abs(heard[pair[0]] - heard[pair[1]]))
        return {"choice": next(slot for slot in SLOTS if slot not in alike)}


TASK = Threshold
