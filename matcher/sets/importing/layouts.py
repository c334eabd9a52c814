"""Telling each file's trial and condition from its folder and name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath as Name

from matcher.sets.importing.plan import Entry, Layout

TARGET_NAMES = ("target", "reference", "ref", "original", "orig")  # the surest first
SURE_TARGET_NAMES = TARGET_NAMES[:3]  # an original may be a condition like any other
LARGEST_TRIAL = 26  # the most sounds that one page shows
BY_NAME: tuple[Layout, ...] = ("trial_condition", "condition_trial")
_GAP = r"[\s_.-]+"


def target_names(chosen: str | None) -> list[str]:
    """The conditions, in lower case, that may stand for the target. Folders have plural names."""
    usual = [*TARGET_NAMES, *(f"{name}s" for name in TARGET_NAMES)]
    return [chosen.casefold(), *usual] if chosen else usual


def guess_layout(names: Sequence[Name], targets: Collection[str]) -> tuple[Layout, bool]:
    """The likeliest layout of sounds with these paths, and whether another could well be meant."""
    folders = _by_folder(names)
    largest = max(map(len, folders.values()))
    stems = {name.stem.casefold() for name in names}
    if stems.intersection(targets if largest <= LARGEST_TRIAL else SURE_TARGET_NAMES):
        return "trial/condition", False
    if any(step.casefold() in targets for folder in folders for step in folder.parts):
        return "condition/trial", False
    for layout in BY_NAME:
        if any(_mixes_trials(group, targets, layout) for group in folders.values()):
            return layout, False
    if largest <= LARGEST_TRIAL and any(_marked(names, targets, each) for each in BY_NAME):
        return "trial/condition", False
    if largest <= LARGEST_TRIAL or len(folders) >= largest:
        return "trial/condition", largest > 1
    return ("condition/trial" if len(folders) > 1 else _by_recurring_words(stems)), True


def _mixes_trials(group: Sequence[Name], targets: Collection[str], layout: Layout) -> bool:
    """Whether a folder has several named targets, or one whose conditions another trial shares."""
    marked = _marked(group, targets, layout)
    pairs = {_split(name.stem, layout, [trial.casefold() for trial in marked]) for name in group}
    own = {condition for trial, condition in pairs if trial in marked}
    return len(marked) > 1 or any(c in own for trial, c in pairs if trial not in marked)


def _by_recurring_words(stems: Collection[str]) -> Layout:
    """Conditions are few, and recur. Numbers alone more likely count trials."""
    counts: dict[Layout, int] = {}
    for layout in BY_NAME:
        words = {_split(stem, layout)[1] for stem in stems}
        if "" not in words and 2 <= len(words) <= len(stems) / 2 and not "".join(words).isdecimal():
            counts[layout] = len(words)
    return min(counts, key=counts.__getitem__, default="trial")


def read_layout(
    names: Sequence[Name], layout: Layout, targets: Collection[str], top: str
) -> Iterator[Entry]:
    """An entry for each sound. `top` is the name of the folder that holds them all."""
    if layout == "condition/trial":
        yield from _folder_for_each_system(names, targets, top)
        return
    for folder, group in _by_folder(names).items():
        if layout == "trial/condition":
            shared = _shared_part(group, targets, folder.name or top)
            stems = Counter(name.stem.casefold() for name in group)
            for name in group:
                is_lossless = name.suffix.lower() in (".wav", ".flac", ".aif", ".aiff")
                own = name.stem if is_lossless or stems[name.stem.casefold()] == 1 else name.name
                yield Entry("-".join(folder.parts) or top, str(name), own, _without(own, shared))
        elif layout == "trial":
            for name in group:
                trial, condition = "-".join([*folder.parts, name.stem]), "-".join(folder.parts)
                yield Entry(trial, str(name), name.stem, condition)
        else:
            marked = {trial.casefold() for trial in _marked(group, targets, layout)}
            for name in group:
                trial, condition = _split(name.stem, layout, marked)
                trial = "-".join([*folder.parts, trial])
                yield Entry(trial, str(name), condition or name.stem, condition)


def _folder_for_each_system(
    names: Sequence[Name], targets: Collection[str], top: str
) -> Iterator[Entry]:
    """Files of one name are one trial. Subfolders that the targets have too belong to that name."""
    depths = (
        len(name.parts) - 1 - place
        for name in names
        for place, step in enumerate(name.parent.parts)
        if step.casefold() in targets
    )
    depth = next(depths, 1)
    systems = defaultdict(list)
    for name in names:
        systems[name.parts[:-depth]].append(name)
    tags = {system: _shared_ending(group) for system, group in systems.items()}
    for system, group in systems.items():
        condition = "-".join(system) or top
        tag = tags[system] if len(set(tags.values())) > 1 else ""  # as in flute_enhanced
        for name in group:
            stem = _without(_without(name.stem, tag), system[-1] if system else "")
            yield Entry("-".join([*name.parts[-depth:-1], stem]), str(name), condition, condition)


def _by_folder(names: Sequence[Name]) -> dict[Name, list[Name]]:
    folders = defaultdict(list)
    for name in names:
        folders[name.parent].append(name)
    return folders


def _split(stem: str, layout: Layout, trials: Collection[str] = ()) -> tuple[str, str]:
    """A name's trial and condition: the longest of `trials` if it has one, or all but one word."""
    gaps = _gaps(stem)
    if layout == "trial_condition":
        ways = [(stem[: gap.start()], stem[gap.end() :]) for gap in reversed(gaps)]
    else:
        ways = [(stem[gap.end() :], stem[: gap.start()]) for gap in gaps]
    known = [way for way in ways if way[0].casefold() in trials]
    return (known or ways or [(stem, "")])[0]


def _marked(names: Sequence[Name], targets: Collection[str], layout: Layout) -> list[str]:
    """The trials that have a file named like flute_reference."""
    pairs = (_split(name.stem, layout) for name in names)
    return [t for t, word in pairs if word.casefold() in targets and t.casefold() != "hidden"]


def _shared_part(group: Sequence[Name], targets: Collection[str], folder: str) -> str:
    """What the names in a trial's folder repeat of the trial, as flute_opus does."""
    stems = [name.stem for name in group if name.stem.casefold() not in targets]
    if len(stems) == len(group):
        marked = [trial for layout in BY_NAME for trial in _marked(group, targets, layout)]
        if len(marked) == 1:
            return marked[0]
    return folder if all(_without(stem, folder) != stem for stem in stems) else ""


def _shared_ending(group: Sequence[Name]) -> str:
    """The most words with which all of several names end."""
    endings = [{n.stem[gap.end() :] for gap in _gaps(n.stem)} for n in group]
    return max(set.intersection(*endings), key=len, default="") if len(group) > 1 else ""


def _gaps(stem: str) -> list[re.Match[str]]:
    return [gap for gap in re.finditer(_GAP, stem) if gap.start() and gap.end() < len(stem)]


def _without(stem: str, words: str) -> str:
    """A name less the words that it begins or ends with."""
    if not words:
        return stem
    pattern = rf"^{re.escape(words)}{_GAP}|{_GAP}{re.escape(words)}$"
    return re.sub(pattern, "", stem, count=1, flags=re.IGNORECASE) or stem
