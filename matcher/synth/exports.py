"""Patches as files for other synthesisers."""

from os import PathLike

from matcher.common.errors import SettingError, one_of
from matcher.common.files import whole_file
from matcher.synth.csound import to_csound
from matcher.synth.dx7.voice import single_dump
from matcher.synth.patch import Patch


def export_patch(patch: Patch, out: str | PathLike[str], *, to: str) -> None:
    """Write any patch as "csound", or a `dx7` patch's voice as "syx"."""
    if one_of("format", to, ["csound", "syx"]) == "csound":
        content = to_csound(patch).encode()
    elif patch.voice:
        content = single_dump(patch.voice)
    else:
        raise SettingError(f"a {patch.model} patch cannot be exported to syx, only to csound")
    with whole_file(out) as partial:
        partial.write_bytes(content)
