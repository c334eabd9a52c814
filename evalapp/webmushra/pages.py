"""What each type of webMUSHRA page becomes in a study."""

import math
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from string import ascii_uppercase
from typing import Any
from urllib.parse import unquote

import matcher
from evalapp.errors import EvalappError
from evalapp.methods.base import MOST_SLOTS, MOST_SOUNDS
from evalapp.methods.page import REFERENCE
from evalapp.studies.media import PICTURE_BYTES, PICTURES, Inclusion, picture_suffix
from evalapp.webmushra import schema
from evalapp.webmushra.markup import to_markdown, to_text
from matcher.common.files import distinct

LONGEST_NAME = 90  # leaves room to number a name that repeats

Entry = dict[str, Any]  # a step's or block's settings


@dataclass
class Converted:
    """One page's share of the study. Each function below fills it in from a type of page."""

    name: str
    root: Path  # where the config's paths start
    media: dict[Path, str]  # the pictures and example sounds of all pages, with their new paths
    step: Entry = field(default_factory=dict)  # stays empty if the page makes no step
    trials: list[matcher.SourceTrial] = field(default_factory=list)
    screens: int = 1
    closing: str = ""
    notes: list[str] = field(default_factory=list)

    def markdown(self, html: str, *, can_play: bool = False) -> str:
        text, dropped = to_markdown(html, partial(self._keep, can_play=can_play))
        self.notes += [f"<{element}> elements are left out of the text" for element in dropped]
        return text

    def _keep(self, tag: str, address: str, words: str, can_play: bool) -> tuple[str, str] | None:
        if tag == "audio" and not can_play:
            return None
        try:
            path = self.file(address)
            named = Inclusion(path.name, words)
            if not (named.is_sound if tag == "audio" else named.suffix in PICTURES):
                raise EvalappError(f"{path.name} is of a kind that cannot be shown")
            if tag == "img":
                with path.open("rb") as file:
                    picture_suffix(file.read(PICTURE_BYTES + 1))
        except EvalappError as error:
            self.notes.append(f"<{tag}>: {error}"[:300])
            return None
        if not words:
            self.notes.append(f"{path.name} has no description, so its name is used; write one")
        return self.included(path), words or path.stem

    def included(self, path: Path) -> str:
        """The path that a picture or example sound has beside the study's file."""
        if path not in self.media:
            taken = (Path(each).stem for each in self.media.values())
            (stem,) = distinct([re.sub(r"[^\w-]+", "-", path.stem)[:LONGEST_NAME]], taken=taken)
            self.media[path] = f"media/{stem}{path.suffix.lower()}"
        return self.media[path]

    def begin(self, kind: str, page: schema.Generic, **settings: Any) -> None:
        text = self.markdown(page.content, can_play=kind == "text")
        words = {"title": to_text(page.name), "text": text}
        self.step = {"kind": kind, "name": self.name} | words | settings

    def note_unknown(self, keys: schema.Keyed, of: str = "") -> None:
        self.notes += [f"{of}`{key}` is not carried over" for key in keys.model_extra or {}]

    def file(self, address: str) -> Path:
        """The file that a web server at the root would send for an address."""
        if re.match(r"[a-z]+://|//", address, re.IGNORECASE):
            raise EvalappError(f"{address} is not fetched; download it and give its path")
        relative = unquote(re.sub(r"\?.*", "", address)).replace("\\", "/").lstrip("/")
        path = Path(os.path.normpath(self.root / relative))
        if not path.is_relative_to(self.root):
            raise EvalappError(f"{address} is outside {self.root}; move it inside")
        if not path.is_file():
            raise EvalappError(
                f"there is no file {path}; paths start from {self.root}, unless --root is given"
            )
        return path

    def sounds(self, page: schema.Test, reserved: list[str]) -> list[matcher.SourceSound]:
        names = distinct((name[:LONGEST_NAME] for name in page.stimuli), taken=reserved)
        sounds = []
        for name, (given, address) in zip(names, page.stimuli.items(), strict=True):
            if name != given:
                self.notes.append(f"the condition {given!r} is renamed {name!r}")
            sounds.append(matcher.SourceSound(name, self.file(address), name))
        return sounds


def consent(page: schema.Consent, into: Converted) -> None:
    into.begin("consent", page, required=page.must_consent)


def volume(page: schema.Volume, into: Converted) -> None:
    into.begin("volume", page)
    into.notes.append(
        "the volume is set on the study's loudest sound and starts low, "
        "whatever `stimulus` and `defaultVolume` say"
    )


def finish(page: schema.Finish, into: Converted) -> None:
    names = distinct(item.name for item in page.questionnaire)
    asked = [_question(*each, into) for each in zip(names, page.questionnaire, strict=True)]
    closing = [page.popup_content]
    if questions := list(filter(None, asked)):
        into.begin("questionnaire", page, questions=questions)
    else:
        closing[:0] = [f"<h2>{page.name}</h2>" * bool(page.name), page.content]
    into.closing = "\n\n".join(filter(None, map(into.markdown, closing)))
    if page.show_results:
        into.notes.append("`showResults`: participants are not shown their results")


def _question(name: str, item: schema.Item, into: Converted) -> Entry | None:
    question = {"name": name, "label": to_text(item.label) or name, "optional": item.optional}
    into.note_unknown(item, f"question {name!r}: ")
    match item.type:
        case "text" | "long_text":
            return question | {"type": item.type}
        case "number":
            return question | {"type": "number", "minimum": item.min, "maximum": item.max}
        case "likert":
            labels = _labels(item.response, into)
            values = [point.value for point in item.response]
            if [label.casefold() for label in labels] != [value.casefold() for value in values]:
                into.notes.append(f"question {name!r} stores the chosen label, not its `value`")
            return question | {"type": "choice", "options": distinct(labels)}
    into.notes.append(f"question {name!r} is left out: its type, {item.type!r}, is not supported")
    return None


