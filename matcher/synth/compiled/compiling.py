"""How functions are compiled, and when their cached code is renewed.

A kernel is compiled when it is first called, so a run pays only for those that it uses. numba
renews a cache only when the kernel's own file changes. Here the key is every source that the kernel
can draw on: its file, and each file of `matcher` that it imports, directly or not.
"""

import hashlib
import inspect
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import IndexDataCacheFile

_ROOT = Path(__file__).parents[3]
_compiler: Any = partial(njit, error_model="numpy", no_cfunc_wrapper=True)

routine = _compiler(no_cpython_wrapper=True, _nrt=False)
"""Compiles a function that only kernels call. It makes no arrays, so it counts no references."""


def kernel(function: Callable[..., Any]) -> Any:
    """Compiles a function that Python calls, or one that makes arrays."""
    compiled = _compiler(cache=True, nogil=True, _nrt=True)(function)
    # In the file's name, since numba unpickles an old index, and its types, before any check.
    kept, key = compiled._cache, _key(Path(inspect.getfile(function)))
    kept._cache_file = IndexDataCacheFile(kept.cache_path, f"{kept._impl.filename_base}.{key}", key)
    return compiled


@cache
def _key(path: Path) -> str:
    sources = {path: path.read_bytes()}
    waiting = [path]
    while waiting:
        for name in re.findall(rb"^from (matcher[\w.]*) import", sources[waiting.pop()], re.M):
            module = _ROOT.joinpath(*name.decode().split("."))
            file = module / "__init__.py" if module.is_dir() else module.with_suffix(".py")
            if file not in sources:
                sources[file] = file.read_bytes()
                waiting.append(file)
    return hashlib.sha256(b"".join(sources.values())).hexdigest()[:16]
