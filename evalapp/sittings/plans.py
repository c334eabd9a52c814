"""A sitting's plan: the flat list of its pages, settled once when it begins."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from random import Random
from typing import Any

from evalapp.errors import EvalappError
from evalapp.methods.base import Item, Task
from evalapp.methods.page import Answer, Page, Role, Sound
from evalapp.sittings.counterbalancing import deal, williams
from evalapp.studies.contents import ADDED_VOLUME, Contents
from evalapp.studies.definition import Block, Definition, Entry, Place, is_for
from evalapp.studies.media import examples
from evalapp.studies.steps import Headphones, Volume
from matcher.sets.manifest import Manifest

MOST_PAGES = 2_000

StoredPlan = list[dict[str, Any]]


def group_of(definition: Definition, slot: int) -> str | None:
    """Groups are assigned in permuted blocks: each run of slots has every group once."""
    if not definition.groups:
        return None
    block, place = divmod(slot, len(definition.groups))
    shuffled = Random(f"{definition.seed}/groups/{block}")
    return shuffled.sample(definition.groups, len(definition.groups))[place]


def make_plan(contents: Contents, slot: int, sitting_id: str = "") -> list[Page]:
    """The pages of a sitting. Its counterbalancing slot settles all but the headphone check."""
    definition = contents.definition
    names = {place: name for name, place in definition.places.items()}
    plan: list[Page] = []
    volume_is_set = not definition.set_volume
    # Orders are counterbalanced within each group, so they follow the turn in that group.
    group, turn = group_of(definition, slot), slot // max(len(definition.groups), 1)
    for place in _places(definition.pages, False, turn, str(definition.seed), group):
        step = definition.steps[names[place]]
        pages = _with_examples(_pages(contents, names[place], turn, sitting_id), contents)
        sounds = any(page.playable or page.pending for page in pages)
        if sounds and not volume_is_set and not isinstance(step, Volume):
            plan.append(volume_page(contents))
        volume_is_set |= sounds
        plan += pages
    return [_settled(contents, plan[0], []), *plan[1:]] if plan[0].pending else plan


def replayed(
    contents: Contents, plan: StoredPlan, answers: Mapping[int, Answer], position: int
) -> StoredPlan:
    """The plan with every page up to `position` settled by the answers before it."""
    plan = list(plan)
    history: dict[str, list[tuple[Page, Answer]]] = {
        name: [] for name, task in contents.definition.parts.items() if task.adaptive
    }
    for place, stored in enumerate(plan[: position + 1]):
        if stored["step"] in history and stored.get("role"):
            page = Page.model_validate(stored)
            if page.pending:
                page = _settled(contents, page, history[page.step])
                plan[place] = page.model_dump(mode="json", exclude_defaults=True)
            if place < position:
                history[page.step].append((page, answers[place]))
    return plan


def _settled(contents: Contents, page: Page, history: list[tuple[Page, Answer]]) -> Page:
    manifest = contents.materials.parts[page.step]
    trial = next(trial for trial in manifest.trials if trial.name == page.trial)
    settled = contents.definition.parts[page.step].for_set(manifest).next_page(page, trial, history)
    return settled.model_copy(update={"pending": False})


def volume_page(contents: Contents, step: str = ADDED_VOLUME) -> Page:
    return Page(step=step, target=Sound(name="loudest", file=contents.materials.loudest))


def _places(
    entries: list[Entry], shuffle: bool, turn: int, seed: str, group: str | None, within: Place = ()
) -> Iterator[Place]:
    own = [index for index, entry in enumerate(entries) if is_for(entry, group)]
    if shuffle and own:
        own = [own[place] for place in williams(len(own), turn, f"{seed}/{within}")]
    for index in own:
        entry, place = entries[index], (*within, "pages", index)
        if isinstance(entry, Block):
            yield from _places(entry.pages, entry.shuffle, turn, seed, group, place)
        else:
            yield place


def _pages(contents: Contents, name: str, turn: int, sitting_id: str) -> list[Page]:
    match step := contents.step(name):
        case Task():
            seed = f"{contents.definition.seed}/{name}"
            return PartPlanner(name, step, contents.materials.parts[name], turn, seed).pages()
        case Volume():
            return [volume_page(contents, name)]
        case Headphones():
            return _headphone_pages(name, step, contents.materials.noises, sitting_id)
    return [Page(step=name)]


def _with_examples(pages: list[Page], contents: Contents) -> list[Page]:
    """A step's pages, with the example sounds of its text on the first."""
    media = contents.materials.media
    paths = examples(contents.step(pages[0].step).text, media) if media else []
    sounds = tuple(Sound(name=path, file=media[path]) for path in paths)
    return [pages[0].model_copy(update={"examples": sounds}), *pages[1:]]


