"""Session files and the built-in examples."""

import os
import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import tomli_w

from sgdtui.errors import InputError, suggestion
from sgdtui.session.data_files import as_saved, data_file
from sgdtui.session.keys import Document, normalised, path
from sgdtui.session.model import Session, nearest_key, validate
from sgdtui.session.schema import FORMAT
from sgdtui.session.study_table import with_settings
from sgdtui.session.wording import from_toml, home_of

MAX_BYTES = 8 << 20
VIEW = "view"  # the table in which the app keeps how it showed the session

# tomllib's time and memory grow as the square of a dotted key's parts.
_LONG_KEY = re.compile(r"""^\[*(?:[\w"' \t-]++\.){1000}""", re.MULTILINE)


def examples() -> dict[str, Path]:
    """The built-in sessions, by name."""
    found = (Path(str(entry)) for entry in files("sgdtui.sessions").iterdir())
    return {file.stem: file for file in sorted(found) if file.suffix == ".toml"}


def load(source: str | os.PathLike[str] | Mapping[str, Any], /, **changes: Any) -> Session:
    """The session in a file, an example or a dict, with parameters or dotted keys changed.

    `load("quadratic", eta=0.2, **{"solvers.ulam.cells": 8192})`. Setting a key that the study
    varies replaces its range. Raises InputError.
    """
    typed = source if isinstance(source, Mapping) else read(locate(source))
    document = normalised({key: value for key, value in typed.items() if key != VIEW})
    is_new = any(path(key) in (["problem"], ["problem", "data"]) for key in changes)
    folder = Path() if is_new or isinstance(source, Mapping) else locate(source).parent
    session = validate(with_settings(document, changes), folder)
    for key in changes:
        table, name = (*path(key), "")[:2]
        if table == "parameters" and name and not _is_needed(session, name, document):
            raise InputError(key, f"no such parameter{nearest_key(name, session)}")
    _refuse_strays(session)
    return session


def locate(source: str | os.PathLike[str]) -> Path:
    """The file that a path or an example's name stands for. A file of that name comes first."""
    file = Path(os.path.expanduser(source))
    return file if os.path.isfile(file) else examples().get(os.fspath(source), file)


def to_toml(session: Session, folder: Path | None = None, data: str | None = None) -> str:
    """The text of a session file in `folder`, or anywhere. `data` renames its data file."""
    document: Document = {"format": FORMAT} | as_saved(session.document, folder, data)
    study = dict(document.pop("study", {}))
    vary = study.pop("vary", {})
    text = tomli_w.dumps(document | ({"study": study} if study else {}), multiline_strings=True)
    # A line each: as tables the ranges would come after the lists, and so reorder the axes.
    lines = [_inline(key, values) for key, values in vary.items()]
    return "\n".join([text, "[study.vary]", *lines, ""]) if vary else text


def identity(session: Session) -> str:
    """Equal for sessions that say the same of the same data, wherever the data's file is."""
    data = data_file(session.document)
    return to_toml(session, data=data.digest if data else None)


def _inline(key: str, values: Document | list[Any]) -> str:
    def entries(table: Mapping[str, Any]) -> list[str]:
        return tomli_w.dumps(table).splitlines()

    opening = entries({key: 0})[0].removesuffix("0")
    if isinstance(values, dict):
        return f"{opening}{{ {', '.join(entries(values))} }}"
    items = (
        line.partition(" = ")[2] for line in entries({str(n): x for n, x in enumerate(values)})
    )
    return f"{opening}[{', '.join(items)}]"


def read(file: Path) -> Document:
    """A file's tables as they stand, unchecked. Raises InputError."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
        text = content.decode("utf-8-sig")
    except FileNotFoundError:
        hint = suggestion(file.stem, examples()) or "; sgdtui --list shows the examples"
        raise InputError(str(file), f"no such file or example{hint}") from None
    except OSError as error:
        raise InputError(str(file), f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(str(file), "is not UTF-8 text; save it as UTF-8") from None
    except ValueError:
        raise InputError(str(file), "is not a possible file name") from None
    if len(content) > MAX_BYTES:
        raise InputError(str(file), f"a session file may be at most {MAX_BYTES >> 20} MB")
    if not text.strip():
        raise InputError(str(file), "is empty")
    if _LONG_KEY.search(text):
        raise InputError(str(file), "is nested too deeply")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        is_table = file.suffix.lower() in (".csv", ".tsv")
        cause = "is a table, not a session; name it as problem.data in one" if is_table else ""
        raise InputError(str(file), cause or from_toml(error, text)) from None
    except RecursionError:
        raise InputError(str(file), "is nested too deeply") from None


def _is_needed(session: Session, name: str, before: Document) -> bool:
    """Whether a parameter was there already, or the session is invalid without it."""
    typed = before.get("parameters", {})
    if name == "eta" or (isinstance(typed, dict) and name in typed):
        return True
    if session.study and name in session.study.keys:
        return True
    try:
        session.edit({f"parameters.{name}": None})
    except InputError:
        return True
    return False


def _refuse_strays(session: Session) -> None:
    """`batch = 4` at the end of a file lands under [parameters], where it would do nothing."""
    for name in session.problem.parameters.keys() - {"eta"}:
        if (home := home_of(name)) and not _is_needed(session, name, {}):
            raise InputError(f"parameters.{name}", f"no formula uses this{home}")
