"""The command line that redoes what is on screen."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from sgdtui.errors import InputError
from sgdtui.session import Session, load
from sgdtui.session.data_files import as_saved
from sgdtui.session.keys import Document, parse_value, short
from sgdtui.ui.fields import as_typed

_WHOLE = ("study",)  # setting one of its keys would change the order of its axes


def export_command(session: Session, source: str, folder: str) -> str:
    """The file or example, with what differs from it. Raises InputError if that cannot be said."""
    wanted = _plain(session)
    with suppress(InputError):
        found = _differences(_plain(load(source)), wanted, "")
        texts = {short(key): as_typed(value, quoted=True) for key, value in found}
        redone = load(source, **{key: parse_value(text) for key, text in texts.items()})
        # The solvers' order counts too, since the first is the reference.
        if _plain(redone) == wanted and list(redone.enabled) == list(session.enabled):
            settings = [word for pair in texts.items() for word in ("--set", "=".join(pair))]
            return shlex.join(["sgdtui", _as_name(source), *settings, "--export", _as_name(folder)])
    raise InputError("", "No file holds this session yet. Save it with s, then press C again.")


def _differences(old: Document, new: Document, prefix: str) -> Iterator[tuple[str, Any]]:
    """No setting removes a key, so a table that has lost one is set as a whole."""
    for name in old | new:
        before, value = old.get(name), new.get(name, {})
        if before == value:
            continue
        tables = isinstance(before, dict) and isinstance(value, dict) and name not in _WHOLE
        if tables and list(old[name]) == list(value)[: len(old[name])]:
            yield from _differences(old[name], value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _plain(session: Session) -> Document:
    document = as_saved(session.document, None, None)
    return {key: x for key, x in document.items() if x and key not in ("format", "title", "notes")}


def _as_name(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
