"""The files that hold one function's compiled code, in place of numba's own.

numba runs whatever it finds in its files, so a damaged one can crash every later launch, and a full
disk fails the compilation. Here a file that does not match its digest counts as absent.
"""

import hashlib
import os
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.experimental import function_type  # noqa: F401  # lets a cfunc be an argument

_SEAL = hashlib.sha256().digest_size


class QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads code without first importing all of the compiler and SciPy, as numba's own does.

    The compiler does that itself when it has something to compile.
    """

    def load_overload(self, sig: object, target_context: object) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)


class Shelf:
    """Stands in for `numba.core.caching.IndexDataCacheFile`.

    Each signature has its own file and there is no index, so processes can write side by side. The
    folders are named after the source, which makes numba's path and stamp for it needless.
    """

    def __init__(self, *folders: Path, filename_base: str, **_: object) -> None:
        """All the folders are read, and the first is written."""
        self._folders, self._stem = folders, filename_base

    def load(self, key: object) -> Any:
        name = self._name(key)
        for folder in self._folders:
            with suppress(OSError):
                content = (folder / name).read_bytes()
                if content[:_SEAL] == _seal(name, content[_SEAL:]):
                    return pickle.loads(content[_SEAL:])
        return None

    def save(self, key: object, data: object) -> None:
        file, body = self._folders[0] / self._name(key), dumps(data)
        draft = file.with_name(f"{os.urandom(8).hex()}.part")
        with suppress(OSError):  # the next launch compiles it again
            try:
                draft.write_bytes(_seal(file.name, body) + body)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _name(self, key: object) -> str:
        return f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.code"


def _seal(name: str, body: bytes) -> bytes:
    return hashlib.sha256(name.encode() + body).digest()
