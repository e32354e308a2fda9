"""Compiling the steps that are written for each problem."""

import hashlib
import os
import sys
import tempfile
from types import ModuleType

import numba

from sgdtui_kernels import inline, noise, vectors
from sgdtui_kernels.jit import OPTIONS, cache_folder, cached
from sgdtui_kernels.particles import STEP, Step

# What a step may call. Importing it here also puts it in the name of the steps' folder.
_TOOLS = {
    "inline": inline,
    "noise": noise,
    "vectors": vectors,
    "select": inline.select,
    "abreast": inline.abreast,
}
_loaded: dict[str, Step] = {}


def is_loaded(source: str) -> bool:
    return source in _loaded


def load_step(source: str) -> Step:
    """Compile the function `step` in `source`. numba caches only what is in a module's file."""
    if source not in _loaded:
        name = f"sgdtui_step_{hashlib.sha256(source.encode()).hexdigest()[:24]}"
        path = cache_folder("generated") / f"{name}.py"
        if not path.exists():
            with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
                draft.write(source.encode())
            os.replace(draft.name, path)
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(_TOOLS)
        exec(compile(source, path, "exec"), vars(module))
        options = {key: value for key, value in OPTIONS.items() if key != "nogil"}
        decorator = numba.cfunc(STEP, cache=True, **options)
        _loaded[source] = cached(lambda: decorator(module.step), "generated")
    return _loaded[source]
