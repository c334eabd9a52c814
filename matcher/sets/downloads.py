"""A set's matches in the forms that synthesisers load, written from its manifest."""

from itertools import count, takewhile
from pathlib import Path

from matcher.common.files import whole_file
from matcher.sets.manifest import Manifest
from matcher.synth.dx7.voice import BANK, Voice, bank_dumps, single_dump


def write_downloads(manifest: Manifest, folder: Path) -> None:
    """Each DX7 voice beside its sound, and all of them in banks."""
    voices = _voices(manifest)
    banks = bank_dumps(list(voices.values()))
    files = {Path(file).with_suffix(".syx"): single_dump(voice) for file, voice in voices.items()}
    files |= {Path(bank_file(number)): bank for number, bank in enumerate(banks, 1)}
    for file, content in files.items():
        with whole_file(folder / file) as partial:
            partial.write_bytes(content)
    surplus = (folder / bank_file(number) for number in count(len(banks) + 1))
    for path in takewhile(Path.is_file, surplus):  # from when the set was larger
        path.unlink()


def bank_file(number: int) -> str:
    return f"dx7-bank{number}.syx"


def bank_slots(manifest: Manifest) -> dict[str, tuple[str, int]]:
    """The bank that holds each DX7 match, and its number there, by the match's file."""
    files = enumerate(_voices(manifest))
    return {file: (bank_file(n // BANK + 1), n % BANK + 1) for n, file in files}


def _voices(manifest: Manifest) -> dict[str, Voice]:
    stimuli = (stimulus for trial in manifest.trials for stimulus in trial.stimuli)
    return {each.file: each.patch.voice for each in stimuli if each.patch and each.patch.voice}
