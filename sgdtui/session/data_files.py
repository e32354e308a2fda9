"""A session's data on disk: finding it, and naming it when the session is saved."""

import os
from pathlib import Path
from typing import Any

from sgdtui.errors import InputError, suggestion
from sgdtui.problem.data import Data
from sgdtui.session.keys import Document
lazy from sgdtui.problem.reader import read

COPIES = ("session.data.csv", "session.data.txt")  # no solver's label holds a dot


def with_data(document: Document, folder: Path) -> Document:
    """The document with its data read, if it names a file. A relative path starts at `folder`."""
    written = _entry(document)
    if not isinstance(written, str):
        return document
    path = _resolved(written, folder)
    try:
        if not path.is_file():
            raise ValueError("is not a file" if path.exists() else _absent(path))
        return _holding(document, read(path, written))
    except OSError as error:
        raise InputError("problem.data", f"{path} cannot be read: {error.strerror}") from None
    except ValueError as error:
        raise InputError("problem.data", f"{path} {error}") from None


def as_saved(document: Document, folder: Path | None, name: str | None) -> Document:
    """Plain data again, for a file in `folder`. With `name`, a data file is called that."""
    data = _entry(document)
    if not isinstance(data, Data):
        return document
    if data.path is None:
        return _holding(document, data.typed)
    if name or (folder and _resolved(data.written, folder) == data.path):
        return _holding(document, name or data.written)
    if folder and data.path.is_relative_to(base := os.path.realpath(folder)):
        return _holding(document, data.path.relative_to(base).as_posix())
    return _holding(document, str(data.path))


def data_file(document: Document) -> Data | None:
    """The data, if they came from a file."""
    data = _entry(document)
    return data if isinstance(data, Data) and data.path else None


def copy_name(data: Data) -> str:
    """The name of an export's copy. A spreadsheet would run a CSV's heading such as `=A1`."""
    return COPIES[any(name.startswith(("=", "+", "-", "@")) for name in data.names)]


def _entry(document: Document) -> Any:
    problem = document.get("problem")
    return problem.get("data") if isinstance(problem, dict) else None


def _holding(document: Document, data: object) -> Document:
    return document | {"problem": document["problem"] | {"data": data}}


def _resolved(written: str, folder: Path) -> Path:
    if "\0" in written or not written.strip():
        raise InputError("problem.data", "is not a possible file name")
    return Path(os.path.realpath(folder / os.path.expanduser(written)))


def _absent(path: Path) -> str:
    beside = os.listdir(path.parent) if path.parent.is_dir() else []
    return f"does not exist{suggestion(path.name, beside[:5000])}"
