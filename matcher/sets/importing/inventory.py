"""The files to import, gathered from folders, zips and loose files, with later repairs in place."""

import filecmp
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from hashlib import sha256
from itertools import takewhile
from pathlib import Path, PurePosixPath

from matcher.common.errors import MatcherError, SoundError
from matcher.common.files import SOUND_SUFFIXES, natural_order, printable, safe_name, whole_folder
from matcher.common.progress import Progress
from matcher.common.tables import Table, TableError, read_table
from matcher.common.wording import listed
from matcher.common.workers import Share, run_all
from matcher.common.zips import LIMITS, Limits, Zip, open_zip
from matcher.sets.importing.conversion import read_headers
from matcher.sets.manifest import MANIFEST
from matcher.sound import audio

MAX_FILES = 20_000
SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
SYSTEM_FILES = ("__macosx", "thumbs.db", "desktop.ini", "icon\r")
# Enough to find a sheet's header row under its title.
COMMON_HEADINGS = ("trial", "target", "reference", "file", "filename", "condition", "system")

Name = PurePosixPath  # what its owner calls a file, wherever its bytes are kept
Files = dict[Name, Path]
Key = tuple[str, ...]


def names_sound(name: Name | str) -> bool:
    return Name(name).suffix.lower() in SOUND_SUFFIXES


def is_sheet(name: Name | Path) -> bool:
    return name.suffix.lower() in SHEET_SUFFIXES


def common_folder(names: Iterable[Name]) -> Name:
    return Name(*_shared_start(name.parent.parts for name in names))


def _shared_start(paths: Iterable[Key]) -> list[str]:
    steps = map(set, zip(*set(paths), strict=False))
    return [step.pop() for step in takewhile(lambda step: len(step) == 1, steps)]


def key_of(name: Name | str) -> Key:
    """A path as any system might have respelt it: in another case, or with no ? or " in it."""
    steps = str(name).replace("\\", "/").split("/")
    return tuple(_spelling(step) for step in steps if step.strip("."))


@lru_cache(4 * MAX_FILES)
def _spelling(step: str) -> str:
    return safe_name(step).casefold()


