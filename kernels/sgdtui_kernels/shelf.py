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

from numba.core.serialize import dumps

_SEAL = hashlib.sha256().digest_size


class Shelf:
    """Stands in for `numba.core.caching.IndexDataCacheFile`.

    Each signature has its own file and there is no index, so processes can write side by side. The
    folder is named after the source, which makes numba's stamp of it needless.
    """

    def __init__(self, cache_path: str, filename_base: str, source_stamp: object) -> None:
        self._stem = os.path.join(cache_path, filename_base)

    def load(self, key: object) -> Any:
        file = self._file(key)
        try:
            content = file.read_bytes()
        except OSError:
            return None
        seal, body = content[:_SEAL], content[_SEAL:]
        return pickle.loads(body) if seal == _seal(file, body) else None

    def save(self, key: object, data: object) -> None:
        file, body = self._file(key), dumps(data)
        draft = file.with_name(f"{os.urandom(8).hex()}.part")
        with suppress(OSError):  # the next launch compiles it again
            try:
                draft.write_bytes(_seal(file, body) + body)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)

    def _file(self, key: object) -> Path:
        return Path(f"{self._stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.code")


def _seal(file: Path, body: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(file.name) + body).digest()
