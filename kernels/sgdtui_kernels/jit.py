"""Compiling with a cache that is safe on a shared home.

numba's own cache misses changes to a helper in another file, and can mix up CPU types when two
nodes compile at once. So each CPU type and version of a module gets a folder of its own.
"""

import atexit
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any, cast

import numba
from llvmlite import binding
from numba.core import caching, ccallback, dispatcher
from platformdirs import user_cache_path

from sgdtui_kernels.shelf import QuickCache, Shelf

# Fused multiply-adds are allowed; reordering, and assuming that there is no NaN, are not.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}
_njit = partial(numba.njit, no_cfunc_wrapper=True, **OPTIONS)  # a wrapper less to compile


@cache
def _root() -> Path:
    """The user's folder for this CPU type."""
    cpu = f"{binding.get_host_cpu_name()} {binding.get_host_cpu_features().flatten()}"
    return user_cache_path("sgdtui") / _digest(f"{numba.__version__} {cpu}")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _source(module: str) -> str:
    """The text of a module here, and of all that it imports from here."""
    text = Path(__file__).with_name(f"{module}.py").read_text("utf-8")
    imports = re.findall(r"^from sgdtui_kernels(?:\.(\w+) import| import (\w[\w, ]*))", text, re.M)
    names = [name for one, several in imports for name in (one or several).split(", ")]
    return text + "".join(map(_source, names))


@cache
def _users_folder(module: str) -> Path:
    return _root() / f"{module}-{_digest(_source(module))}"


@cache
def cache_folder(module: str = "inline") -> Path:
    """A writable folder for one version of a module: the user's, or else a temporary one."""
    folder = _users_folder(module)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(b"a full disk still takes an empty file")
    except OSError:
        folder = Path(tempfile.mkdtemp(prefix="sgdtui-"))
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def cached[F: Callable[..., Any]](compile_: Callable[[], F], module: str = "inline") -> F:
    """Run a numba decorator that has `cache=True` against our folder, and leave numba as it was."""
    shelf = partial(Shelf, cache_folder(module), _users_folder(module))
    ours: list[tuple[object, str, object]] = [
        (numba.config, "CACHE_DIR", os.fspath(cache_folder(module))),
        (caching, "IndexDataCacheFile", shelf),
        (dispatcher, "FunctionCache", QuickCache),
        (ccallback, "FunctionCache", QuickCache),
    ]
    with ExitStack() as stack:
        for owner, name, value in ours:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        return compile_()


def kernel[F: Callable[..., Any]](signature: Any) -> Callable[[F], F]:
    """Compile a function for one signature, at import."""

    def compiled(function: F) -> F:
        decorator: Callable[[F], F] = _njit(signature, cache=True)
        return cached(partial(decorator, function), function.__module__.rpartition(".")[2])

    return compiled


def helper[F: Callable[..., Any]](function: F) -> F:
    """A function that only kernels call. It is compiled, and cached, as part of them."""
    return cast(F, _njit()(function))