class Inventory:
    """Zips are unpacked into `scratch`, once. `good` are files that need no second check."""

    def __init__(self, scratch: Path, limits: Limits = LIMITS, good: Iterable[Path] = ()) -> None:
        self.scratch, self.limits, self.good = scratch, limits, set(good)
        self.files: Files = {}
        self.sheets: list[list[Name]] = []  # as they arrived together
        self.notes: list[str] = []
        self.table = cache(self._table)

    @property
    def sounds(self) -> list[Name]:
        return sorted(filter(names_sound, self.files), key=natural_order)

    def add(self, sources: Sequence[Path]) -> None:
        """Add what was given at one time. What repairs an earlier file takes its place."""
        is_first = not self.files
        named = _named(sources)
        packs = {n: path for n, path in named.items() if path.is_dir() or _is_zip(path, len(named))}
        loose = {name: path for name, path in named.items() if name not in packs}
        if is_first and not packs and all(map(is_sheet, loose)):
            for name, sheet in loose.items():
                self._take(self._beside(name, sheet))
            return
        for name, pack in packs.items():
            files = _listing(pack, name) if pack.is_dir() else self._unpacked(pack, name)
            self._take(files if is_first else self._moved(files))
        self._take({name: path for name, path in loose.items() if not names_sound(name)})
        self._take(self._placed({name: path for name, path in loose.items() if names_sound(name)}))

    def repair(self, folder: Path) -> None:
        """Take the files of a folder in place of the sounds that messages call by their paths."""
        root, known = common_folder(self.sounds), {key_of(name): name for name in self.sounds}
        files = {known.get(key_of(n), n): path for n, path in _listing(folder, root).items()}
        self._note("Repaired", files, root)
        self._take(files)

    def _note(self, what: str, names: Collection[Name], root: Name) -> None:
        if names:
            self.notes.append(f"{what}: {listed([str(n.relative_to(root)) for n in names])}.")

    def _take(self, files: Files) -> None:
        self.files |= files
        self.sheets.append(sorted(filter(is_sheet, files)))
        if len(self.files) > 4 * MAX_FILES or sum(map(names_sound, self.files)) > MAX_FILES:
            raise MatcherError(f"there are more than the limit of {MAX_FILES:,} sounds")

    def _unpacked(self, source: Path, name: Name) -> Files:
        """Files are kept under numbers, since a zip may hold names that this disk cannot."""
        folder = self.scratch / sha256(bytes(source)).hexdigest()[:16]
        with open_zip(source, limits=self.limits) as zipped:
            inside = [path for path in zipped.sizes if not any(map(_is_junk, path.split("/")))]
            if not folder.exists():
                _extract(zipped, inside, folder)
        names = [Name(printable(path)) for path in inside]
        is_wrapped = common_folder(names).parts[:1] == (name.stem,)
        top = name.parent if is_wrapped else name.with_suffix("")
        return {top / each: folder / str(number) for number, each in enumerate(names)}

    def _beside(self, name: Name, sheet: Path) -> Files:
        """A lone sheet, and the sounds of only the folders that it names."""
        cells = [cell for column in self.table(name, sheet).columns.values() for cell in column]
        named = {step for cell in cells for step in key_of(cell)[:-1]}
        top = Name(printable(sheet.resolve().parent.name))
        files = _listing(sheet.parent, top, named).items()
        return {top / name: sheet, **{each: path for each, path in files if names_sound(each)}}

    def _table(self, name: Name, path: Path) -> Table:
        return read_table(path, name=name.name, expect=COMMON_HEADINGS)

    def _moved(self, files: Files) -> Files:
        """A later folder or zip: over the files that it corrects, or else beside them."""
        sounds, earlier = list(filter(names_sound, files)), self.sounds
        if not sounds or not earlier:
            return files
        top, root = common_folder(sounds), common_folder(earlier)
        inner = {name.relative_to(top): files[name] for name in sounds}
        others = {name: path for name, path in files.items() if not names_sound(name)}
        if (home := self._home(inner, top, root)) is None:
            is_nested = any(name.parent.parts for name in inner)
            is_flat = all(name.parent == root for name in earlier)
            home = root if is_nested else root.parent / top if is_flat else root / top
        known = {key_of(name): name for name in earlier}
        moved = {known.get(key_of(home / name), home / name): path for name, path in inner.items()}
        self._note_changes(moved, home, root)
        for name in list(others):  # a sheet or a manifest stays as far above its sounds as it was
            if top.is_relative_to(name.parent):
                above = home.parts[: max(0, len(home.parts) + len(name.parts) - 1 - len(top.parts))]
                others[Name(*above, name.name)] = others.pop(name)
        return moved | others

    def _note_changes(self, moved: Files, home: Name, root: Name) -> None:
        before = [name for name in self.sounds if name.is_relative_to(home)]
        replaced = [n for n in before if n in moved and not _same(moved[n], self.files[n])]
        lacking = [name for name in before if name not in moved]
        self._note("Replaced by later files", replaced, root)
        if 2 * len(lacking) < len(before):  # it looks like a whole new copy
            self._note("Kept, though the later copy lacks them", lacking, root)

    def _home(self, inner: Files, top: Name, root: Name) -> Name | None:
        """The earlier folder that `inner`, the files under `top`, are a corrected copy of."""
        wanted = {key_of(name): path for name, path in inner.items()}
        pairs: dict[Name, list[tuple[Path, Path]]] = defaultdict(list)
        for name in self.sounds:
            for depth, folder in enumerate(name.parents, 1):
                if new := wanted.get(key_of(name)[-depth:]):
                    pairs[folder].append((self.files[name], new))

        def shared_steps(folder: Name) -> int:
            return len(_shared_start([key_of(folder)[::-1], key_of(top)[::-1]]))

        for folder in sorted({f for n in self.sounds for f in n.parents}, key=shared_steps)[::-1]:
            shared = shared_steps(folder)  # the rest must be no more than wrapping
            if shared and (
                shared == len(top.parts) or len(folder.parts) - shared <= len(root.parts)
            ):
                return folder
        # Otherwise it could as well be one more trial or system, whose files have the same names.
        is_nested = any(name.parent.parts for name in inner)
        for folder, found in sorted(pairs.items(), key=lambda each: -len(each[1])):
            kept = sum(_same(old, new) for old, new in found)
            changed = sum(not self._fault(old) for old, _ in found) - kept
            if is_nested or changed < kept or (changed <= 0 and len(pairs) == 1):
                return folder
        return None

    def _placed(self, loose: Files) -> Files:
        """Loose sounds, each in the place of the broken, missing or only file of its name."""
        earlier = self.sounds
        if not earlier or not loose:
            return loose
        root, namesakes, placed, strays = common_folder(earlier), defaultdict(list), {}, []
        for name in [*earlier, *self._missing()]:
            namesakes[key_of(name.stem)].append(name)
        for name, path in loose.items():
            alike = namesakes[key_of(name.stem)]  # whatever its suffix, as it may be converted
            broken = [n for n in alike if n not in self.files or self._fault(self.files[n])]
            homes = broken or [n for n in alike if key_of(n.name) == key_of(name)]
            if len(homes) == 1:
                placed[homes[0]] = path
                place = homes[0].relative_to(root) if homes[0].is_relative_to(root) else homes[0]
                self.notes.append(f"{name} was put in the place of {place}.")
            elif not homes and any(each.parent == root for each in earlier):
                placed[root / name] = path
            else:
                strays.append(str(name))
        if strays:
            self.notes.append(
                f"Left out, as it is not clear which folder they belong in: {listed(strays)}. "
                "Add each inside a folder of that name."
            )
        return placed

    def _missing(self) -> list[Name]:
        """The sounds that the newest sheets name and that are not here."""
        missing = []
        for sheet in next((each for each in reversed(self.sheets) if each), []):
            with suppress(TableError):  # reported when the sheet is read in earnest
                columns = self.table(sheet, self.files[sheet]).columns.values()
                cells = {cell for column in columns for cell in column if names_sound(cell)}
                lost = cells - self.find(cells, sheet.parent).keys()
                missing += [sheet.parent / cell.replace("\\", "/").lstrip("/") for cell in lost]
        return missing

    def find(self, cells: Collection[str], folder: Name) -> dict[str, Name]:
        """The sounds that the cells of a sheet in `folder` name.

        The sheet may have come apart from its sounds, so a cell may lack their outer folders, or
        have more. It may also lack the suffix.
        """
        sounds = self.sounds
        root = common_folder(sounds)
        by_key, by_ending, from_root = {}, defaultdict(list), {}
        for name in sounds:
            for key in {key_of(name), key_of(name.with_suffix(""))}:
                by_key[key] = from_root[key[len(key_of(root)) :]] = name
                for depth in range(len(key)):
                    by_ending[key[depth:]].append(name)
        found, guessed = {}, {}
        for cell in cells:
            key, exact = key_of(cell), folder / cell.replace("\\", "/")
            if exact in self.files or key_of(folder) + key in by_key:
                found[cell] = exact if exact in self.files else by_key[key_of(folder) + key]
            elif len(by_ending[key]) == 1:
                guessed[cell] = by_ending[key][0]
            elif endings := [key[i:] for i in range(len(key)) if key[i:] in from_root]:
                guessed[cell] = from_root[endings[0]]
        claims = Counter(name for _, name in {(key_of(c), n) for c, n in (found | guessed).items()})
        return found | {cell: name for cell, name in guessed.items() if claims[name] == 1}

    def check(
        self, names: Mapping[Path, str], workers: int | None, progress: Progress | None
    ) -> dict[Path, str]:
        """Why each of these sounds that cannot be used cannot, in a message that has its name."""
        new = [path for path in names if path not in self.good]
        read_headers(new)

        def check(path: Path, _share: Share) -> str | None:
            return self._fault(path, names[path])

        faults = run_all(
            check, new, workers=workers, in_threads=True, progress=progress, noun="sounds"
        )
        return {path: fault for path, fault in zip(new, faults, strict=True) if fault}

    def _fault(self, path: Path, name: str = "sound") -> str | None:
        if path not in self.good:
            try:
                audio.check_audible(*audio.read_sound(path, name=name), name)
            except SoundError as error:
                return str(error)
            self.good.add(path)
        return None


