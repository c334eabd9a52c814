import shutil
import subprocess
import sys
from pathlib import Path

import matcher

KERNEL = """
from matcher.synth.compiled.compiling import kernel
from matcher.synth.compiled.inner import scaled

@kernel
def outer(x):
    return scaled(x)
"""
ROUTINE = """
from matcher.synth.compiled.compiling import routine
from matcher.synth.factor import FACTOR

@routine
def scaled(x):
    return FACTOR * x
"""
RUN = """
from matcher.synth.compiled.outer import outer
print(outer(7), len(outer.stats.cache_hits))
"""


def test_a_kernel_is_cached_until_anything_that_it_draws_on_changes(tmp_path):
    ignore = shutil.ignore_patterns("__pycache__")
    synth = shutil.copytree(Path(matcher.__file__).parent, tmp_path / "matcher", ignore=ignore)
    synth /= "synth"
    (synth / "compiled" / "outer.py").write_text(KERNEL)
    (synth / "compiled" / "inner.py").write_text(ROUTINE)

    def run(factor):
        (synth / "factor.py").write_text(f"FACTOR = {factor}")
        command = [sys.executable, "-B", "-c", RUN]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert [run(2), run(2), run(3)] == [["14", "0"], ["14", "1"], ["21", "0"]]
