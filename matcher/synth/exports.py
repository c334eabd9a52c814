"""Patches as files for other synthesisers."""

from os import PathLike

from matcher.common.errors import SettingError, one_of
from matcher.common.files import whole_file
from matcher.synth.csound import to_csound
from matcher.synth.dx7.voice import single_dump
from matcher.synth.patch import Patch


def export_patch(patch: Patch, out: str | PathLike[str], *, to: str) -> None:
    """Write a `dx7` patch as "syx", or any other as "csound"."""
    fitting = "syx" if patch.voice else "csound"
    if one_of("format", to, ["csound", "syx"]) != fitting:
        raise SettingError(f"a {patch.model} patch cannot be exported to {to}, only to {fitting}")
    content = single_dump(patch.voice) if patch.voice else to_csound(patch).encode()
    with whole_file(out) as partial:
        partial.write_bytes(content)
