"""From the files at hand, and the user's corrections, to the plan of a set."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from fnmatch import translate
from pathlib import Path

from matcher.common.errors import MatcherError, no_such
from matcher.common.files import distinct, inside, natural_order, printable, read_json
from matcher.common.progress import Progress
from matcher.common.settings import check_settings, mistake
from matcher.common.wording import listed
from matcher.sets.importing import layouts
from matcher.sets.importing.conversion import own_name
from matcher.sets.importing.inventory import Inventory, Name, common_folder, is_sheet, names_sound
from matcher.sets.importing.plan import (
    LAYOUTS,
    NO_TARGET,
    Entry,
    Guess,
    ImportOptions,
    ImportPlan,
    SourceSound,
    SourceTrial,
)
from matcher.sets.importing.sheets import METRIC_ROLES, Sheet, lists_sounds
from matcher.sets.manifest import MANIFEST, MAX_NAME, PHRASE, Failure, Manifest
from matcher.sound.metrics import METRICS
from matcher.sound.timbre import is_facet

MOST_CONDITIONS = 200  # that are offered as the target


def understand(
    inventory: Inventory,
    options: ImportOptions,
    workers: int | None = None,
    progress: Progress | None = None,
) -> ImportPlan:
    """The plan of a set. What stops one from being made is its `refusal`, and is not raised."""
    reader = _Reader(inventory, options)
    try:
        reader.read(workers, progress)
    except MatcherError as error:
        reader.plan.refusal = str(error)
    return reader.plan


class _Reader:
    def __init__(self, inventory: Inventory, options: ImportOptions) -> None:
        self.inventory, self.options = inventory, options
        self.plan = ImportPlan(notes=list(inventory.notes), target=options.target)
        self.plan.layout = options.layout or self.plan.layout
        # Zipping a folder wraps it in another, whose name is no part of a trial's.
        self.root = common_folder(inventory.sounds)
        self.left_out = self._left_out()
        self.sounds = [name for name in inventory.sounds if name not in self.left_out]
        self.missing: dict[str, str] = {}  # why, by the name that was given

    def read(self, workers: int | None, progress: Progress | None) -> None:
        entries = self._with_targets(_respelt(self._entries()))
        entries = [each for each in entries if Name(each.file) not in self.left_out]
        here = (each.file for each in entries if each.file not in self.missing)
        paths = {file: self.inventory.files[Name(file)] for file in here}
        names = {path: self._shown(Name(file)) for file, path in paths.items()}
        faults = self.inventory.check(names, workers, progress)
        causes = self.missing | {file: faults[p] for file, p in paths.items() if p in faults}
        self.plan.names = names
        self.plan.trials = list(self._trials(entries, paths, causes))
        if not self.plan.origin:
            self._note_gaps()
        if not self.plan.trials:
            raise MatcherError("\n".join(each.cause for each in self.plan.failures[:20]))

    def _shown(self, name: Name) -> str:
        return str(Name(*name.parts[len(common_folder([name, self.root / "_"]).parts) :]))

    def _note(self, what: str, names: list[Name]) -> None:
        if names:
            shown = [self._shown(name) for name in sorted(names, key=natural_order)]
            self.plan.notes.append(f"{what}: {listed(shown)}.")

    def _left_out(self) -> set[Name]:
        left_out: set[Name] = set()
        for typed in filter(None, map(str.strip, self.options.leave_out)):
            pattern = printable(typed).replace("\\", "/").strip("/").casefold()
            plain = translate(pattern.replace("[", "[[]")).removesuffix(r"\Z").removesuffix(r"\z")
            matches = re.compile(rf"(^|/){plain}(/|$)").search
            found = {name for name in self.inventory.files if matches(str(name).casefold())}
            if not found:
                self.plan.guesses.append(Guess("leave_out", f"No file is called {typed}."))
            left_out |= found
        self._note("Left out as asked", list(left_out))
        return left_out

    def _entries(self) -> list[Entry]:
        """What each file is, by the layout that was chosen or else by the likeliest."""
        if not self.sounds and not any(self.inventory.sheets):
            raise MatcherError("there are no sound files here")
        others = [n for n in self.inventory.files if not names_sound(n) and n not in self.left_out]
        manifests = [n for n in others if n.name == MANIFEST and self.root.is_relative_to(n.parent)]
        offered = {"sheet": any(map(is_sheet, others)), "set": bool(manifests)}
        self.plan.layouts = [each for each in LAYOUTS if offered.get(each, True)]
        layout = self.options.layout
        if layout and layout not in self.plan.layouts:
            lacking = "spreadsheet" if layout == "sheet" else MANIFEST
            raise mistake("layout", f"there is no {lacking}")
        if manifests and layout in ("set", None):
            return self._from_set(manifests[-1])
        sheet = self._sheet() if layout in ("sheet", None) else None
        self._note("Not used", [name for name in others if name != sheet])
        if sheet:
            return self._from_sheet(sheet)
        if self.options.columns and not layout:
            raise mistake("columns", "there is no spreadsheet that lists the sounds")
        return self._from_names()

    def _sheet(self) -> Name | None:
        """The newest that lists sounds. One inside a trial's folder is that trial's own affair."""
        self.plan.layout = "sheet"
        for together in reversed(self.inventory.sheets):
            sheets = [
                name
                for name in together
                if name not in self.left_out
                and len({sound.is_relative_to(name.parent) for sound in self.sounds}) < 2
                and lists_sounds(self.inventory.table(name, self.inventory.files[name]))
            ]
            if len(sheets) > 1:
                names = " and ".join(sheet.name for sheet in sheets)
                raise MatcherError(f"{names} each list sounds; leave out all but one")
            if sheets:
                return sheets[0]
        if self.options.layout or not self.sounds:
            raise MatcherError(
                "no spreadsheet has a column of sound files, such as one headed file"
            )
        return None

    def _from_names(self) -> list[Entry]:
        if not self.sounds:
            raise MatcherError("there are no sound files here")
        root = common_folder(self.sounds)
        names = [name.relative_to(root) for name in self.sounds]
        targets = layouts.target_names(self._chosen_target)
        guessed, is_unsure = layouts.guess_layout(names, targets)
        layout = self.plan.layout = self.options.layout or guessed
        if is_unsure and not self.options.layout:
            is_one_trial = layout == "trial/condition" and len({n.parent for n in names}) == 1
            reading = "all the files are one trial" if is_one_trial else LAYOUTS[layout].lower()
            text = f"No target shows the layout, so it is a guess: {reading}."
            self.plan.guesses.append(Guess("layout", text))
        entries = layouts.read_layout(names, layout, targets, root.name or "sounds")
        return [each._replace(file=str(root / each.file)) for each in entries]

    def _from_sheet(self, name: Name) -> list[Entry]:
        tell = self.plan.notes.append
        table = self.inventory.table(name, self.inventory.files[name]).without_totals(tell)
        self.plan.columns = Sheet(table, {}).columns  # to correct, should the next line fail
        sheet = Sheet(table, self.options.columns)
        self.plan.columns = sheet.columns
        self.plan.notes += sheet.notes
        self.plan.guesses += sheet.guesses
        self.plan.metrics = [own_name(_name(key)) for key in sheet.keys(*METRIC_ROLES)]
        self.plan.directions = {own_name(_name(k)): way for k, way in sheet.directions.items()}
        entries, cells = list(sheet.entries(tell)), sheet.files
        rows = Counter((each.trial, each.file) for each in entries if not each.is_target)
        if repeated := dict.fromkeys(file for (_, file), count in rows.items() if count > 1):
            self.plan.notes.append(f"Listed, and so judged, twice in a trial: {listed(repeated)}.")
        found = self.inventory.find(cells, name.parent)
        for cell in cells.keys() - found.keys():
            where = "" if inside(cell) else " inside the spreadsheet's folder"
            self.missing[cell] = str(table.error(cells[cell], f"there is no file {cell}{where}"))
        self._note(f"Not listed in {name.name}", list(set(self.sounds) - set(found.values())))
        return [each._replace(file=str(found.get(each.file, each.file))) for each in entries]

    def _from_set(self, name: Name) -> list[Entry]:
        self.plan.layout = "set"
        try:
            data = read_json(self.inventory.files[name])
        except ValueError:
            raise MatcherError(f"{MANIFEST}: damaged, or not the manifest of a set") from None
        origin = self.plan.origin = check_settings(data, Manifest, source=MANIFEST)
        self.plan.directions = dict(origin.directions)
        self.plan.notes[:0] = origin.notes
        entries = []
        for trial in origin.trials:
            entry = Entry(trial.name, "", credit=trial.credit or "", licence=trial.licence or "")
            if trial.target:
                entries.append(entry._replace(file=str(name.parent / trial.target), is_target=True))
            for each in trial.stimuli:
                own = {
                    k: v for k, v in each.metrics.items() if k not in METRICS and not is_facet(k)
                }
                entry = entry._replace(file=str(name.parent / each.file), metrics=own)
                phrase = name.parent / (each.file.removesuffix(".wav") + PHRASE)
                if phrase in self.inventory.files:
                    self.plan.phrases[each.file] = self.inventory.files[phrase]
                entries.append(entry._replace(stimulus=each.name, condition=each.condition or ""))
        self.plan.metrics = list(dict.fromkeys(key for each in entries for key in each.metrics))
        files = {Name(each.file) for each in entries}
        for file in files - self.inventory.files.keys():
            self.missing[str(file)] = f"{MANIFEST}: there is no file {self._shown(file)}"
        unlisted = set(self.sounds) - files
        self._note(f"Not listed in {MANIFEST}", [n for n in unlisted if not n.match(f"*{PHRASE}")])
        return entries

    @property
    def _chosen_target(self) -> str | None:
        chosen = (self.options.target or "").strip()
        chosen = Name(chosen).stem if names_sound(chosen) else chosen
        return chosen if chosen and chosen.casefold() != NO_TARGET else None

    def _with_targets(self, entries: list[Entry]) -> list[Entry]:
        """With one condition made the target, if one was chosen or is named like a target."""
        conditions = list(dict.fromkeys(each.condition for each in entries if each.condition))
        self.plan.conditions = conditions[:MOST_CONDITIONS]
        if chosen := self._chosen_target:
            if chosen.casefold() not in map(str.casefold, conditions):
                raise mistake("target", no_such("condition", chosen, conditions))
            names = [chosen.casefold()]
        elif self.options.target:
            self.plan.target = NO_TARGET
            self._note("Targets left out", sorted({Name(e.file) for e in entries if e.is_target}))
            return [each for each in entries if not each.is_target]
        elif self.plan.layout in ("sheet", "set"):
            named = [each for each in conditions if each.casefold() in layouts.TARGET_NAMES]
            if named and not self.plan.origin and not any(each.is_target for each in entries):
                text = f"The condition {named[0]} is judged with the rest, and is not the target."
                self.plan.guesses.append(Guess("target", text))
            return entries
        else:
            names = layouts.target_names(None)
        targets: dict[str, Entry] = {}
        candidates = [each for each in entries if each.condition.casefold() in names]
        for each in sorted(candidates, key=lambda each: names.index(each.condition.casefold())):
            targets.setdefault(each.trial, each)
        used = Counter(each.condition for each in targets.values())
        self.plan.target = used.most_common(1)[0][0] if used else NO_TARGET
        if not chosen and any(name.casefold().startswith("orig") for name in used):
            if 2 * len(targets) < len({each.trial for each in entries}):
                self.plan.target = NO_TARGET
                return entries
            text = "The original is taken as the target, so it is not judged with the rest."
            self.plan.guesses.append(Guess("target", text))
        rest = [each for each in entries if not each.is_target]
        return [each._replace(is_target=targets.get(each.trial) is each) for each in rest]

    def _trials(
        self, entries: list[Entry], paths: dict[str, Path], causes: dict[str, str]
    ) -> Iterator[SourceTrial]:
        groups = defaultdict(list)
        failures: dict[str, str] = {}
        for entry in entries:
            groups[entry.trial].append(entry)
        for trial, group in groups.items():
            for each in (each for each in group if each.file in causes):
                lost = f" (so trial {trial!r} is left out)" if each.is_target else ""
                failures.setdefault(self._shown(Name(each.file)), causes[each.file] + lost)
            target = next((each.file for each in group if each.is_target), None)
            judged = [each for each in group if not each.is_target]
            good = [each for each in judged if each.file not in causes]
            if not judged:
                failures[trial] = f"{trial}: there is a target, but no sound to judge"
            if good and target not in causes:
                names = distinct(_name(each.stimulus) for each in good)
                sounds = [
                    SourceSound(name, paths[e.file], _name(e.condition) or None, _metrics(e))
                    for name, e in zip(names, good, strict=True)
                ]
                credit = next(filter(None, (each.credit for each in group)), None)
                licence = next(filter(None, (each.licence for each in group)), None)
                yield SourceTrial(_name(trial), paths.get(target or ""), sounds, credit, licence)
        self.plan.failures = [Failure(name=name, cause=cause) for name, cause in failures.items()]
        if not groups:
            raise MatcherError("there are no sounds to judge")

    def _note_gaps(self) -> None:
        """Trials that lack what most have are more often a slip than a design."""
        trials = self.plan.trials
        bare = [trial.name for trial in trials if not trial.target]
        if 0 < len(bare) < len(trials):
            self.plan.guesses.append(Guess("target", f"These have no target: {listed(bare)}."))
        held = {trial.name: {sound.condition for sound in trial.sounds} for trial in trials}
        for condition, count in Counter(each for found in held.values() for each in found).items():
            if condition and len(trials) / 2 < count < len(trials):
                lacking = [name for name, found in held.items() if condition not in found]
                self.plan.notes.append(f"There is no {condition} in {listed(lacking)}.")


def _respelt(entries: list[Entry]) -> list[Entry]:
    """Each name as it was first typed, so that letter case and spacing do not split a group."""
    trials: dict[str, str] = {}
    conditions: dict[str, str] = {}

    def first(spellings: dict[str, str], text: str) -> str:
        return spellings.setdefault(unicodedata.normalize("NFKC", text).casefold(), text)

    respelt = []
    for each in entries:
        condition = first(conditions, each.condition)
        stimulus = condition if each.stimulus == each.condition else each.stimulus
        trial = first(trials, each.trial)
        respelt.append(each._replace(trial=trial, stimulus=stimulus, condition=condition))
    return respelt


def _metrics(entry: Entry) -> dict[str, float]:
    return {_name(key): value for key, value in entry.metrics.items()}


def _name(text: str) -> str:
    return text[: MAX_NAME - 10]  # leaves room to number a repeated name
