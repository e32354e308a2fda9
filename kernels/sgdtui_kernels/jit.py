"""Compiling with a cache that is safe on a shared home.

numba's own cache misses changes to a helper in another file, and can mix up CPU types when two
nodes compile at once. So each CPU type and version of the source gets a folder of its own.
"""

import atexit
import hashlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from platformdirs import user_cache_path

F = TypeVar("F", bound=Callable[..., Any])

# Fused multiply-adds are allowed; reordering, and assuming that there is no NaN, are not.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


@cache
def cache_folder() -> Path:
    """A writable folder for this CPU type and source: the user's cache, or a temporary one."""
    digest = hashlib.sha256(f"{numba.__version__} {binding.get_host_cpu_name()}".encode())
    digest.update(binding.get_host_cpu_features().flatten().encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    folder = user_cache_path("sgdtui") / digest.hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="sgdtui-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def cached(compile_: Callable[[], F]) -> F:
    """Run a numba decorator that has `cache=True` against our folder, and leave numba as it was."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, os.fspath(cache_folder())
    try:
        return compile_()
    except (EOFError, pickle.UnpicklingError):  # a write was cut short
        for index in cache_folder().rglob("*.nbi"):
            index.unlink(missing_ok=True)
        return compile_()
    finally:
        numba.config.CACHE_DIR = theirs


def kernel(signature: Any) -> Callable[[F], F]:
    """Compile a function for one signature, at import."""
    return lambda function: cached(lambda: numba.njit(signature, cache=True, **OPTIONS)(function))


def helper(function: F) -> F:
    """A function that only kernels call. It is compiled, and cached, as part of them."""
    return cast(F, numba.njit(**OPTIONS)(function))