def _headphone_pages(name: str, step: Headphones, noises: list[Sound], seed: str) -> list[Page]:
    example, *pool = noises
    Random(f"{seed}/{name}").shuffle(pool)
    return [
        Page(
            step=name,
            target=example,
            sounds=tuple(pool[done * step.trials :][: step.trials]),
            retry=done > 0,
            extra={"attempt": done + 1},
        )
        for done in range(step.attempts)
    ]


class PartPlanner:
    """Lays out one part for one sitting. Raises EvalappError if its settings do not fit its set."""

    def __init__(self, name: str, task: Task, manifest: Manifest, slot: int, seed: str) -> None:
        self.name, self.task, self.slot, self.seed = name, task.for_set(manifest), slot, seed
        self.trials = {trial.name: trial for trial in manifest.trials}
        self.random = Random(f"{seed}/{slot}")

    def pages(self) -> list[Page]:
        dealt = self._dealt_items()
        scored = [self._page(item, "main", turn, key) for item, turn, key in dealt]
        self._add_repeats(scored, dealt)
        self._add_catches(scored, dealt)
        introduction = [Page(step=self.name)] if self.task.introduction else []
        own = {item.trial for item, _, _ in dealt}
        opening = self.task.opening([trial for trial in self.trials.values() if trial.name in own])
        first = self._unscored(opening, "opening")
        return introduction + first + _numbered(self._practice(dealt)) + _numbered(scored)

    def _dealt_items(self) -> list[tuple[Item, int, str]]:
        """Each item in the order shown, with how often it was dealt before and its own seed."""
        trials = [t for t in self.trials.values() if t.name not in self.task.practice_trials]
        count = self.task.trials_per_sitting or len(trials)
        if self.task.is_all_practice and not (
            count or self.task.practice or self.task.catch_trials
        ):
            return []
        if not 0 < count <= len(trials):
            raise EvalappError(f"needs {max(count, 1)} scored trials, but has {len(trials)}")
        items = []
        for index, turn in deal(len(trials), count, self.slot, f"{self.seed}/deal").items():
            every = self.task.items(trials[index])
            share = self.task.share(trials[index], turn, f"{self.seed}/{index}")
            items += [(every[n], showing, f"{index}/{n}") for n, showing in share.items()]
        if not self.task.shuffle_trials:
            return items
        return [items[index] for index in williams(len(items), self.slot, self.seed)]

    def _practice(self, dealt: list[tuple[Item, int, str]]) -> list[Page]:
        kept = (self.trials[name] for name in self.task.practice_trials)
        items = [item for trial in kept for item in self.task.practice_items(trial)]
        # From the end, so that practice is not followed at once by the same sounds.
        items += [dealt[-1 - number % len(dealt)][0] for number in range(self.task.practice)]
        return self._unscored(items, "practice")

    def _unscored(self, items: list[Item], key: str) -> list[Page]:
        return [self._page(i, "practice", self.slot, f"{key}/{n}") for n, i in enumerate(items)]

    def _add_repeats(self, pages: list[Page], dealt: list[tuple[Item, int, str]]) -> None:
        """Repeat the earliest pages, in a new arrangement and never directly if there is room."""
        if self.task.repeats > len(dealt):
            raise EvalappError(f"cannot repeat {self.task.repeats} of its {len(dealt)} pages")
        for original, (item, turn, key) in zip(pages[: self.task.repeats], dealt, strict=False):
            earliest = min(pages.index(original) + 2, len(pages))
            repeat = self._page(item, "repeat", turn + 1, key)
            pages.insert(self.random.randint(earliest, len(pages)), repeat)

    def _add_catches(self, pages: list[Page], dealt: list[tuple[Item, int, str]]) -> None:
        for number in range(self.task.catch_trials):
            item = self.random.choice(dealt)[0]
            catch = self.task.catch(item, self.trials[item.trial])
            page = self._page(catch, "catch", self.slot, f"catch/{number}")
            pages.insert(self.random.randint(1, len(pages)), page)

    def _page(self, item: Item, role: Role, turn: int, key: str) -> Page:
        size = len(item.sounds)
        shuffled = self.task.shuffle_sounds
        order = williams(size, turn, f"{self.seed}/{key}") if shuffled else list(range(size))
        arranged = self.task.arrange(replace(item, showing=turn), order, self.slot)
        return Page(step=self.name, role=role, trial=item.trial, **arranged)


def _numbered(pages: list[Page]) -> list[Page]:
    return [p.model_copy(update={"number": (n, len(pages))}) for n, p in enumerate(pages, 1)]
