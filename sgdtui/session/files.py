"""Session files and the built-in examples."""

import os
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli_w

from sgdtui.errors import InputError, suggestion
from sgdtui.problem.spec import ProblemSpec
from sgdtui.session.keys import Document, edited, normalised, path
from sgdtui.session.schema import FORMAT, Session, validate
from sgdtui.solvers.table import METHODS

MAX_BYTES = 8 << 20


def examples() -> dict[str, Path]:
    """The built-in sessions, by name."""
    found = (Path(str(entry)) for entry in files("sgdtui.sessions").iterdir())
    return {file.stem: file for file in sorted(found) if file.suffix == ".toml"}


def load(source: str | os.PathLike[str] | Mapping[str, Any], /, **changes: Any) -> Session:
    """The session in a file, an example or a dict, with parameters or dotted keys changed.

    `load("quadratic", eta=0.2, **{"solvers.ulam.cells": 8192})`. Raises InputError.
    """
    document = normalised(dict(source) if isinstance(source, Mapping) else _read(locate(source)))
    session = validate(edited(document, changes))
    for key in changes:
        table, name = (*path(key), "")[:2]
        if table == "parameters" and name and not _is_needed(session, name, document):
            raise InputError(key, f"no such parameter{_nearest_key(name, document)}")
    return session


def locate(source: str | os.PathLike[str]) -> Path:
    """The file that a path or an example's name stands for. A file of that name comes first."""
    file = Path(os.path.expanduser(source))
    return file if os.path.isfile(file) else examples().get(os.fspath(source), file)


def to_toml(session: Session) -> str:
    return tomli_w.dumps({"format": FORMAT} | session.document, multiline_strings=True)


def _read(file: Path) -> Document:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(str(file), f"a session file may be at most {MAX_BYTES >> 20} MB")
        return tomllib.loads(content.decode("utf-8-sig"))
    except FileNotFoundError:
        hint = suggestion(file.stem, examples()) or "; sgdtui --list shows the examples"
        raise InputError(str(file), f"no such file or example{hint}") from None
    except OSError as error:
        raise InputError(str(file), f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(str(file), "is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(str(file), f"is not valid TOML: {error}") from None
    except RecursionError:
        raise InputError(str(file), "is nested too deeply") from None


def _is_needed(session: Session, name: str, before: Document) -> bool:
    """Whether a parameter was there already, or the session is invalid without it."""
    typed = before.get("parameters", {})
    if name in typed or name.lower() in ("eta", "η"):
        return True
    try:
        session.edit({f"parameters.{name}": None})
    except InputError:
        return True
    return False


def _nearest_key(name: str, document: Document) -> str:
    for label, table in document["solvers"].items():
        if name in METHODS[table.get("method", label)].settings:
            return f"; did you mean 'solvers.{label}.{name}'?"
    if name in ProblemSpec.model_fields:
        return f"; did you mean 'problem.{name}'?"
    return suggestion(name, document.get("parameters", {}))