def _extract(zipped: Zip, paths: list[str], folder: Path) -> None:
    try:
        with whole_folder(folder) as partial:
            zipped.check_room(partial)
            for number, path in enumerate(paths):
                if names_sound(path) or is_sheet(Name(path)) or path.endswith(MANIFEST):
                    zipped.extract(path, partial / str(number))
    except OSError as error:
        raise MatcherError(f"{zipped.name}: cannot be unpacked: {error.strerror}") from None


def _named(sources: Sequence[Path]) -> Files:
    """Each by its own name, or with the folders that tell it from a namesake."""
    paths = {Name(printable(Path(os.path.abspath(each)).as_posix())): each for each in sources}  # noqa: PTH100
    if len({name.name for name in paths}) == len(paths):
        return {Name(name.name): path for name, path in paths.items()}
    shared = common_folder(paths)
    return {name.relative_to(shared): path for name, path in paths.items()}


def _is_zip(path: Path, sources: int) -> bool:
    """A file that comes alone, and is neither a sound nor a sheet, can be nothing else."""
    is_other = not names_sound(path.name) and not is_sheet(path)
    return path.suffix.lower() == ".zip" or (is_other and sources == 1)


def _is_junk(step: str) -> bool:
    """Whether a file or folder is one that systems and editors hide among a user's own."""
    return step.startswith((".", "~$")) or step.casefold() in SYSTEM_FILES


def _same(first: Path, second: Path) -> bool:
    return filecmp.cmp(first, second, shallow=False)


def _listing(folder: Path, top: Name, only: Collection[str] | None = None) -> Files:
    """The files under a folder, or under `only` the subfolders of these names."""
    files: Files = {}
    followed = {folder.resolve()}

    def is_wanted(path: Path) -> bool:
        if _is_junk(path.name) or (only is not None and _spelling(path.name) not in only):
            return False
        if not path.is_symlink():
            return True
        real = path.resolve()
        is_loop = real in followed or path.parent.resolve().is_relative_to(real)
        followed.add(real)
        return not is_loop

    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if is_wanted(Path(parent, name))]
        within = top / printable(Path(parent).relative_to(folder).as_posix())
        files |= {within / printable(n): Path(parent, n) for n in names if not _is_junk(n)}
        if len(files) > 4 * MAX_FILES:
            raise MatcherError(f"{top}: holds more than the limit of {4 * MAX_FILES:,} files")
    return files