def _labels(points: list[schema.Point], into: Converted) -> list[str]:
    if any(key.startswith("img") for point in points for key in point.model_extra or {}):
        into.notes.append("a scale's images are left out, and its labels shown")
    return [to_text(point.label) or point.value or str(n) for n, point in enumerate(points, 1)]


def mushra(page: schema.Mushra, into: Converted) -> None:
    anchors = {"anchor35": page.create_anchor35, "anchor70": page.create_anchor70}
    added = [REFERENCE, *(name for name, wanted in anchors.items() if wanted)]
    count = len(page.stimuli) + len(added)
    _require_room(count)
    _with_reference("mushra", page, into, added)
    into.step |= anchors | {"shuffle_sounds": page.randomize, "strict": count <= MOST_SOUNDS}
    into.step["reference_last"] = not page.randomize
    if page.show_condition_names:
        into.notes.append("`showConditionNames`: sounds are always shown by letter")


def paired_comparison(page: schema.PairedComparison, into: Converted) -> None:
    _in_pairs("abx", page, into)
    into.step |= {"x": "reference", "undecided": to_text(page.unforced)}


def _in_pairs(kind: str, page: schema.Referenced, into: Converted) -> None:
    _with_reference(kind, page, into, [REFERENCE])
    into.step["shuffle_trials"] = page.randomize
    into.screens = len(page.stimuli)
    if page.create_anchor35 or page.create_anchor70:
        into.notes.append("anchors are made for MUSHRA pages only")


def _with_reference(kind: str, page: schema.Referenced, into: Converted, added: list[str]) -> None:
    into.begin(kind, page, waveform=page.show_waveform, looping=page.enable_looping)
    into.step["playback"] = {"keep_position": not page.switch_back}
    sounds = into.sounds(page, added)
    into.trials = [matcher.SourceTrial(into.name, into.file(page.reference), sounds)]


def likert(page: schema.Likert, into: Converted) -> None:
    asked = [points for points in page.response if len(points) > 1]
    if not asked:
        _listening_only(page, into)
        return
    if len(asked) < len(page.response):
        into.notes.append("a scale of one point is left out")
    singly = page.type == "likert_single_stimulus"
    if not singly:
        _require_room(len(page.stimuli))
    scales = [_scale(f"scale{n}", points, into) for n, points in enumerate(asked, 1)]
    into.begin("category", page, scales=scales)
    sounds = into.sounds(page, [])
    into.trials = [matcher.SourceTrial(into.name, None, sounds)]
    if singly:
        _one_to_a_screen(page, sounds, into)
    else:
        into.step |= {"together": True, "shuffle_sounds": page.randomize}
    if not page.must_rate:
        into.notes.append("every sound must be played and rated, though `mustRate` is not set")
    if page.must_playback == "ended":
        shortest = min(len(x) / rate for x, rate in (matcher.read_sound(s.path) for s in sounds))
        into.step["minimum_listening"] = math.floor(10 * shortest - 0.1) / 10 * (shortest > 0.1)
        into.notes.append("`mustPlayback: ended` asks for as long as the page's shortest sound")


def _listening_only(page: schema.Likert, into: Converted) -> None:
    """A scale of one point is webMUSHRA's way to let participants only listen."""
    _require_room(len(page.stimuli))
    into.begin("text", page)
    paths = (into.included(into.file(address)) for address in page.stimuli.values())
    buttons = (f"![{letter}]({path})" for letter, path in zip(ascii_uppercase, paths, strict=False))
    into.step["text"] = f"{into.step['text']}\n\n{' '.join(buttons)}".strip()
    into.notes.append("its scale has one point, so it is a page for listening, with no answer")


def _one_to_a_screen(
    page: schema.Likert, sounds: list[matcher.SourceSound], into: Converted
) -> None:
    into.step["shuffle_trials"], into.screens = page.randomize, len(sounds)
    if page.max_stimuli and page.max_stimuli < len(sounds):
        # Sittings are dealt trials, so each sound becomes one.
        into.trials = [matcher.SourceTrial(f"{into.name}-{s.name}", None, [s]) for s in sounds]
        into.step["trials_per_sitting"] = page.max_stimuli


def _scale(name: str, points: list[schema.Point], into: Converted) -> Entry:
    labels, values = _labels(points, into), [point.value for point in points]
    numbers = [str(number) for number in range(1, len(points) + 1)]
    if values == numbers[::-1]:
        labels.reverse()
        into.notes.append("a scale that counts down is shown from 1 up, to keep its values")
    elif values != numbers:
        into.notes.append(f"ratings are stored as 1 to {len(values)}, for {', '.join(values)}")
    return {"name": name, "labels": labels}


def _require_room(sounds: int) -> None:
    if sounds > MOST_SLOTS:
        raise EvalappError(f"it has {sounds} sounds, and a page can show {MOST_SLOTS}")


TYPES: dict[str, tuple[type[schema.Generic], Callable[[Any, Converted], None]]] = {
    "generic": (schema.Generic, lambda page, into: into.begin("text", page)),
    "consent": (schema.Consent, consent),
    "volume": (schema.Volume, volume),
    "mushra": (schema.Mushra, mushra),
    "bs1116": (schema.Referenced, partial(_in_pairs, "bs1116")),
    "paired_comparison": (schema.PairedComparison, paired_comparison),
    "likert_single_stimulus": (schema.Likert, likert),
    "likert_multi_stimulus": (schema.Likert, likert),
    "finish": (schema.Finish, finish),
}
